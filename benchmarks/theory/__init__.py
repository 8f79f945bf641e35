"""The published results of the field theory, measured again."""
