"""What turns the converter's output into a file with our input and output."""

import copy
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edgecnn_converters.tflite.flatbuffer import Op, TensorType, is_constant, new_operator, op_of


def take_uint8(model: Any) -> None:
    """Make the float input of 0..255 a uint8 one, with a scale of 1."""
    graph = model.subgraphs[0]
    (floats,) = graph.inputs
    pixels = copy.copy(graph.tensors[floats])
    pixels.type, pixels.quantization = TensorType.UINT8, schema.QuantizationParametersT(scale=[1.0], zeroPoint=[0])
    graph.tensors.append(pixels)
    graph.inputs = [len(graph.tensors) - 1]
    users = [operator for operator in graph.operators if floats in operator.inputs]
    if all(op_of(model, operator) == Op.QUANTIZE for operator in users):
        for operator in users:
            operator.inputs = graph.inputs
    else:
        graph.operators.insert(0, new_operator(model, Op.DEQUANTIZE, graph.inputs[0], floats))


def prepend(front: Any, model: Any) -> None:
    """Feed `model`, which takes uint8, from the float output of `front`."""
    graph, front_graph = model.subgraphs[0], front.subgraphs[0]
    first = len(graph.tensors)
    for tensor in front_graph.tensors:
        tensor.buffer += len(model.buffers)
    for operator in front_graph.operators:
        operator.opcodeIndex += len(model.operatorCodes)
    _renumber(front_graph, {old: first + old for old in range(len(front_graph.tensors))})
    model.buffers += front.buffers
    model.operatorCodes += front.operatorCodes
    graph.tensors += front_graph.tensors
    rounding = new_operator(model, Op.QUANTIZE, front_graph.outputs[0], graph.inputs[0])
    graph.operators[:0] = [*front_graph.operators, rounding]
    graph.inputs = front_graph.inputs


def tidy(model: Any) -> None:
    """Name the input and output, and drop what no runtime reads: other names, ranges, and whatever is unused."""
    graph = model.subgraphs[0]
    used = dict.fromkeys(
        int(index) for operator in graph.operators for index in (*operator.inputs, *operator.outputs) if index >= 0
    )
    graph.tensors = [graph.tensors[index] for index in used]
    _renumber(graph, {old: new for new, old in enumerate(used)})

    buffers = {b"": 0}
    codes: dict[tuple[int, int], Any] = {}
    for subgraph in model.subgraphs:
        for tensor in subgraph.tensors:
            constant = bytes(model.buffers[tensor.buffer].data) if is_constant(model, tensor) else b""
            tensor.buffer = buffers.setdefault(constant, len(buffers))
            tensor.name, tensor.shapeSignature = "", None
            if tensor.quantization is not None and tensor.quantization.scale is None:
                tensor.quantization = None
            elif tensor.quantization is not None:
                tensor.quantization.min = tensor.quantization.max = None
        for operator in subgraph.operators:
            code = model.operatorCodes[operator.opcodeIndex]
            key = op_of(model, operator), code.version
            codes.setdefault(key, code)
            operator.opcodeIndex = list(codes).index(key)
    model.buffers = [schema.BufferT(np.frombuffer(constant, np.uint8) if constant else None) for constant in buffers]
    model.operatorCodes = list(codes.values())
    model.metadata = model.metadataBuffer = model.description = None

    ends = {"image": graph.inputs[0], "probabilities": graph.outputs[0]}
    for name, index in ends.items():
        graph.tensors[index].name = name
    image, probabilities = (schema.TensorMapT(name=name, tensorIndex=index) for name, index in ends.items())
    model.signatureDefs = [schema.SignatureDefT([image], [probabilities], signatureKey="serving_default")]


def _renumber(graph: Any, numbers: dict[int, int]) -> None:
    for holder in (graph, *graph.operators):
        # -1 stands for an optional input that is left out.
        holder.inputs = [numbers.get(int(index), -1) for index in holder.inputs]
        holder.outputs = [numbers[int(index)] for index in holder.outputs]
