"""Accuracy of pmfield and its peers on known densities: ``python -m benchmarks.accuracy``."""
