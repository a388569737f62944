"""What is inside any tool's TFLite file."""

from dataclasses import replace
from typing import Any

from edgecnn_converters.summary import Layer, ModelSummary, Tensor, count_ops
from edgecnn_converters.tflite.flatbuffer import WEIGHTED, Op, TensorType, is_constant, oldest_runtime, op_of, unpack
from edgecnn_converters.tflite.footprint import footprint
from edgecnn_converters.tflite.metadata import read_labels

_OP_NAMES = {code: name for name, code in vars(Op).items() if name.isupper()}
_TYPE_NAMES = {code: name.lower() for name, code in vars(TensorType).items() if name.isupper()}
# Each has a float32 scale and an int64 zero point.
_BYTES_PER_SCALE = 12


def summarize_tflite(content: bytes) -> ModelSummary:
    model = unpack(content)
    graph = model.subgraphs[0]
    widened = {op.outputs[0]: op.inputs[0] for op in graph.operators if op_of(model, op) == Op.DEQUANTIZE}
    layers = []
    for operator in graph.operators:
        if op_of(model, operator) in WEIGHTED:
            weights = graph.tensors[widened.get(operator.inputs[1], operator.inputs[1])]
            if is_constant(model, weights):
                name, size = _OP_NAMES[op_of(model, operator)], len(model.buffers[weights.buffer].data)
                kind = _TYPE_NAMES[weights.type]
                integers = "int" in kind and operator.inputs[1] not in widened
                layers.append(Layer(name, _shape(weights), kind, size, integers))
    sizes = [0 if buffer.data is None else len(buffer.data) for buffer in model.buffers]
    metadata = sum(sizes[entry.buffer] for entry in model.metadata or ())
    grids = [tensor.quantization.scale for tensor in graph.tensors if tensor.quantization]
    version = ".".join(map(str, oldest_runtime(model)))
    summary = ModelSummary(
        inputs=tuple(_tensor(graph.tensors[index]) for index in graph.inputs),
        outputs=tuple(_tensor(graph.tensors[index]) for index in graph.outputs),
        ops=count_ops(
            (_OP_NAMES.get(op_of(model, op), "unknown"), model.operatorCodes[op.opcodeIndex].version)
            for subgraph in model.subgraphs
            for op in subgraph.operators
        ),
        layers=tuple(layers),
        constant_bytes=sum(sizes) - metadata + _BYTES_PER_SCALE * sum(len(g) for g in grids if g is not None),
        metadata_bytes=metadata,
        oldest_runtime=f"TFLite {version}" if version else None,
        labels=read_labels(content),
    )
    return replace(summary, footprint=footprint(content)) if summary.precision.runs_on_micro else summary


def _tensor(tensor: Any) -> Tensor:
    return Tensor((tensor.name or b"").decode(errors="replace"), _TYPE_NAMES[tensor.type], _shape(tensor))


def _shape(tensor: Any) -> tuple[int, ...]:
    return () if tensor.shape is None else tuple(tensor.shape.tolist())
