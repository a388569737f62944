"""An exported file and pictures in, predictions out."""

from importlib import import_module
from typing import TYPE_CHECKING

from edgecnn_runtime.card import ModelCard
from edgecnn_runtime.errors import EdgecnnError, MissingExtraError, ModelFileError, PictureError, ProviderError

__all__ = [
    "Classifier",
    "EdgecnnError",
    "MissingExtraError",
    "ModelCard",
    "ModelFileError",
    "PictureError",
    "Prediction",
    "ProviderError",
]

if TYPE_CHECKING:
    from edgecnn_runtime.classifier import Classifier, Prediction
else:

    def __getattr__(name):
        # On first use, so that the card and the errors come without NumPy and Pillow.
        if name in __all__:
            return getattr(import_module("edgecnn_runtime.classifier"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
