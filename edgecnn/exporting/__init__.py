"""Converts a model, proves each file, and only then gives it its name."""
