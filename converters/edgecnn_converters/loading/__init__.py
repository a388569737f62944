"""Opens classifiers as people saved them: `.keras`, `.h5` of any Keras era, SavedModels and live Keras models."""

from edgecnn_converters.loading.kinds import load_model
from edgecnn_converters.loading.loaded import LoadedModel

__all__ = ["LoadedModel", "load_model"]
