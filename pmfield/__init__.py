"""Learn a probability density from samples with a Bayesian field theory.

``fit`` finds the saddle point in milliseconds, ``sample`` runs NUTS on the same model, and
``validate`` measures how far the two agree.
"""

import lazy_loader

__version__ = "0.2.0"

# The names in __init__.pyi are imported on first use, so a fit loads neither PyMC nor Matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
