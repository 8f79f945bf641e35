"""User-written PyMC models, with a `DensityField` and with ``pm.gp.HSGP`` as the prior."""
