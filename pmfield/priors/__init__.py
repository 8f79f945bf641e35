"""Gaussian Markov random field priors on φ, behind the protocol of ``protocol``; the prior on ℓ."""
