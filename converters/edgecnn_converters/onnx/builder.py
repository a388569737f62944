"""Collects the nodes and constants of an ONNX graph, and writes them out as a file without a spare byte."""

from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgecnn_converters.onnx.from_tensorflow import IR_VERSION, OPSET
from edgecnn_runtime.card import METADATA_KEY, ModelCard


class Builder:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[bytes, onnx.TensorProto] = {}
        # Short names matter: in the smallest nets, tf2onnx's own would be a third of the file.
        self._names = (np.base_repr(number, 36) for number in count())

    def constant(self, value: Any, dtype: Any = None) -> str:
        tensor = numpy_helper.from_array(np.asarray(value, dtype))
        stored = self._constants.setdefault(tensor.SerializeToString(), tensor)
        stored.name = stored.name or next(self._names)
        return stored.name

    def add(self, op: str, inputs: Sequence[str], like: onnx.NodeProto | None = None, **attributes: Any) -> str:
        """A node, with the attributes of `like` and any others. Returns its first output."""
        return self.add_with_outputs(op, inputs, 1, like.attribute if like else (), **attributes)[0]

    def add_with_outputs(
        self, op: str, inputs: Sequence[str], outputs: int, copied: Iterable[onnx.AttributeProto], **attributes: Any
    ) -> list[str]:
        node = helper.make_node(op, inputs, [next(self._names) for _ in range(outputs)], **attributes)
        node.attribute.extend(sorted(filter(_says_something, copied), key=lambda attribute: attribute.name))
        self._nodes.append(node)
        return list(node.output)

    def finish(self, output: str, card: ModelCard) -> bytes:
        needed, nodes = {output}, []
        for node in reversed(self._nodes):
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
        helper.set_model_props(model, {METADATA_KEY: card.to_json()})
        onnx.checker.check_model(model)
        return bytes(model.SerializeToString())


def _says_something(attribute: onnx.AttributeProto) -> bool:
    """tf2onnx spells out a convolution's defaults."""
    default = {"dilations": 1, "strides": 1, "pads": 0, "group": 1}.get(attribute.name)
    return default is None or set(attribute.ints or [attribute.i]) != {default}
