"""The user's data: reading, weights, rounding, point masses and binning."""
