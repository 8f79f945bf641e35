"""The whitening transform: coordinates z in which the posterior is close to a unit normal.

The saddle points shape the transform, but its Jacobian is exact, so any sampler that runs in z
has the true posterior as its target.
"""
