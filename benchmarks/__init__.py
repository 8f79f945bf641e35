"""Benchmarks of pmfield. They are not part of the installed package."""
