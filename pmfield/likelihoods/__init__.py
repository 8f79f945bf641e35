"""Likelihoods of the data given the field, behind the protocol of ``protocol``."""
