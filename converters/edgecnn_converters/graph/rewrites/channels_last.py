"""Moves channels-first work to channels-last, which TFLite and every int8 kernel use.

Each channels-first op is wrapped in transposes. They then sink towards the output, and cancel where they meet.
"""

import numpy as np

from edgecnn_converters.graph.ir import Graph, Node, constant
from edgecnn_converters.graph.rewrites.reshapes import reshaped

_TO_LAST, _TO_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)
_SPATIAL = ("Conv2D", "DepthwiseConv2dNative", "MaxPool", "AvgPool", "BiasAdd", "FusedBatchNormV3")
_ELEMENTWISE = ("Relu", "Relu6", "LeakyRelu", "Elu", "Sigmoid", "Tanh", "AddV2", "Add", "Sub", "Mul", "RealDiv")


def make_channels_last(graph: Graph) -> None:
    """Needs elementwise ops as they were traced, before `find_affines`. Leaves convolutions and pools in NHWC."""
    for node in graph.nodes():
        if len(node.shape) != 4 or not node.is_float:
            continue
        if node.op == "Transpose" and (order := _order(node)):
            node.become(_transposed(node.inputs[0], order))
        elif node.op in _SPATIAL and not node.channels_last and node.setting("padding") != "EXPLICIT":
            lists = {name: node.setting(name) for name in ("strides", "ksize", "dilations") if name in node.attrs}
            attrs = node.attrs | {name: [values[i] for i in _TO_LAST] for name, values in lists.items()}
            _wrap(node, [_transposed(node.inputs[0], _TO_LAST), *node.inputs[1:]], attrs | {"data_format": "NHWC"})
        elif node.op in _ELEMENTWISE and _all_from_channels_last(node.inputs):
            _wrap(node, [_transposed(source, _TO_LAST) for source in node.inputs], node.attrs)
    for node in graph.nodes():
        node.inputs = [_unwrapped(source) for source in node.inputs]
        if node.op == "Transpose" and (order := _order(node)) and node.shape.count(None) == 1:
            moved = [axis for axis in order if node.inputs[0].shape[axis] != 1]
            if moved == sorted(moved) and order != (0, 1, 2, 3):
                node.become(reshaped(node.inputs[0], node.shape))


def _wrap(node: Node, inputs: list[Node], attrs: dict[str, object]) -> None:
    inner = Node(node.op, inputs, attrs, tuple(node.shape[axis] for axis in _TO_LAST), node.name)
    node.become(_transposed(inner, _TO_FIRST))


def _all_from_channels_last(sources: list[Node]) -> bool:
    varying = [source for source in sources if source.value is None]
    return all(source.op == "Transpose" and _order(source) == _TO_FIRST for source in varying)


def _order(transpose: Node) -> tuple[int, ...] | None:
    order = transpose.inputs[1].value
    return None if order is None else tuple(order.tolist())


def _transposed(source: Node, order: tuple[int, ...]) -> Node:
    if source.value is not None:
        return constant(source.value.reshape((1,) * (4 - source.value.ndim) + source.value.shape).transpose(order))
    shape = tuple(source.shape[axis] for axis in order)
    if source.op == "Transpose" and (earlier := _order(source)):
        source, order = source.inputs[0], tuple(earlier[axis] for axis in order)
    return source.derive("Transpose", source, constant(order, np.int32), shape=shape)


def _unwrapped(node: Node) -> Node:
    return node.inputs[0] if node.op == "Transpose" and _order(node) == (0, 1, 2, 3) else node
