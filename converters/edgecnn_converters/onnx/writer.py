"""Writes fused ops as ONNX.

A quantized op stands between DequantizeLinear and QuantizeLinear, which onnxruntime fuses into one integer kernel.
So does one that only moves data, since Qualcomm's NPU takes no bytes without their grid.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import onnx

from edgecnn_converters.fused.islands import Converted
from edgecnn_converters.fused.ops import RELU, UNIT_INTERVAL, FusedGraph, Grid, Op, Range
from edgecnn_converters.graph.ir import Graph
from edgecnn_converters.onnx.builder import Builder
from edgecnn_converters.onnx.from_tensorflow import Splicer

_PLAIN = {"add": "Add", "mul": "Mul", "hard_swish": "HardSwish", "sigmoid": "Sigmoid", "tanh": "Tanh"}
_WANTS_CHANNELS_FIRST = ("conv", "max_pool", "average_pool", "mean")
_WANTS_CHANNELS_LAST = ("reshape", "transpose", "slice", "tensorflow")


class OnnxWriter:
    def __init__(self, builder: Builder, islands: Mapping[Graph, Converted[onnx.ModelProto]]) -> None:
        self._builder, self._add, self._constant = builder, builder.add, builder.constant
        self._splicer = cache(lambda graph: Splicer(islands[graph], builder))
        self._names: dict[Op, str] = {}
        self._channels_first: dict[Op, bool] = {}
        self._users: dict[Op, list[Op]] = {}

    def write(self, graph: FusedGraph) -> str:
        """Returns the name of the output."""
        image, *ops = graph.ops()
        self._names[image], self._channels_first[image] = "image", False
        self._users = graph.users()
        for op in ops:
            first = op.kind in _WANTS_CHANNELS_FIRST or (
                op.kind not in _WANTS_CHANNELS_LAST and any(self._channels_first[source] for source in op.inputs)
            )
            # An offset is added far quicker to whole planes than to three channels at a time.
            first |= op.kind == "shift" and not op.grid and any(user.kind == "conv" for user in self._users[op])
            self._names[op] = self._write(op, first)
            self._channels_first[op] = first and len(op.shape) == 3
        return self._names[graph.output]

    def _write(self, op: Op, first: bool) -> str:
        if op.kind == "dequantize":
            return self._to_float(op, first)
        op = _with_its_padding(op)
        source, stored = op.inputs[0], [self._in_layout(source, first) for source in op.inputs]
        # OpenCV 4 reads the pixels' zero point as a signed byte.
        if source.kind == "image" and op.kind == "shift" and op.only_moves_zero and np.all(np.asarray(op.bias) > -128):
            return stored[0]
        inputs = [self._dequantize(name, source.grid) for name, source in zip(stored, op.inputs, strict=True)]
        result = self._compute(op, inputs, first)
        if not op.grid_clamps:
            result = self._add("Relu", [result]) if op.clamp == RELU else self._clipped(result, op.clamp)
        if op.kind == "mean" and len(op.shape) == 1:
            if op.grid:  # Or onnxruntime would pool with the channels first, which is slower.
                result = self._add("Transpose", [self._requantized(result, op.grid)], perm=[0, 2, 3, 1])
            result = self._reshape(self._requantized(result, op.grid), op.shape)
        return self._quantize(result, op.grid)

    def _compute(self, op: Op, inputs: list[str], first: bool) -> str:
        match op.kind:
            case "conv":
                settings = _window(op) | {"dilations": op.window.dilations, "group": op.groups}
                return self._add("Conv", [*inputs, *self._parameters(op, (3, 2, 0, 1), 0)], **settings)
            case "dense":
                result = self._add("Gemm", [*inputs, *self._parameters(op, (0, 1), 1)])
                return self._apart(result) if op.grid else result
            case "shift":
                bias = np.asarray(op.bias).reshape((1, -1, 1, 1) if first else (*[1] * len(op.shape), -1))
                grid = op.bias_grid
                offsets = self._dequantize(self._constant(grid.quantize(bias) if grid else bias), grid)
                return self._add("Add", [*inputs, offsets])
            case "swish":
                grid = op.grid and UNIT_INTERVAL
                gate = self._dequantize(self._quantize(self._add("Sigmoid", inputs), grid), grid)
                return self._add("Mul", [*inputs, gate])
            case "softmax":
                return self._add("Softmax", inputs)
            case "leaky_relu":
                return self._add("LeakyRelu", inputs, alpha=op.slope)
            case "average_pool":
                return self._add("AveragePool", inputs, **_window(op))
            case "mean":
                return self._add("GlobalAveragePool", inputs)
            case "concat":
                return self._add("Concat", inputs, axis=(2, 3, 1)[op.axis] if first else op.axis + 1)
            case "tensorflow":
                assert op.island
                return self._splicer(op.island.graph).write(op.island, inputs)
            case "clamp" | "quantize":
                return inputs[0]
            case "max_pool":
                return self._add("MaxPool", inputs, **_window(op))
            case "pad":
                widths = np.array([(0, 0), *op.widths], np.int64)[[0, 3, 1, 2] if first else slice(None)]
                return self._add("Pad", [*inputs, self._constant(widths.T.ravel())])
            case "slice":
                window = np.array([(op.first_row, 0, 0), np.add(op.shape, (op.first_row, 0, 0)), (1, 2, 3)], np.int64)
                return self._add("Slice", [*inputs, *map(self._constant, window)])
            case "transpose":
                return self._add("Transpose", inputs, perm=[0, *(axis + 1 for axis in op.order)])
            case "reshape":
                return self._reshape(inputs[0], op.shape)
        return self._add(_PLAIN[op.kind], inputs)

    def _reshape(self, name: str, shape: tuple[int, ...]) -> str:
        return self._add("Reshape", [name, self._constant([-1, *shape], np.int64)])

    def _parameters(self, layer: Op, order: tuple[int, ...], output_axis: int) -> list[str]:
        kernel = np.asarray(layer.kernel).transpose(order)
        if layer.steps is None:
            return [self._builder.weights(kernel), self._builder.weights(np.asarray(layer.bias))]
        if not layer.grid:
            # Not DequantizeLinear, which onnxruntime would run for every picture. These two it folds on loading.
            shaped = layer.steps.reshape([-1 if axis == output_axis else 1 for axis in range(kernel.ndim)])
            widened = self._add("Cast", [self._constant(kernel)], to=onnx.TensorProto.FLOAT)
            return [self._add("Mul", [widened, self._constant(shaped)]), self._constant(layer.bias)]
        (bias, units), steps, source = layer.integer_bias, layer.steps, layer.inputs[0].grid
        assert source
        if np.ptp(steps) == 0:
            steps, scales, by_output = steps[0], self._constant(units[0]), {}
        else:
            # Worked out on loading, which spares four bytes an output.
            scales = self._add("Mul", [self._constant(steps), self._scale(source)])
            by_output = {"axis": 0}
        weights = [self._constant(kernel), self._constant(steps)]
        # onnxruntime fuses a Gemm only where the zero points are spelled out.
        zeros = [self._constant(np.zeros_like(steps, np.int8))] if layer.kind == "dense" else []
        return [
            self._add("DequantizeLinear", [*weights, *zeros], **({} if output_axis else by_output)),
            self._add("DequantizeLinear", [self._constant(bias), scales], **by_output),
        ]

    def _in_layout(self, op: Op, first: bool) -> str:
        if len(op.shape) != 3 or self._channels_first[op] == first:
            return self._names[op]
        values, order = self._dequantize(self._names[op], op.grid), [0, 3, 1, 2] if first else [0, 2, 3, 1]
        return self._quantize(self._add("Transpose", [values], perm=order), op.grid)

    def _quantize(self, name: str, grid: Grid | None) -> str:
        return self._add("QuantizeLinear", [name, *self._grid(grid)]) if grid else name

    def _requantized(self, name: str, grid: Grid | None) -> str:
        return self._dequantize(self._quantize(name, grid), grid)

    def _dequantize(self, name: str, grid: Grid | None) -> str:
        if not grid:
            return name
        scale, zero_point = self._grid(grid)
        if name != "image":
            return self._add("DequantizeLinear", [name, scale, zero_point])
        # OpenCV 4 takes 128 off every uint8 constant, but not off the pixels, nor off the result of a Cast.
        zero_point = self._add("Cast", [self._constant(grid.zero_point, np.float32)], to=onnx.TensorProto.UINT8)
        return self._apart(self._add("DequantizeLinear", [name, scale, zero_point]))

    def _apart(self, name: str) -> str:
        """Keeps OpenCV 5 from a fusion that it fails at. onnxruntime drops the Identity, and fuses."""
        return self._add("Identity", [name])

    def _grid(self, grid: Grid) -> list[str]:
        return [self._scale(grid), self._constant(grid.zero_point, np.uint8)]

    def _scale(self, grid: Grid) -> str:
        # OpenCV 4 misreads a scale that is also the operand of a float op.
        return self._constant(grid.scale, np.float32, role=b"scale")

    def _to_float(self, op: Op, first: bool) -> str:
        (source,), grid = op.inputs, op.inputs[0].grid
        assert grid
        # TensorRT takes uint8 only as the file's input, and only where a Cast follows at once.
        if source.kind == "image":
            return self._add("Cast", ["image"], to=onnx.TensorProto.FLOAT)
        if source.kind == "quantize" and not source.inputs[0].grid:
            return self._rounded(self._in_layout(source.inputs[0], first), grid)
        name = self._dequantize(self._in_layout(source, first), grid)
        if all(user.kind in ("softmax", "sigmoid") for user in self._users[op]):
            return name
        # onnxruntime would take a bare DequantizeLinear as leave to quantize a float layer's weights itself.
        return self._clipped(name, grid.range)

    def _clipped(self, name: str, limits: Range) -> str:
        return self._add("Clip", [name, *(self._constant(limit, np.float32) for limit in limits)])

    def _rounded(self, name: str, grid: Grid) -> str:
        name, scale = self._clipped(name, grid.range), self._constant(grid.scale, np.float32)
        if grid.scale == 1:
            return self._add("Round", [name])
        return self._add("Mul", [self._add("Round", [self._add("Div", [name, scale])]), scale])


def _window(op: Op) -> dict[str, Any]:
    (top, bottom), (left, right) = op.window.padding
    return {"kernel_shape": op.window.size, "strides": op.window.strides, "pads": (top, left, bottom, right)}


def _with_its_padding(op: Op) -> Op:
    """onnxruntime pads in float. A max pool can pad for itself where no value is under zero."""
    pad = op.inputs[0]
    if op.kind != "max_pool" or pad.kind != "pad" or op.window.is_padded or not op.grid or op.grid.zero_point:
        return op
    if any(pad.widths[2]) or np.max(pad.widths) >= min(op.window.size):
        return op
    return replace(op, inputs=pad.inputs, window=replace(op.window, padding=(pad.widths[0], pad.widths[1])))
