"""Writes fused ops as TFLite's builtin ops, each in the oldest version that has what it needs."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edgecnn_converters.fused.islands import Converted
from edgecnn_converters.fused.ops import RELU, RELU6, UNIT_INTERVAL, FusedGraph, Op
from edgecnn_converters.graph.ir import Graph
from edgecnn_converters.tflite.builder import Builder, quantization
from edgecnn_converters.tflite.flatbuffer import Op as Builtin
from edgecnn_converters.tflite.flatbuffer import TensorType
from edgecnn_converters.tflite.from_tensorflow import Splicer

_ACTIVATIONS = {RELU: schema.ActivationFunctionType.RELU, RELU6: schema.ActivationFunctionType.RELU6}
_IN_ONE_VERSION = {"quantize": Builtin.QUANTIZE, "hard_swish": Builtin.HARD_SWISH}


class TfliteWriter:
    def __init__(self, builder: Builder, islands: Mapping[Graph, Converted[Any]]) -> None:
        self._builder = builder
        self._splicer = cache(lambda graph: Splicer(islands[graph], builder))
        self._tensors: dict[Op, int] = {}

    def write(self, graph: FusedGraph) -> Any:
        image, *ops = graph.ops()
        shape = np.array([1, *image.shape], np.int32)
        pixels = self._builder.tensor(schema.TensorT(shape, TensorType.UINT8, quantization=quantization(np.ones(1))))
        for op in ops:
            if op.kind == "dequantize" and op.inputs == [image]:
                self._tensors[op] = self._add(op, Builtin.DEQUANTIZE, [pixels], version=1)
                continue
            if image in op.inputs and image not in self._tensors:
                self._tensors[image] = self._add(image, Builtin.QUANTIZE, [pixels], version=1)
            self._tensors[op] = self._write(op, [self._tensors[source] for source in op.inputs])
        return self._builder.finish(pixels, self._tensors[graph.output])

    def _write(self, op: Op, inputs: list[int]) -> int:
        activation = _ACTIVATIONS.get(op.clamp, 0)
        match op.kind:
            case "conv":
                return self._conv(op, inputs[0], activation)
            case "dense" if op.steps is not None and not op.grid:
                # LiteRT's GPU accelerator refuses a file that widens 8-bit weights for a FULLY_CONNECTED.
                source = op.inputs[0].reshaped((1, 1, op.inputs[0].size))
                conv = replace(op, kind="conv", inputs=[source], shape=(1, 1, op.size))
                conv.kernel = np.asarray(op.kernel)[None, None]
                return self._write(conv.reshaped(op.shape), [self._write(conv, [self._write(source, inputs)])])
            case "dense":
                inputs += self._parameters(op, np.asarray(op.kernel).T, 0)
                options = schema.FullyConnectedOptionsT(activation)
                return self._add(op, Builtin.FULLY_CONNECTED, inputs, options, 4 if op.grid else 1)
            case "add" | "shift":
                inputs += [self._offsets(op)] if op.kind == "shift" else []
                return self._add(op, Builtin.ADD, inputs, schema.AddOptionsT(activation))
            case "swish":
                gate = Op("sigmoid", op.inputs, op.shape, grid=op.grid and UNIT_INTERVAL)
                return self._write(
                    replace(op, kind="mul", inputs=[*op.inputs, gate]), [*inputs, self._write(gate, inputs)]
                )
            case "mul":
                scales = [tensor.grid.scale for tensor in (*op.inputs, op) if tensor.grid]
                enlarges = bool(scales) and scales[0] * scales[1] >= scales[2]
                return self._add(op, Builtin.MUL, inputs, schema.MulOptionsT(), 3 if enlarges else None)
            case "clamp":
                return self._add(op, Builtin.RELU if op.clamp == RELU else Builtin.RELU6, inputs)
            case "sigmoid" | "tanh":
                return self._add(op, Builtin.LOGISTIC if op.kind == "sigmoid" else Builtin.TANH, inputs)
            case "leaky_relu":
                return self._add(op, Builtin.LEAKY_RELU, inputs, schema.LeakyReluOptionsT(op.slope))
            case "softmax":
                return self._add(op, Builtin.SOFTMAX, inputs, schema.SoftmaxOptionsT(beta=1.0))
            case "max_pool" | "average_pool":
                padding = schema.Padding.SAME if op.window.is_padded else schema.Padding.VALID
                options = schema.Pool2DOptionsT(padding, *op.window.strides[::-1], *op.window.size[::-1])
                pool = Builtin.MAX_POOL_2D if op.kind == "max_pool" else Builtin.AVERAGE_POOL_2D
                return self._add(op, pool, inputs, options)
            case "mean":
                options = schema.ReducerOptionsT(keepDims=len(op.shape) == 3)
                return self._add(op, Builtin.MEAN, [*inputs, self._indices(1, 2)], options)
            case "concat":
                return self._add(op, Builtin.CONCATENATION, inputs, schema.ConcatenationOptionsT(op.axis + 1))
            case "pad":
                return self._add(op, Builtin.PAD, [*inputs, self._indices((0, 0), *op.widths)])
            case "reshape":
                return self._add(op, Builtin.RESHAPE, [*inputs, self._indices(1, *op.shape)], version=1)
            case "slice":
                window = self._indices(0, op.first_row, 0, 0), self._indices(1, *op.shape)
                return self._add(op, Builtin.SLICE, [*inputs, *window])
            case "transpose":
                return self._add(op, Builtin.TRANSPOSE, [*inputs, self._indices(0, *(axis + 1 for axis in op.order))])
            case "dequantize":
                return self._add(op, Builtin.DEQUANTIZE, inputs, version=2)
            case "tensorflow":
                assert op.island
                return self._splicer(op.island.graph).write(op.island, inputs)
        return self._add(op, _IN_ONE_VERSION[op.kind], inputs, version=1)

    def _conv(self, op: Op, tensor: int, activation: int) -> int:
        (source,), window, kernel = op.inputs, op.window, np.asarray(op.kernel)
        if op.needs_padded_copy:
            widths = (*window.padding, (0, 0))
            shape = tuple(length + sum(width) for length, width in zip(source.shape, widths, strict=True))
            tensor = self._write(Op("pad", [source], shape, widths=widths, grid=source.grid), [tensor])
        is_same = window.is_padded and not op.needs_padded_copy
        settings = schema.Padding.SAME if is_same else schema.Padding.VALID, *window.strides[::-1]
        if op.is_depthwise:
            inputs = [tensor, *self._parameters(op, kernel.transpose(2, 0, 1, 3), 3)]
            multiplier, dilations = op.shape[2] // op.groups, window.dilations[::-1]
            options = schema.DepthwiseConv2DOptionsT(*settings, multiplier, activation, *dilations)
            return self._add(op, Builtin.DEPTHWISE_CONV_2D, inputs, options, 3 if op.grid else 1 + (max(dilations) > 1))
        inputs = [tensor, *self._parameters(op, kernel.transpose(3, 0, 1, 2), 0)]
        options = schema.Conv2DOptionsT(*settings, activation, *window.dilations[::-1])
        return self._add(op, Builtin.CONV_2D, inputs, options, 6 if op.groups > 1 else 3 if op.grid else 1)

    def _parameters(self, layer: Op, kernel: Any, output_axis: int) -> list[int]:
        builder = self._builder
        if layer.steps is None:
            return [builder.weights(kernel), builder.weights(np.asarray(layer.bias))]
        count = 1 if layer.kind == "dense" and np.ptp(layer.steps) == 0 else None
        stored = builder.constant(kernel, quantization(layer.steps[:count], axis=output_axis))
        if not layer.grid:
            return [builder.widened(stored, version=5), builder.constant(np.asarray(layer.bias))]
        bias, units = layer.integer_bias
        return [stored, builder.constant(bias, quantization(units[:count]))]

    def _offsets(self, shift: Op) -> int:
        bias, grid = np.asarray(shift.bias), shift.bias_grid
        bias = bias if np.ptp(bias) else bias[:1]
        if not grid:
            return self._builder.constant(bias)
        integers = (grid.quantize(bias) ^ 128).view(np.int8)
        return self._builder.constant(integers, quantization(np.array([grid.scale]), grid.zero_point - 128))

    def _indices(self, *values: Any) -> int:
        return self._builder.constant(np.array(values, np.int32))

    def _add(self, op: Op, builtin: int, inputs: list[int], options: Any = None, version: int | None = None) -> int:
        """Most ops got int8 in their second version."""
        result = self._builder.activation(op.shape, op.grid)
        return self._builder.add(builtin, version or (2 if op.grid else 1), inputs, result, options)
