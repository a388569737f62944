"""The original's answers to the test pictures: all that a verdict needs, and no TensorFlow."""

from dataclasses import dataclass, replace

from edgecnn.metrics.predictions import Predictions
from edgecnn_converters.conventions import InputConvention
from edgecnn_runtime.card import ModelCard, Preprocessing


@dataclass(frozen=True, eq=False, kw_only=True)
class Reference:
    card: ModelCard
    """The original's."""
    name: str = ""
    """Of the model that gave the answers, or of the file that they were read from."""
    convention: InputConvention
    preprocessing: Preprocessing | None
    """What the pictures went through. A reference of version 1 does not say."""
    noise_floor: float
    tensor: Predictions
    photo: Predictions | None = None
    """For photo files: RGB pictures, and the original's answers once the runtime has prepared them."""
    tensor_others: Predictions | None = None
    photo_others: Predictions | None = None
    """Where the test pictures are few: more pictures without labels, which can only show a rare fault."""
    tensor_strangers: Predictions | None = None
    photo_strangers: Predictions | None = None
    """On `strangers`. References of versions 1 and 2 have none."""
    data: str | None = None
    """Where the pictures came from. None if they are synthetic, or if that is not known."""
    synthetic: bool = False
    """Whether the pictures are made up, for want of data."""
    held_out: bool = True
    """False where the original may have been trained on the test pictures."""
    same_pixels: bool = True
    """False where this machine decodes the pictures a little differently than the one that recorded the answers."""


def is_export_of(exported: ModelCard | None, original: ModelCard) -> bool:
    if exported and exported.front_end:
        exported = replace(exported, input_shape=original.input_shape, preprocessing=exported.front_end)
    fields = ("source", "labels", "input_shape", "preprocessing", "output")
    return exported is not None and all(getattr(exported, name) == getattr(original, name) for name in fields)
