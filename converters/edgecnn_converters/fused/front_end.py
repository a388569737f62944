"""Puts a photo file's front end before the model."""

import numpy as np

from edgecnn_converters.fused.ops import PIXELS, RELU, FusedGraph, Island, Op, Window
from edgecnn_converters.graph.ir import Graph


def with_front_end(graph: FusedGraph, front_end: Graph) -> FusedGraph:
    """A copy that takes what `front_end` takes, and runs that in float."""
    graph = graph.copy()
    photo, image = Op("image", [], front_end.input_shape, grid=PIXELS), graph.ops()[0]
    island = Island(front_end, (front_end.image,), front_end.output)
    prepared = Op("tensorflow", [Op("dequantize", [photo], photo.shape)], image.shape, island=island)
    image.become(Op("quantize", [prepared], image.shape, grid=PIXELS))
    return graph


def flat_when_blank(graph: FusedGraph) -> FusedGraph:
    """Gives every class the same probability where the front end draws nothing, and changes no other answer."""
    prepared = next(op for op in graph.ops() if op.kind == "tensorflow")
    (height, width, _), (classes,) = prepared.shape, graph.output.shape

    def times_plus(source: Op, scale: float, offset: float) -> Op:
        kernel, bias = np.array([[scale]], np.float32), np.array([offset], np.float32)
        return Op("dense", [source], (1,), kernel=kernel, bias=bias, clamp=RELU)

    brightest = Op("max_pool", [prepared], (1, 1, 1), window=Window((height, width))).reshaped((1,))
    flat = times_plus(brightest, -1, 1 / classes)
    answer = Op("mul", [graph.output, times_plus(flat, -classes, 1)], (classes,))
    return FusedGraph(Op("add", [answer, flat], (classes,)))
