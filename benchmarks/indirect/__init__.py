"""Accuracy, coverage and cost of fits to censored, truncated and noisy data."""
