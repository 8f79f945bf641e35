"""Measurements of the samplers, their error bars and the range of each approximation."""
