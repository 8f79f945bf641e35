"""The cells on which the field lives, and the coordinate in which it is smooth."""
