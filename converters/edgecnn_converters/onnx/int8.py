"""Writes a float model as static int8, in standard ops.

onnxruntime's own quantizer decides op by op, and leaves quantize pairs that split its integer kernels apart. Here a
tensor stays uint8 from one layer to the next, and turns float only where an op asks for it.
"""

from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from edgecnn_converters.converter import Plan
from edgecnn_converters.onnx.builder import Builder
from edgecnn_converters.onnx.floats import FloatWriter
from edgecnn_converters.quantization.calibration import Ranges

# 7-bit weights: x86 CPUs without VNNI sum pairs of uint8 x int8 products in 16 bits, which 8-bit weights overflow.
WEIGHT_LIMIT = 63

_MOVES_DATA = ("Flatten", "Identity", "MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")
# onnxruntime has an integer kernel for each of these when it stands between DequantizeLinear and QuantizeLinear.
_HAS_INTEGER_KERNEL = ("Add", "AveragePool", "Concat", "GlobalAveragePool", "LeakyRelu", "Mul", "Sigmoid")


class Quantized(NamedTuple):
    name: str
    scale: float
    zero_point: int


def weighted_layers(model: onnx.ModelProto) -> dict[str, int]:
    sizes = {tensor.name: int(np.prod(tensor.dims)) for tensor in model.graph.initializer}
    return {
        node.name: sizes[node.input[1]]
        for node in model.graph.node
        if node.op_type in ("Conv", "Gemm", "MatMul") and all(name in sizes for name in node.input[1:])
    }


class Int8Writer(FloatWriter):
    def __init__(self, model: onnx.ModelProto, builder: Builder, ranges: Ranges, plan: Plan) -> None:
        super().__init__(model, builder)
        self._ranges, self._calibration = ranges, plan.calibration
        self._layers = weighted_layers(model).keys() - plan.float_layers
        self._quantized: dict[str, Quantized] = {}
        self._absorbed: set[str] = set()
        self._ranks = {info.name: len(info.type.tensor_type.shape.dim) for info in model.graph.value_info}
        # What follows the last layer, the softmax above all, stays float.
        self._feeds_a_layer: set[str] = set()
        for node in reversed(model.graph.node):
            if node.name in self._layers or not self._feeds_a_layer.isdisjoint(node.output):
                self._feeds_a_layer.update(node.input)

    def _take_pixels(self, name: str, pixels: str) -> None:
        self._quantized[name] = Quantized(pixels, 1.0, 0)

    def _write_node(self, node: onnx.NodeProto) -> None:
        source, result = node.input[0] if node.input else "", node.output[0]
        if result in self._absorbed:
            return
        if node.name in self._layers and node.op_type == "Conv":
            self._write_conv(node)
        elif node.name in self._layers and self._is_plain_dense(node):
            self._write_dense(node)
        elif source in self._quantized and self._only_moves_data(node):
            known = self._quantized[source]
            settings = [self._float(name) for name in node.input[1:]]
            if node.op_type == "Pad":
                settings.append(self._builder.constant(known.zero_point, np.uint8))
            self._quantized[result] = known._replace(
                name=self._builder.add(node.op_type, [known.name, *settings], node)
            )
        elif (
            node.op_type in _HAS_INTEGER_KERNEL
            and result in self._feeds_a_layer
            and all(name in self._quantized for name in node.input)
        ):
            inputs = [self._dequantize(self._quantized[name]) for name in node.input]
            result = self._absorb_activation(result)
            self._quantized[result] = self._quantize(self._builder.add(node.op_type, inputs, node), result)
        else:
            super()._write_node(node)

    def _write_conv(self, node: onnx.NodeProto) -> None:
        source, constant = self._integers(node.input[0]), self._builder.constant
        bias = self._values[node.input[2]] if len(node.input) > 2 else None
        weights, scales, integer_bias = _quantize_weights(self._values[node.input[1]], bias, source.scale)
        result = self._absorb_activation(node.output[0])
        target = self._grid(result)
        inputs = [source.name, *self._parameters(source), constant(weights), constant(scales), constant(0, np.int8)]
        name = self._builder.add("QLinearConv", [*inputs, *self._parameters(target), constant(integer_bias)], node)
        self._quantized[result] = target._replace(name=name)

    def _write_dense(self, node: onnx.NodeProto) -> None:
        """QLinearMatMul has no bias, so this is a Gemm of dequantized inputs, which onnxruntime fuses."""
        source, constant, result = self._integers(node.input[0]), self._builder.constant, node.output[0]
        bias = self._values[node.input[2]] if len(node.input) > 2 else None
        match self._users[result]:
            case [add] if bias is None and add.op_type == "Add" and add.input[1] in self._values:
                bias, result = self._values[add.input[1]], add.output[0]
                self._absorbed.add(result)
        weights, scales, integer_bias = _quantize_weights(self._values[node.input[1]].T, bias, source.scale)
        zeros = constant(np.zeros(len(scales), np.int8))
        inputs = [
            self._dequantize(source),
            self._builder.add("DequantizeLinear", [constant(weights.T), constant(scales), zeros], axis=1),
            self._builder.add("DequantizeLinear", [constant(integer_bias), constant(scales * source.scale)], axis=0),
        ]
        product = self._builder.add("Gemm", inputs)
        if result in self._feeds_a_layer:
            result = self._absorb_activation(result)
            self._quantized[result] = self._quantize(product, result)
        else:
            self._floats[result] = product

    def _is_plain_dense(self, node: onnx.NodeProto) -> bool:
        settings = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
        return self._ranks.get(node.input[0]) == 2 and not settings.get("transA") and not settings.get("transB")

    def _only_moves_data(self, node: onnx.NodeProto) -> bool:
        return node.op_type in _MOVES_DATA or (node.op_type == "Pad" and len(node.input) == 2)

    def _absorb_activation(self, name: str) -> str:
        """The tensor to quantize to. Rounding to the range of a ReLU's output does the ReLU's work."""
        match self._users[name]:
            case [node] if node.op_type == "Relu" or (node.op_type == "Clip" and self._clips_at_zero(node)):
                self._absorbed.add(node.output[0])
                return str(node.output[0])
        return name

    def _clips_at_zero(self, clip: onnx.NodeProto) -> bool:
        return len(clip.input) > 1 and np.array_equal(self._values.get(clip.input[1], 1), 0)

    def _grid(self, name: str) -> Quantized:
        low, high = self._ranges.of(name, self._calibration)
        scale = float(np.float32((high - low) / 255))
        return Quantized("", scale, round(-low / scale))

    def _parameters(self, tensor: Quantized) -> list[str]:
        return [self._builder.constant(tensor.scale, np.float32), self._builder.constant(tensor.zero_point, np.uint8)]

    def _quantize(self, written: str, name: str) -> Quantized:
        target = self._grid(name)
        return target._replace(name=self._builder.add("QuantizeLinear", [written, *self._parameters(target)]))

    def _dequantize(self, tensor: Quantized) -> str:
        return self._builder.add("DequantizeLinear", [tensor.name, *self._parameters(tensor)])

    def _integers(self, name: str) -> Quantized:
        if name not in self._quantized:
            self._quantized[name] = self._quantize(self._float(name), name)
        return self._quantized[name]

    def _float(self, name: str) -> str:
        if name not in self._floats and name in self._quantized:
            # Not DequantizeLinear: onnxruntime would take that as leave to quantize a float layer's weights itself.
            known, add, constant = self._quantized[name], self._builder.add, self._builder.constant
            value = add("Cast", [known.name], to=onnx.TensorProto.FLOAT)
            if known.zero_point:
                value = add("Sub", [value, constant(known.zero_point, np.float32)])
            self._floats[name] = value if known.scale == 1 else add("Mul", [value, constant(known.scale, np.float32)])
        return super()._float(name)


def _quantize_weights(
    weights: NDArray[Any], bias: NDArray[Any] | None, input_scale: float
) -> tuple[NDArray[np.int8], NDArray[np.float32], NDArray[np.int32]]:
    """Symmetric, with a scale for each output, which is the first axis."""
    rows = weights.reshape(len(weights), -1).astype(np.float64)
    bias = np.broadcast_to(0.0 if bias is None else bias.ravel(), len(rows))
    # A dead channel's weights are so small that its bias, in their units, would overflow 32 bits.
    least = np.maximum(np.abs(bias) / input_scale / 2**30, 1e-20)
    scales = np.maximum(np.abs(rows).max(axis=1) / WEIGHT_LIMIT, least).astype(np.float32)
    integers = np.rint(rows / scales[:, None]).astype(np.int8).reshape(weights.shape)
    return integers, scales, np.rint(bias / input_scale / scales).astype(np.int32)
