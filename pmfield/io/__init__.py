"""Files and ArviZ export. These modules take records and protocols, never result classes."""
