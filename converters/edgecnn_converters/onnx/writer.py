"""Writes fused ops as ONNX.

A quantized op stands between DequantizeLinear and QuantizeLinear, the form that every consumer reads, and that
onnxruntime fuses into one integer kernel. Whatever only moves data works on the uint8 tensor itself.
"""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import onnx

from edgecnn_converters.fused.islands import Converted
from edgecnn_converters.fused.ops import MOVES_DATA, RELU, UNIT_INTERVAL, FusedGraph, Grid, Op
from edgecnn_converters.graph.ir import Graph
from edgecnn_converters.onnx.builder import Builder
from edgecnn_converters.onnx.from_tensorflow import Splicer

_PLAIN = {"add": "Add", "mul": "Mul", "sigmoid": "Sigmoid", "tanh": "Tanh", "softmax": "Softmax"}
_WANTS_CHANNELS_FIRST = ("conv", "max_pool", "average_pool", "mean")
_WANTS_CHANNELS_LAST = ("reshape", "transpose", "slice", "tensorflow")


class OnnxWriter:
    def __init__(self, builder: Builder, islands: Mapping[Graph, Converted[onnx.ModelProto]]) -> None:
        self._builder, self._add, self._constant = builder, builder.add, builder.constant
        self._splicer = cache(lambda graph: Splicer(islands[graph], builder))
        self._names: dict[Op, str] = {}
        self._channels_first: dict[Op, bool] = {}
        self._unrounded: dict[Op, str] = {}

    def write(self, graph: FusedGraph) -> str:
        """Returns the name of the output."""
        image, *ops = graph.ops()
        self._names[image], self._channels_first[image] = "image", False
        users = graph.users()
        for op in ops:
            first = op.kind in _WANTS_CHANNELS_FIRST or (
                op.kind not in _WANTS_CHANNELS_LAST and any(self._channels_first[source] for source in op.inputs)
            )
            # Pixels are quicker to transpose while they are bytes.
            first |= op.kind == "dequantize" and len(op.shape) == 3 and _leads_to_a_convolution(op, users)
            self._names[op] = self._write(op, first)
            self._channels_first[op] = first and len(op.shape) == 3
        return self._names[graph.output]

    def _write(self, op: Op, first: bool) -> str:
        source, stored = op.inputs[0], [self._in_layout(source, first) for source in op.inputs]
        if op.kind in MOVES_DATA:
            return self._move(op, stored[0], first)
        if op.kind == "dequantize":
            return self._unrounded.get(source) or self._to_float(stored[0], source.grid)
        if op.kind == "shift" and op.only_moves_zero:
            return stored[0]
        inputs = [self._dequantize(name, source.grid) for name, source in zip(stored, op.inputs, strict=True)]
        if op.kind == "hard_swish" and source.grid and (three := _steps_to_three(source.grid)):
            result = self._add("Mul", [inputs[0], self._hard_gate(stored[0], source.grid, three)])
        else:
            result = self._compute(op, inputs, first)
        if not op.grid_clamps:
            limits = [self._constant(limit, np.float32) for limit in op.clamp]
            result = self._add("Relu", [result]) if op.clamp == RELU else self._add("Clip", [result, *limits])
        if op.kind == "dense" and op.grid_clamps and op.clamp[0] < 0:
            # onnxruntime's integer Gemm can give float, which spares the logits a rounding.
            self._unrounded[op] = result
        result = self._quantize(result, op.grid)
        return self._move(op.reshaped(op.shape), result, False) if op.kind == "mean" and len(op.shape) == 1 else result

    def _compute(self, op: Op, inputs: list[str], first: bool) -> str:
        match op.kind:
            case "conv":
                settings = _window(op) | {"dilations": op.window.dilations, "group": op.groups}
                del settings["kernel_shape"]
                return self._add("Conv", [*inputs, *self._parameters(op, (3, 2, 0, 1), 0)], **settings)
            case "dense":
                return self._add("Gemm", [*inputs, *self._parameters(op, (0, 1), 1)])
            case "shift":
                bias = np.asarray(op.bias).reshape((-1, 1, 1) if first else -1)
                grid = op.bias_grid
                offsets = self._dequantize(self._constant(grid.quantize(bias) if grid else bias), grid)
                return self._add("Add", [*inputs, offsets])
            case "hard_swish":
                return self._add("HardSwish", inputs)
            case "swish":
                grid = op.grid and UNIT_INTERVAL
                gate = self._dequantize(self._quantize(self._add("Sigmoid", inputs), grid), grid)
                return self._add("Mul", [*inputs, gate])
            case "leaky_relu":
                return self._add("LeakyRelu", inputs, alpha=op.setting)
            case "average_pool":
                return self._add("AveragePool", inputs, **_window(op))
            case "mean":
                return self._add("GlobalAveragePool", inputs)
            case "concat":
                return self._add("Concat", inputs, axis=(2, 3, 1)[op.setting] if first else op.setting + 1)
            case "tensorflow":
                return self._splicer(op.setting.graph).write(op.setting, inputs)
            case "clamp" | "quantize":
                return inputs[0]
        return self._add(_PLAIN[op.kind], inputs)

    def _move(self, op: Op, source: str, first: bool) -> str:
        match op.kind:
            case "max_pool":
                return self._add("MaxPool", [source], **_window(op))
            case "pad":
                widths = np.array([(0, 0), *op.setting], np.int64)[[0, 3, 1, 2] if first else slice(None)]
                zero = [self._constant(op.grid.zero_point, np.uint8)] if op.grid else []
                return self._add("Pad", [source, self._constant(widths.T.ravel()), *zero])
            case "slice":
                window = np.array([np.zeros_like(op.shape), op.shape, 1 + np.arange(len(op.shape))], np.int64)
                return self._add("Slice", [source, *map(self._constant, window)])
            case "transpose":
                return self._add("Transpose", [source], perm=[0, *(axis + 1 for axis in op.setting)])
        if len(op.shape) == 1:
            return self._add("Flatten", [source])
        return self._add("Reshape", [source, self._constant([-1, *op.shape], np.int64)])

    def _parameters(self, layer: Op, order: tuple[int, ...], output_axis: int) -> list[str]:
        kernel = np.asarray(layer.kernel).transpose(order)
        if layer.steps is None:
            return [self._builder.weights(kernel), self._builder.weights(np.asarray(layer.bias))]
        if not layer.grid:
            # Not DequantizeLinear, which onnxruntime would run for every picture. These two it folds on loading.
            shaped = layer.steps.reshape(-1, *[1] * (kernel.ndim - 1 - output_axis))
            widened = self._add("Cast", [self._constant(kernel)], to=onnx.TensorProto.FLOAT)
            return [self._add("Mul", [widened, self._constant(shaped)]), self._constant(layer.bias)]
        (bias, units), steps, source = layer.integer_bias, layer.steps, layer.inputs[0].grid
        assert source
        if np.ptp(steps) == 0:
            steps, scales, by_output = steps[0], self._constant(units[0]), {}
        else:
            # Worked out on loading, which spares four bytes an output.
            scales = self._add("Mul", [self._constant(steps), self._constant(source.scale, np.float32)])
            by_output = {"axis": 0}
        weights = [self._constant(kernel), self._constant(steps)]
        # onnxruntime fuses a Gemm only where the zero points are spelled out.
        zeros = [self._constant(np.zeros_like(steps, np.int8))] if layer.kind == "dense" else []
        return [
            self._add("DequantizeLinear", [*weights, *zeros], **({} if output_axis else by_output)),
            self._add("DequantizeLinear", [self._constant(bias), scales], **by_output),
        ]

    def _hard_gate(self, source: str, grid: Grid, three: int) -> str:
        """relu6(x + 3) / 6 is the same bytes, clipped, on another grid. onnxruntime has no integer HardSwish."""
        low, high = grid.zero_point - three, min(255, grid.zero_point + three)
        clipped = self._add("Clip", [source, self._constant(low, np.uint8), self._constant(high, np.uint8)])
        return self._dequantize(clipped, Grid(1 / (2 * three), low))

    def _in_layout(self, op: Op, first: bool) -> str:
        if len(op.shape) != 3 or self._channels_first[op] == first:
            return self._names[op]
        return self._add("Transpose", [self._names[op]], perm=[0, 3, 1, 2] if first else [0, 2, 3, 1])

    def _quantize(self, name: str, grid: Grid | None) -> str:
        return self._add("QuantizeLinear", [name, *self._grid(grid)]) if grid else name

    def _dequantize(self, name: str, grid: Grid | None) -> str:
        return self._add("DequantizeLinear", [name, *self._grid(grid)]) if grid else name

    def _grid(self, grid: Grid) -> list[str]:
        return [self._constant(grid.scale, np.float32), self._constant(grid.zero_point, np.uint8)]

    def _to_float(self, name: str, grid: Grid | None) -> str:
        """Not DequantizeLinear: onnxruntime would take that as leave to quantize a float layer's weights itself."""
        assert grid
        name = self._add("Cast", [name], to=onnx.TensorProto.FLOAT)
        if grid.zero_point:
            name = self._add("Sub", [name, self._constant(grid.zero_point, np.float32)])
        return name if grid.scale == 1 else self._add("Mul", [name, self._constant(grid.scale, np.float32)])


def _window(op: Op) -> dict[str, Any]:
    (top, bottom), (left, right) = op.window.padding
    return {"kernel_shape": op.window.size, "strides": op.window.strides, "pads": (top, left, bottom, right)}


def _steps_to_three(grid: Grid) -> int | None:
    steps = round(3 / grid.scale)
    return steps if math.isclose(steps * grid.scale, 3, rel_tol=1e-5) and steps <= grid.zero_point else None


def _leads_to_a_convolution(op: Op, users: dict[Op, list[Op]]) -> bool:
    return any(
        user.kind == "conv" or (user.kind == "shift" and _leads_to_a_convolution(user, users)) for user in users[op]
    )
