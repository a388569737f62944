"""The front end of a photo file: an RGB picture in, the model's own input out."""

from typing import Any

import keras
import numpy as np

from edgecnn_converters.graph.ir import Graph
from edgecnn_converters.graph.rewrites.reshapes import make_reshapes_static
from edgecnn_converters.photo_card import photo_shape
from edgecnn_runtime.card import ModelCard
from edgecnn_runtime.ink import isolate_ink

# Pillow's weights, so that the file turns a picture grey as the runtime does.
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def trace_front_end(card: ModelCard) -> Graph:
    def front_end(pictures: Any) -> Any:
        if card.preprocessing == "ink":
            return isolate_ink(pictures, card.input_shape[:2], keras.ops)
        return keras.ops.sum(pictures * _LUMA, axis=3, keepdims=True)

    graph = Graph.trace(front_end, photo_shape(card))
    make_reshapes_static(graph)
    return graph
