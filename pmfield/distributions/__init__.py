"""Smooth densities from values on cells."""
