"""Collects the nodes and constants of an ONNX graph, and writes them out as a file without a spare byte."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from edgecnn_converters.quantization.fp16 import is_worth_halving
from edgecnn_runtime.card import METADATA_KEY, ModelCard

# These load in onnxruntime 1.15 and in browsers.
OPSET, IR_VERSION = 17, 8


class Builder:
    """With `fp16`, weights are stored in half the bytes. onnxruntime widens them once on loading."""

    def __init__(self, fp16: bool = False) -> None:
        self._fp16 = fp16
        self._nodes: dict[bytes, onnx.NodeProto] = {}
        self._constants: dict[bytes, onnx.TensorProto] = {}
        # Short names matter: in the smallest nets, descriptive ones would be a third of the file.
        self._names = (np.base_repr(number, 36) for number in count())

    def constant(self, value: Any, dtype: Any = None, role: bytes = b"") -> str:
        """Equal constants of one role are stored once."""
        tensor = numpy_helper.from_array(np.asarray(value, dtype))
        stored = self._constants.setdefault(role + tensor.SerializeToString(), tensor)
        stored.name = stored.name or next(self._names)
        return stored.name

    def weights(self, value: NDArray[Any]) -> str:
        if self._fp16 and is_worth_halving(value):
            return self.add("Cast", [self.constant(value, np.float16)], to=onnx.TensorProto.FLOAT)
        return self.constant(value)

    def add(self, op: str, inputs: Sequence[str], **attributes: Any) -> str:
        return self.add_like(helper.make_node(op, [], ["result"], **attributes), inputs)[0]

    def add_like(self, model: onnx.NodeProto, inputs: Sequence[str]) -> list[str]:
        """A node with the op and attributes of `model`, unless there is one already. Returns its outputs."""
        node = helper.make_node(model.op_type, inputs, [])
        node.attribute.extend(sorted(filter(_says_something, model.attribute), key=lambda attribute: attribute.name))
        node = self._nodes.setdefault(node.SerializeToString(), node)
        node.output.extend(next(self._names) for _ in model.output[len(node.output) :])
        return list(node.output)

    def finish(self, output: str, card: ModelCard) -> bytes:
        needed, nodes = {output}, []
        for node in reversed(self._nodes.values()):
            if not needed.isdisjoint(node.output):
                needed.update(node.input)
                nodes.append(node)
            for names in (node.input, node.output):
                names[:] = ["probabilities" if name == output else name for name in names]
        graph = helper.make_graph(
            nodes[::-1],
            "edgecnn",
            [helper.make_tensor_value_info("image", onnx.TensorProto.UINT8, ("N", *card.input_shape))],
            [helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, ("N", len(card.labels)))],
            [tensor for tensor in self._constants.values() if tensor.name in needed],
        )
        model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])
        licence = {"model_license": card.credit} if card.credit else {}
        helper.set_model_props(model, {**licence, METADATA_KEY: card.to_json()})
        onnx.checker.check_model(model)
        return bytes(model.SerializeToString())


def _says_something(attribute: onnx.AttributeProto) -> bool:
    """A convolution's defaults need not be spelled out."""
    default = {"dilations": 1, "strides": 1, "pads": 0, "group": 1}.get(attribute.name)
    return default is None or set(attribute.ints or [attribute.i]) != {default}
