"""Measurements of how far the saddle-point approximation holds."""
