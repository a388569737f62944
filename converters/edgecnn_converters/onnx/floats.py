"""Writes a float model into a builder, node by node."""

from collections import defaultdict
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from edgecnn_converters.errors import ConversionError
from edgecnn_converters.graph.ir import layer_name
from edgecnn_converters.onnx.builder import Builder

# Below this size, a Cast node costs more bytes than half precision saves.
_MIN_FP16_SIZE = 64


class FloatWriter:
    """With `fp16`, weights are stored as fp16. onnxruntime widens them once on loading, so speed is float's."""

    def __init__(self, model: onnx.ModelProto, builder: Builder, fp16: bool = False) -> None:
        self._graph, self._builder, self._fp16 = model.graph, builder, fp16
        self._values = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        self._users: dict[str, list[onnx.NodeProto]] = defaultdict(list)
        for node in model.graph.node:
            for name in node.input:
                self._users[name].append(node)
        self._floats: dict[str, str] = {"": ""}

    def write(self, pixels: str) -> str:
        """Takes the name of a uint8 tensor, and returns that of the model's output."""
        self._take_pixels(self._graph.input[0].name, pixels)
        for node in self._graph.node:
            self._write_node(node)
        return self._float(self._graph.output[0].name)

    def _take_pixels(self, name: str, pixels: str) -> None:
        self._floats[name] = self._builder.add("Cast", [pixels], to=onnx.TensorProto.FLOAT)

    def _write_node(self, node: onnx.NodeProto) -> None:
        if any(attribute.HasField("g") for attribute in node.attribute):
            raise ConversionError(f"The layer '{layer_name(node.name)}' has a loop or branch, which is not exported.")
        inputs = [self._float(name) for name in node.input]
        outputs = self._builder.add_with_outputs(node.op_type, inputs, len(node.output), node.attribute)
        self._floats.update(zip(node.output, outputs, strict=True))

    def _float(self, name: str) -> str:
        if name not in self._floats:
            self._floats[name] = self._constant(self._values[name])
        return self._floats[name]

    def _constant(self, value: NDArray[Any]) -> str:
        fits = value.dtype == np.float32 and value.size >= _MIN_FP16_SIZE and np.abs(value).max() < 65_504
        if self._fp16 and fits:
            return self._builder.add("Cast", [self._builder.constant(value, np.float16)], to=onnx.TensorProto.FLOAT)
        return self._builder.constant(value)
