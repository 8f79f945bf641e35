"""The observation model: how the rows were recorded, and their likelihood on any cells."""
