"""Brings every product with constant weights into the form that has int8 kernels: MatMul, or a 1x1 convolution."""

import math

import numpy as np
from numpy.typing import NDArray

from edgecnn_converters.graph.ir import Graph, Node, constant
from edgecnn_converters.graph.rewrites.reshapes import reshaped


def make_dense_layers_plain(graph: Graph) -> None:
    """Needs static reshapes. Leaves each product with a constant matrix with a `kernel`, which the folds look for."""
    for node in graph.nodes():
        if not node.is_float or len(node.shape) < 2 or None in node.shape[1:]:
            continue
        if (weights := _weights(node)) is not None:
            source = node.inputs[0]
            plain = node.derive("MatMul", source, constant(weights))
            node.become(plain if len(node.shape) == 2 else _as_convolution(node, source, weights))
        elif node.op == "Reshape" and len(node.shape) > 2 and (weights := _weights(node.inputs[0])) is not None:
            # Keras applies a dense layer to a feature map by reshaping it into rows, and back.
            source = node.inputs[0].inputs[0]
            while source.op == "Reshape" and source.shape[1:-1] != node.shape[1:-1]:
                source = source.inputs[0]
            if (source.shape[1:], node.shape[-1]) == ((*node.shape[1:-1], len(weights)), weights.shape[1]):
                node.name = node.inputs[0].name
                node.become(_as_convolution(node, source, weights))


def _weights(node: Node) -> NDArray[np.float32] | None:
    if node.op not in ("MatMul", "BatchMatMulV2") or node.setting("transpose_a") or node.setting("adj_x"):
        return None
    weights = node.inputs[1].value
    if weights is None or weights.ndim != 2:
        return None
    return weights.T if node.setting("transpose_b") or node.setting("adj_y") else weights


def _as_convolution(node: Node, source: Node, weights: NDArray[np.float32]) -> Node:
    plane = (None, math.prod(length or 0 for length in node.shape[1:-2]), node.shape[-2])
    source = source if len(node.shape) == 4 else reshaped(source, (*plane, len(weights)))
    kernel, shape = constant(weights[None, None]), (*plane, node.shape[-1])
    product = node.derive("Conv2D", source, kernel, shape=shape, strides=[1, 1, 1, 1], padding="VALID")
    return product if len(node.shape) == 4 else reshaped(product, node.shape)
