"""The front end of a photo file: an RGB picture in, the model's own input out."""

from dataclasses import replace
from typing import Any

import keras
import numpy as np

from edgecnn_converters.graph.ir import Graph
from edgecnn_converters.graph.rewrites.reshapes import make_reshapes_static
from edgecnn_runtime.card import ModelCard, Shape
from edgecnn_runtime.ink import WORKING_SIDE, isolate_ink

# Pillow's weights, so that the file turns a picture grey as the runtime does.
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def photo_shape(card: ModelCard) -> Shape:
    height, width, _ = card.input_shape
    return (WORKING_SIDE, WORKING_SIDE, 3) if card.preprocessing == "ink" else (height, width, 3)


def photo_card(card: ModelCard) -> ModelCard:
    """The photo file's own. Its `preprocessing` is what is left for the app to do."""
    left = "pad" if card.preprocessing == "ink" else card.preprocessing
    return replace(card, input_shape=photo_shape(card), preprocessing=left, front_end=card.preprocessing)


def trace_front_end(card: ModelCard) -> Graph:
    def front_end(pictures: Any) -> Any:
        if card.preprocessing == "ink":
            return isolate_ink(pictures, card.input_shape[:2], keras.ops)
        return keras.ops.sum(pictures * _LUMA, axis=3, keepdims=True)

    graph = Graph.trace(front_end, photo_shape(card))
    make_reshapes_static(graph)
    return graph
