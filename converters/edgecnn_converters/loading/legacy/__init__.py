"""Rebuilds models from configs that Keras 3 cannot read by itself."""
