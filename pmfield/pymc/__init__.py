"""The field in PyMC: distributions, their transforms and the PyTensor Ops behind them."""
