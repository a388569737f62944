"""The only module that knows TensorFlow's TFLite converter, which converts what has no fused op."""

import copy
import re
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from edgecnn_converters.errors import ConversionError
from edgecnn_converters.fused.islands import Converted
from edgecnn_converters.fused.ops import Island
from edgecnn_converters.graph.ir import layer_path
from edgecnn_converters.tflite.builder import Builder
from edgecnn_converters.tflite.flatbuffer import is_constant, oldest_runtime, op_of, unpack
from edgecnn_runtime.errors import first_line


def to_tflite(function: Any, name: str) -> Any:
    concrete = function.get_concrete_function()
    # Given the trackable object that its warning asks for, the converter loses the weights.
    converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete])
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    try:
        return unpack(converter.convert())
    except Exception as error:  # Its own class of errors is private.
        lacking = re.findall(r"'tf\.(\w+)' op is neither", str(error))
        for operation in concrete.graph.get_operations():
            if operation.type in lacking:
                raise ConversionError(
                    f"{name} cannot be exported to TFLite: its layer '{layer_path(operation.name)}' needs the op "
                    f"{operation.type}, which is not built in. Replace it."
                ) from error
        raise ConversionError(f"{name} cannot be converted to TFLite: {first_line(error)}") from error


class Splicer:
    """Copies operators of a converted model into a builder, as they are needed."""

    def __init__(self, converted: Converted[Any], builder: Builder) -> None:
        self._converted, self._builder, self._model = converted, builder, converted.model
        self._graph, *bodies = self._model.subgraphs
        self._numbers = {-1: -1}  # -1 stands for an optional input that is left out.
        builder.oldest_runtime = max(builder.oldest_runtime, oldest_runtime(self._model))
        for body in map(copy.copy, bodies):
            body.tensors, body.operators = list(map(self._tensor, body.tensors)), list(map(self._op, body.operators))
            builder.graphs.append(body)

    def write(self, island: Island, inputs: Sequence[int]) -> int:
        graph, numbers = self._graph, self._numbers
        given = {self._converted.inputs[node]: tensor for node, tensor in zip(island.inputs, inputs, strict=True)}
        numbers |= {
            index: given[name] for index in graph.inputs if (name := graph.tensors[index].name.decode()) in given
        }
        wanted = graph.outputs[self._converted.outputs.index(island.output)]
        needed, operators = {wanted}, []
        for operator in reversed(graph.operators):
            if any(index in needed and index not in numbers for index in operator.outputs):
                needed.update(operator.inputs)
                operators.append(self._op(operator))
        for operator in reversed(operators):
            operator.inputs, operator.outputs = (
                list(map(self._number, ends)) for ends in (operator.inputs, operator.outputs)
            )
            self._builder.operators.append(operator)
        return self._number(wanted)

    def _number(self, index: int) -> int:
        if index not in self._numbers:
            self._numbers[index] = self._builder.tensor(self._tensor(self._graph.tensors[index]))
        return self._numbers[index]

    def _tensor(self, tensor: Any) -> Any:
        model, tensor = self._model, copy.copy(tensor)
        tensor.buffer = self._builder.buffer(
            bytes(model.buffers[tensor.buffer].data) if is_constant(model, tensor) else b""
        )
        tensor.shapeSignature, tensor.hasRank = None, False
        if tensor.quantization is not None and tensor.quantization.scale is None:
            tensor.quantization = None
        return tensor

    def _op(self, operator: Any) -> Any:
        version, copied = self._model.operatorCodes[operator.opcodeIndex].version, copy.copy(operator)
        copied.opcodeIndex = self._builder.code(op_of(self._model, operator), version)
        return copied
