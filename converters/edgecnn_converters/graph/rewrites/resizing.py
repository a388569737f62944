"""Turns a resize with a filter that the formats lack into two matrix products, one for each axis."""

from typing import Any

import numpy as np
import tensorflow as tf

from edgecnn_converters.graph.ir import Graph, Node, constant

_FILTERED = ("ResizeBicubic", "ResizeArea", "ScaleAndTranslate")


def make_resizes_products(graph: Graph) -> None:
    """Needs nothing. Leaves transposes, and BatchMatMuls with constant weights for `make_dense_layers_plain`."""
    for node in graph.nodes():
        if node.op not in _FILTERED or not node.inputs[0].is_float or None in node.shape[1:] + node.inputs[0].shape[1:]:
            continue
        result = node.inputs[0]
        for axis, order in ((1, (0, 3, 2, 1)), (2, (0, 1, 3, 2))):
            result = _transposed(node, result, order)
            shape = (*result.shape[:-1], node.shape[axis])
            result = node.derive("BatchMatMulV2", result, constant(_filter(node, axis)), shape=shape)
        node.become(_transposed(node, result, (0, 2, 3, 1)))


def _filter(node: Node, axis: int) -> Any:
    """What TensorFlow makes of each single pixel in a line of them."""
    before, after = node.inputs[0].shape[axis] or 0, node.shape[axis] or 0
    settings = {name: node.setting(name) for name in node.attrs if name != "T"}
    if node.op == "ScaleAndTranslate":
        # tf.image.resize works the scale out from the shapes as it runs.
        scale, shift = (
            usual if given.value is None else given.value[axis - 1]
            for given, usual in zip(node.inputs[2:], (after / before, 0.0), strict=True)
        )
        settings |= {"scale": [scale, 1.0], "translation": [shift, 0.0]}
    pixels = np.eye(before, dtype=np.float32)[..., np.newaxis, np.newaxis]
    return getattr(tf.raw_ops, node.op)(images=pixels, size=[after, 1], **settings)[..., 0, 0]


def _transposed(layer: Node, source: Node, order: tuple[int, ...]) -> Node:
    return layer.derive("Transpose", source, constant(order, np.int32), shape=tuple(source.shape[i] for i in order))
