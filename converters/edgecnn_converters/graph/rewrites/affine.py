"""Scaling, biases and BatchNorm are all x * scale + offset for each channel. This finds that form."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecnn_converters.graph.ir import Graph, Node

Vector = NDArray[np.float64]


def affine(source: Node, scale: Any, offset: Any) -> Node:
    ones = np.ones(source.shape[-1] or 1)
    return Node("Affine", [source], {"scale": scale * ones, "offset": offset * ones}, source.shape, source.name)


def coefficients(node: Node) -> tuple[Vector, Vector]:
    return node.attrs["scale"], node.attrs["offset"]


def find_affines(graph: Graph) -> None:
    """Needs channels-last ops, and GELUs found. Leaves an `Affine` for each run of them that nothing else taps."""
    users = graph.users()
    for node in graph.nodes():
        if not node.is_float or len(node.shape) < 2 or node.shape[-1] is None or not (found := _as_affine(node)):
            continue
        source, scale, offset = found
        if source.op == "Affine" and len(users[source]) == 1:
            inner_scale, inner_offset = coefficients(source)
            source, scale, offset = source.inputs[0], inner_scale * scale, inner_offset * scale + offset
        node.become(affine(source, scale, offset))


def drop_idle_affines(graph: Graph) -> None:
    """Needs affines. Leaves none that does nothing, or no more than the rounding of 6 * (1 / 6) does."""

    def without(node: Node) -> Node:
        if node.op != "Affine":
            return node
        scale, offset = coefficients(node)
        return node.inputs[0] if np.allclose(scale, 1, rtol=1e-7, atol=0) and not offset.any() else node

    for node in graph.nodes():
        node.inputs = [without(source) for source in node.inputs]
    graph.output = without(graph.output)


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
