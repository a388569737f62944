"""Collects the tensors and operators of a TFLite model, without a spare byte."""

from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from edgecnn_converters.fused.ops import Grid
from edgecnn_converters.quantization.fp16 import is_worth_halving
from edgecnn_converters.tflite.flatbuffer import Op, TensorType, set_oldest_runtime

# The release that first had an op in a version, where that is later than 1.14, which brought int8.
_FIRST_RELEASES = {
    (Op.CONV_2D, 6): (2, 9, 0),
    (Op.DEQUANTIZE, 3): (1, 15, 0),
    (Op.DEQUANTIZE, 5): (2, 7, 0),
    (Op.HARD_SWISH, 1): (1, 15, 0),
    (Op.LEAKY_RELU, 2): (2, 3, 0),
    (Op.MUL, 3): (1, 15, 0),
    (Op.RELU, 2): (2, 1, 0),
}


class Builder:
    """With `fp16`, weights are stored in half the bytes. Delegates widen them once on loading."""

    def __init__(self, fp16: bool = False) -> None:
        self._fp16 = fp16
        self.graphs = [schema.SubGraphT(tensors=[], operators=[])]
        self.tensors, self.operators = self.graphs[0].tensors, self.graphs[0].operators
        self.oldest_runtime: tuple[int, ...] = (1, 14, 0)
        self._buffers = {b"": 0}
        self._codes: dict[tuple[int, int], int] = {}

    def activation(self, shape: Sequence[int], grid: Grid | None) -> int:
        if grid is None:
            return self.tensor(schema.TensorT(shape=np.array([1, *shape], np.int32), type=TensorType.FLOAT32))
        parameters = quantization(np.array([grid.scale]), grid.zero_point - 128)
        return self.tensor(schema.TensorT(np.array([1, *shape], np.int32), TensorType.INT8, quantization=parameters))

    def constant(self, value: NDArray[Any], parameters: Any = None) -> int:
        kind, buffer = getattr(TensorType, value.dtype.name.upper()), self.buffer(value.tobytes())
        return self.tensor(schema.TensorT(np.array(value.shape, np.int32), kind, buffer, quantization=parameters))

    def weights(self, value: NDArray[np.float32]) -> int:
        if self._fp16 and is_worth_halving(value):
            return self.widened(self.constant(value.astype(np.float16)), version=3)
        return self.constant(value)

    def widened(self, constant: int, version: int) -> int:
        result = self.tensor(schema.TensorT(self.tensors[constant].shape, TensorType.FLOAT32))
        return self.add(Op.DEQUANTIZE, version, [constant], result)

    def add(self, op: int, version: int, inputs: Sequence[int], result: int, options: Any = None) -> int:
        kind = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"), 0)
        operator = schema.OperatorT(self.code(op, version), list(inputs), [result], kind, options)
        self.operators.append(operator)
        return result

    def tensor(self, tensor: Any) -> int:
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def buffer(self, content: bytes) -> int:
        return self._buffers.setdefault(content, len(self._buffers))

    def code(self, op: int, version: int) -> int:
        self.oldest_runtime = max(self.oldest_runtime, _FIRST_RELEASES.get((op, version), ()))
        return self._codes.setdefault((op, version), len(self._codes))

    def finish(self, image: int, probabilities: int) -> Any:
        # Short names, but each its own: OpenVINO tells tensors apart by them.
        for number, tensor in enumerate(tensor for graph in self.graphs for tensor in graph.tensors):
            tensor.name = np.base_repr(number, 36)
        _share_equal_parts(self.operators)
        self.tensors[image].name, self.tensors[probabilities].name = "image", "probabilities"
        self.graphs[0].inputs, self.graphs[0].outputs = [image], [probabilities]
        ends = [[schema.TensorMapT(self.tensors[index].name, index)] for index in (image, probabilities)]
        model = schema.ModelT(
            version=3,
            operatorCodes=[schema.OperatorCodeT(min(op, 127), None, version, op) for op, version in self._codes],
            subgraphs=self.graphs,
            buffers=[schema.BufferT(np.frombuffer(data, np.uint8) if data else None) for data in self._buffers],
            signatureDefs=[schema.SignatureDefT(*ends, signatureKey="serving_default")],
        )
        set_oldest_runtime(model, self.oldest_runtime)
        return model


def _share_equal_parts(operators: Sequence[Any]) -> None:
    """Lets `pack` write equal options, and equal lists of tensors, once."""
    options: dict[str, Any] = {}
    for operator in operators:
        operator.inputs, operator.outputs = np.array(operator.inputs, np.int32), np.array(operator.outputs, np.int32)
        if (own := operator.builtinOptions) is not None:
            packed_once = SimpleNamespace(Pack=cache(own.Pack))
            operator.builtinOptions = options.setdefault(f"{type(own)}{vars(own)}", packed_once)


def quantization(scales: NDArray[Any], zero_point: int = 0, axis: int = 0) -> Any:
    zero_points = np.full(len(scales), zero_point, np.int64)
    return schema.QuantizationParametersT(
        scale=scales.astype(np.float32), zeroPoint=zero_points, quantizedDimension=axis if len(scales) > 1 else 0
    )
