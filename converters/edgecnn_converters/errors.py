from edgecnn_runtime.errors import EdgecnnError


class ConversionError(EdgecnnError):
    """A model is no image classifier, or has something that a format cannot express."""
