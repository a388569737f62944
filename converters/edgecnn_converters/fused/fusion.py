"""Turns a simplified graph of TensorFlow's ops into fused ops."""

from dataclasses import replace
from typing import Any

import numpy as np

from edgecnn_converters.fused.ops import PIXELS, RELU, RELU6, UNBOUNDED, FusedGraph, Grid, Island, Kind, Op, Window
from edgecnn_converters.graph.ir import Graph, Node, in_order, layer_name
from edgecnn_converters.graph.rewrites.affine import coefficients

_PLAIN: dict[str, Kind] = {
    "HardSwish": "hard_swish",
    "Sigmoid": "sigmoid",
    "Tanh": "tanh",
    "Reshape": "reshape",
    "Identity": "reshape",
}
_TAKES_A_CLAMP = ("conv", "dense", "add")


def fuse(graph: Graph) -> FusedGraph:
    nodes = [node for node in graph.nodes() if node.is_float and node.shape[:1] == (None,)]
    nodes = [node for node in nodes if len(node.shape) > 1 and None not in node.shape[1:]]
    fused = _fuse(graph, nodes)
    if any(op.kind == "tensorflow" for op in fused.ops()):
        # Other ops may spread a picture over the first axis, which only running them shows.
        results = graph.function(outputs=nodes)(np.zeros((2, *graph.input_shape), np.float32))
        fused = _fuse(graph, [node for node, result in zip(nodes, results, strict=True) if len(result) == 2])
    _merge_neighbours(fused)
    return fused


def _fuse(graph: Graph, batched: list[Node]) -> FusedGraph:
    """`batched` are the nodes with a result of a fixed shape for each picture."""
    image = Op("image", [], graph.input_shape, grid=PIXELS)
    ops = {graph.image: Op("dequantize", [image], image.shape)}
    for node in batched:
        if node not in ops:
            ops[node] = _native(node, ops) or _island(node, graph, ops)
    return FusedGraph(ops.get(graph.output) or _island(graph.output, graph, ops))


def _shape(node: Node) -> tuple[int, ...]:
    return tuple(length or 0 for length in node.shape[1:])


def _island(node: Node, graph: Graph, ops: dict[Node, Op]) -> Op:
    """It reaches back to the nearest fused ops, so that a run of other ops stays together."""
    shores = {source for source, op in ops.items() if op.kind != "tensorflow"}
    inputs = tuple(source for source in in_order(node, stop_at=shores) if source in shores)
    island = Island(graph, inputs, node)
    return Op("tensorflow", [ops[source] for source in inputs], _shape(node), layer_name(node.name), island=island)


def _native(node: Node, ops: dict[Node, Op]) -> Op | None:
    varying = [source for source in node.inputs if source.value is None]
    if not varying or not node.channels_last or not all(source in ops for source in varying):
        return None
    values = [source.value for source in node.inputs if source.value is not None]
    inputs, shape = [ops[source] for source in varying], _shape(node)
    source, is_picture = inputs[0], len(inputs[0].shape) == 3

    def op(kind: Kind, **fields: Any) -> Op:
        return Op(kind, fields.pop("inputs", inputs), shape, layer_name(node.name), **fields)

    if node.kernel is not None:
        kernel, bias = node.kernel, np.zeros(shape[-1], np.float32)
        if node.op == "MatMul":
            return op("dense", kernel=kernel, bias=bias)
        if node.op == "DepthwiseConv2dNative":
            kernel = kernel.reshape(*kernel.shape[:2], 1, -1)
        return op("conv", kernel=kernel, bias=bias, window=_window(node, kernel.shape[:2])) if is_picture else None
    match node.op:
        case "Affine":
            scale, offset = (vector.astype(np.float32) for vector in coefficients(node))
            if np.all(scale == 1):
                return op("shift", bias=offset)
            if is_picture and any(earlier.kernel is not None for earlier in in_order(source)):
                # In int8 this has a scale for each channel and a 32-bit offset, where a multiplication and an
                # addition would round every channel's constants to the same 8 bits.
                return op("conv", kernel=scale.reshape(1, 1, 1, -1), bias=offset)
        case "Relu" | "Relu6":
            return op("clamp", clamp=RELU if node.op == "Relu" else RELU6)
        case "LeakyRelu":
            return op("leaky_relu", slope=node.setting("alpha"))
        case "Softmax" if len(shape) == 1:
            return op("softmax")
        case "Add" | "AddV2" | "Mul" if len(inputs) == 2 and len(inputs[1].shape) == len(source.shape) <= 3:
            for value, gate in (inputs, inputs[::-1]):
                if node.op == "Mul" and gate.kind == "sigmoid" and gate.inputs == [value]:
                    return op("swish", inputs=[value])
            return op("mul" if node.op == "Mul" else "add")
        case "MaxPool" | "AvgPool" if is_picture and node.setting("padding") != "EXPLICIT":
            window = _window(node, node.setting("ksize")[1:3])
            return op("max_pool" if node.op == "MaxPool" else "average_pool", window=window)
        case "Mean" if is_picture and values and sorted(values[0].ravel() % 4) == [1, 2]:
            return op("mean")
        case "ConcatV2" if len(values) == 1 and (axis := int(values[0]) % len(node.shape)):
            return op("concat", axis=axis - 1)
        case "Pad" if is_picture and values and not values[0][0].any():
            return op("pad", widths=tuple(map(tuple, values[0][1:].tolist())))
        case "Transpose" if values and values[0][0] == 0 and len(shape) <= 3:
            return op("transpose", order=tuple((values[0][1:] - 1).tolist()))
        case "FakeQuantWithMinMaxArgs" | "FakeQuantWithMinMaxVars" if len(inputs) == 1:
            if node.setting("num_bits", 8) == 8 and not node.setting("narrow_range"):
                low, high = map(float, values or (node.setting("min"), node.setting("max")))
                return op("dequantize", inputs=[op("quantize", grid=Grid.spanning(low, high))])
        case name if name in _PLAIN and len(inputs) == 1 and (name != "Reshape" or source.size == np.prod(shape)):
            return op(_PLAIN[name])
    return None


def _window(node: Node, size: Any) -> Window:
    strides, dilations = (node.setting(name, [1] * 4)[1:3] for name in ("strides", "dilations"))
    window = Window((size[0], size[1]), (strides[0], strides[1]), (dilations[0], dilations[1]))
    if node.setting("padding") == "EXPLICIT":
        top, bottom, left, right = node.setting("explicit_paddings")[2:6]
        return replace(window, padding=((top, bottom), (left, right)))
    same = node.setting("padding") == "SAME"
    return replace(window, padding=window.same_padding(_shape(node.inputs[0]))) if same else window


def _merge_neighbours(graph: FusedGraph) -> None:
    users = graph.users()
    for op in graph.ops()[1:]:
        source = op.inputs[0] if op.inputs else op
        takes_more = len(users[source]) == 1 and source.clamp == UNBOUNDED
        if op.kind == "shift" and source.bias is not None and op.bias is not None and takes_more:
            op.become(replace(source, bias=source.bias + op.bias))
        elif op.kind == "clamp" and source.kind in _TAKES_A_CLAMP and takes_more:
            op.become(replace(source, clamp=op.clamp))
        elif op.kind == "conv" and source.kind == "pad" and not any(source.widths[2]):
            (top, bottom), (left, right) = np.add(op.window.padding, source.widths[:2]).tolist()
            op.inputs, op.window = list(source.inputs), replace(op.window, padding=((top, bottom), (left, right)))
