"""Opens classifiers as people saved them: Keras files of any era, SavedModels, TensorFlow 1 graphs, live models."""

from edgecnn_converters.loading.kinds import load_model
from edgecnn_converters.loading.loaded import LoadedModel

__all__ = ["LoadedModel", "load_model"]
