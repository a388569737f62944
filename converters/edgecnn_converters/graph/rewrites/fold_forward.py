"""Folds input scaling, and BatchNorm that follows an activation, into the next convolution or dense layer."""

import math

import numpy as np

from edgecnn_converters.graph.ir import Graph, Node, constant
from edgecnn_converters.graph.rewrites.affine import Vector, affine, coefficients


def fold_into_layer_after(graph: Graph) -> None:
    """Needs the fold backward done. Leaves an idle affine, or a shift of the pixels, where it folds one."""
    users = graph.users()
    for node in graph.nodes():
        if node.op != "Affine" or node.inputs[0].kernel is not None:
            continue
        scale, offset = coefficients(node)
        if _fold(node, scale, offset, users):
            node.become(affine(node.inputs[0], 1.0, 0.0))
        elif node.inputs[0] is graph.image and scale.all() and _fold(node, scale, 0 * offset, users):
            # Padding keeps the offset out of the layer. Without the scale, it is a shift by whole pixel values.
            node.become(affine(node.inputs[0], 1.0, offset / scale))


def _fold(last: Node, scale: Vector, offset: Vector, users: dict[Node, list[Node]]) -> bool:
    while len(users[last]) == 1 and (moved := _through(users[last][0], last, scale, offset)):
        last, (scale, offset) = users[last][0], moved
    return len(users[last]) == 1 and _absorb(users[last][0], scale, offset, users)


def _through(node: Node, source: Node, scale: Vector, offset: Vector) -> tuple[Vector, Vector] | None:
    """The affine that does after `node` what this one does before it, if there is one."""
    uniform = np.ptp(scale) == 0 and np.ptp(offset) == 0
    channels = node.shape[-1] if node.shape else None
    if channels is None or not node.channels_last:
        return None
    if node.op == "Reshape" and channels % len(scale) == 0:
        return np.resize(scale, channels), np.resize(offset, channels)
    if node.op in ("Reshape", "Transpose") and uniform:
        return np.full(channels, scale[0]), np.full(channels, offset[0])
    if node.op == "AvgPool" or (node.op == "MaxPool" and np.all(scale > 0)):
        return scale, offset
    if node.op == "Mean" and len(source.shape) == 4 and np.array_equal(np.asarray(node.inputs[1].value), (1, 2)):
        return scale, offset
    if node.op in ("Pad", "Mul") and channels == len(scale) and not offset.any():
        return scale, offset
    return None


def _absorb(layer: Node, scale: Vector, offset: Vector, users: dict[Node, list[Node]]) -> bool:
    kernel = layer.kernel
    if kernel is None or kernel.shape[-2] != len(scale):
        return False
    # Padding stands for zeros after the offset, which have no counterpart before it.
    if offset.any() and layer.setting("padding", "VALID") != "VALID" and math.prod(kernel.shape[:-2]) > 1:
        return False
    summed = (0, 1) if layer.op == "DepthwiseConv2dNative" else tuple(range(kernel.ndim - 1))
    bias = (kernel * offset[:, None]).sum(axis=summed).ravel()
    layer.inputs[1] = constant(kernel * scale[:, None])
    if [user.op for user in users[layer]] == ["Affine"]:
        (after,) = users[layer]
        after_scale, after_offset = coefficients(after)
        after.become(affine(layer, after_scale, after_offset + after_scale * bias))
    elif bias.any():
        layer.become(affine(Node(layer.op, layer.inputs, layer.attrs, layer.shape, layer.name), 1.0, bias))
    return True
