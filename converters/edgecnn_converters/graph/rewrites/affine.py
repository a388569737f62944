"""Scaling, biases and BatchNorm are all x * scale + offset for each channel. This finds that form, and undoes it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecnn_converters.graph.ir import WEIGHTED, Graph, Node, constant

Vector = NDArray[np.float64]


def affine(source: Node, scale: Any, offset: Any) -> Node:
    ones = np.ones(source.shape[-1] or 1)
    return Node("Affine", [source], {"scale": scale * ones, "offset": offset * ones}, source.shape, source.name)


def coefficients(node: Node) -> tuple[Vector, Vector]:
    return node.attrs["scale"], node.attrs["offset"]


def find_affines(graph: Graph) -> None:
    users = graph.users()
    for node in graph.nodes():
        if not node.is_float or len(node.shape) < 2 or node.shape[-1] is None or not (found := _as_affine(node)):
            continue
        source, scale, offset = found
        if source.op == "Affine" and len(users[source]) == 1:
            inner_scale, inner_offset = coefficients(source)
            source, scale, offset = source.inputs[0], inner_scale * scale, inner_offset * scale + offset
        node.become(affine(source, scale, offset))


def lower_affines(graph: Graph) -> None:
    """Back to TensorFlow's ops.

    What could not be folded becomes a 1x1 depthwise convolution: in int8 that has a scale for each channel and a 32-bit
    offset, where a multiplication and an addition would round every channel's constants to the same 8 bits.
    """
    past_a_layer: set[Node] = set()
    for node in graph.nodes():
        if node.op in WEIGHTED or not past_a_layer.isdisjoint(node.inputs):
            past_a_layer.add(node)
        if node.op != "Affine":
            continue
        (scale, offset), (result,) = coefficients(node), node.inputs
        if (
            node in past_a_layer
            and len(node.shape) == 4
            and (np.any(scale != 1) or (offset.any() and result.op not in WEIGHTED))
        ):
            kernel = constant(scale.reshape(1, 1, -1, 1))
            result = node.derive("DepthwiseConv2dNative", result, kernel, strides=[1, 1, 1, 1], padding="VALID")
        elif np.any(scale != 1):
            result = node.derive("Mul", result, constant(scale))
        if np.any(offset):
            result = node.derive("BiasAdd" if result.op in WEIGHTED else "AddV2", result, constant(offset))
        node.become(node.derive("Identity", result) if result is node.inputs[0] else result)
    for node in graph.nodes():
        node.inputs = [source.inputs[0] if source.op == "Identity" else source for source in node.inputs]


def _as_affine(node: Node) -> tuple[Node, Any, Any] | None:
    varying = [source for source in node.inputs if source.value is None]
    values = [source.value for source in node.inputs if source.value is not None]
    if len(varying) != 1 or varying[0].shape != node.shape or not node.channels_last:
        return None
    source = varying[0]
    if node.op.startswith("FusedBatchNorm") and not node.setting("is_training"):
        gamma, beta, mean, variance = (value.astype(np.float64) for value in values)
        scale = gamma / np.sqrt(variance + node.setting("epsilon"))
        return source, scale, beta - mean * scale
    if len(values) != 1 or values[0].size not in (1, *values[0].shape[-1:]) or not np.isfinite(values[0]).all():
        return None
    value, comes_first = values[0].astype(np.float64).ravel(), node.inputs[0] is source
    match node.op:
        case "Mul":
            return source, value, 0.0
        case "Add" | "AddV2" | "BiasAdd":
            return source, 1.0, value
        case "Sub":
            return (source, 1.0, -value) if comes_first else (source, -1.0, value)
        case "RealDiv" if comes_first and value.all():
            return source, 1 / value, 0.0
    return None
