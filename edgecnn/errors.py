"""The errors of the toolkit, beside those of the runtime."""

from edgecnn_runtime.errors import EdgecnnError


class DataError(EdgecnnError):
    """A data set is missing, damaged, or does not fit the model."""


class UsageError(EdgecnnError):
    """An option has a value that cannot work."""


class OutputError(EdgecnnError):
    """A result cannot be written, or would replace something of value."""


class TrainingError(EdgecnnError):
    """A training run cannot go on."""


class DivergedError(TrainingError):
    """The loss or the outputs are no longer numbers."""
