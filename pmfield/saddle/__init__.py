"""The Laplace approximation: the MAP field at each ℓ, its evidence and the posterior of ℓ."""
