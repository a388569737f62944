"""What a photo file takes, given the card of its model. The gate needs this without TensorFlow."""

from dataclasses import replace

from edgecnn_runtime.card import ModelCard, Shape
from edgecnn_runtime.ink import WORKING_SIDE


def photo_shape(card: ModelCard) -> Shape:
    height, width, _ = card.input_shape
    return (WORKING_SIDE, WORKING_SIDE, 3) if card.preprocessing == "ink" else (height, width, 3)


def photo_card(card: ModelCard) -> ModelCard:
    """The photo file's own. Its `preprocessing` is what is left for the app to do."""
    left = "pad" if card.preprocessing == "ink" else card.preprocessing
    return replace(card, input_shape=photo_shape(card), preprocessing=left, front_end=card.preprocessing)
