"""Predictions on a set of pictures, their scores, and paired statistics. Nothing here knows a model."""
