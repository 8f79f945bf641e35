"""Markov chain Monte Carlo: draws and diagnostics, split HMC, and the nutpie driver."""
