"""Joint densities, conditional densities and groups, against known truth and other tools."""
