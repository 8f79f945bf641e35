"""Coverage, false modes and error for recorded forms of known densities."""
