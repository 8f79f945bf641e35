"""Model selection: the coordinate, the order, the stiffness and the cells, from the data."""
