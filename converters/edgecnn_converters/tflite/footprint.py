"""What a TFLite file costs on a microcontroller, worked out as TFLite Micro's interpreter would lay it out."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from edgecnn_converters.summary import Footprint
from edgecnn_converters.tflite import scratch
from edgecnn_converters.tflite.flatbuffer import ALIGNMENT, WEIGHTED, Op, TensorType, is_constant, op_of, unpack
from edgecnn_converters.tflite.scratch import Convolution, round_up

_BYTES_PER_VALUE = {TensorType.INT8: 1, TensorType.UINT8: 1, TensorType.BOOL: 1, TensorType.INT64: 8}
_CONVOLUTIONS = (Op.CONV_2D, Op.DEPTHWISE_CONV_2D)
# These sum in 32 bits beside their result.
_ACCUMULATING = (Op.MEAN, Op.SUM, Op.REDUCE_MAX, Op.REDUCE_MIN, Op.TRANSPOSE_CONV)
# The interpreter's own records, on a 64-bit host. A 32-bit board needs less.
_PER_MODEL, _PER_TENSOR, _PER_OP, _PER_CHANNEL, _WHILE_PLANNING = 1024, 24, 176, 8, 40
# ESP-NN keeps a table for each of these ops.
_TABLES = {Op.HARD_SWISH: 272, Op.LOGISTIC: 272, Op.QUANTIZE: 272}


class _Buffer(NamedTuple):
    size: int
    first_step: int
    last_step: int

    def overlaps(self, other: "_Buffer") -> bool:
        return self.first_step <= other.last_step and other.first_step <= self.last_step


def footprint(content: bytes) -> Footprint:
    model = unpack(content)
    graphs = [_Graph(model, graph) for graph in model.subgraphs]

    def arena(library: Callable[[Convolution], int]) -> int:
        """A board may be built without its library, and the planner may do worse without the scratch memory."""
        return _PER_MODEL + sum(max(graph.arena(library), graph.arena(scratch.reference)) for graph in graphs)

    return Footprint(
        flash=len(content),
        arena=arena(scratch.reference),
        cortex_m_arena=arena(scratch.cmsis_nn),
        esp32_arena=arena(scratch.esp32),
        esp32_s3_arena=arena(scratch.esp32_s3),
        multiply_adds=sum(graph.multiply_adds() for graph in graphs),
    )


class _Graph:
    def __init__(self, model: Any, graph: Any) -> None:
        self._model, self._graph = model, graph
        self._ops = [(op_of(model, operator), operator) for operator in graph.operators or ()]

    def multiply_adds(self) -> int:
        """Of the convolutions and dense layers."""
        total = 0
        for op, operator in self._ops:
            if op in WEIGHTED:
                weights, result = self._shape(operator.inputs[1]), self._shape(operator.outputs[0])
                total += math.prod(result[:-1]) * math.prod(weights)
        return total

    def arena(self, library: Callable[[Convolution], int]) -> int:
        tensors = len(self._graph.tensors)
        kept, buffers = tensors * _PER_TENSOR + len(self._ops) * _PER_OP, self._activations()
        for step, (op, operator) in enumerate(self._ops, 1):
            result = self._shape(operator.outputs[0]) if len(operator.outputs) else ()
            if op in _CONVOLUTIONS or (op == Op.FULLY_CONNECTED and self._has_several_scales(operator.inputs[1])):
                kept += _PER_CHANNEL * result[-1]
            elif op == Op.BATCH_MATMUL:
                kept += sum(map(self._bytes, operator.inputs))
            if library is not scratch.reference:
                kept += 4 * result[-1] if op == Op.FULLY_CONNECTED else _TABLES.get(op, 0)
            if op in _CONVOLUTIONS and self._graph.tensors[operator.inputs[0]].type == TensorType.INT8:
                buffers.append(_Buffer(library(self._convolution(op, operator)), step, step))
            elif op in _ACCUMULATING or (op == Op.AVERAGE_POOL_2D and library is scratch.cmsis_nn):
                sums = result[-1] if op == Op.AVERAGE_POOL_2D else math.prod(result)
                buffers.append(_Buffer(4 * sums + 2 * ALIGNMENT, step, step))
        return kept + max(_planned_size(buffers), (tensors + len(buffers)) * _WHILE_PLANNING)

    def _activations(self) -> list[_Buffer]:
        graph, end = self._graph, len(self._ops)
        first, last = dict.fromkeys(graph.inputs, 0), dict.fromkeys(graph.inputs, 0)
        for step, (_, operator) in enumerate(self._ops, 1):
            first |= dict.fromkeys(operator.outputs, step)
            last |= dict.fromkeys((*operator.inputs, *operator.outputs), step)
        last |= dict.fromkeys(graph.outputs, end)
        return [
            _Buffer(self._bytes(index), first.get(index, 0), end if tensor.isVariable else last[index])
            for index, tensor in enumerate(graph.tensors)
            if index in last and not is_constant(self._model, tensor)
        ]

    def _convolution(self, op: int, operator: Any) -> Convolution:
        source, weights, result = map(self._shape, (*operator.inputs[:2], operator.outputs[0]))
        strides = operator.builtinOptions.strideH, operator.builtinOptions.strideW
        return Convolution(source[1:], result[1:], weights[1:3], strides, op == Op.DEPTHWISE_CONV_2D)

    def _has_several_scales(self, index: int) -> bool:
        grid = self._graph.tensors[index].quantization
        return grid is not None and grid.scale is not None and len(grid.scale) > 1

    def _shape(self, index: int) -> tuple[int, ...]:
        shape = self._graph.tensors[index].shape
        return () if shape is None else tuple(shape.tolist())

    def _bytes(self, index: int) -> int:
        return math.prod(self._shape(index)) * _BYTES_PER_VALUE.get(self._graph.tensors[index].type, 4)


def _planned_size(buffers: Iterable[_Buffer]) -> int:
    """The greedy planner: the largest first, and of equals the latest, each in the lowest gap that it fits."""
    aligned = [buffer._replace(size=round_up(buffer.size, ALIGNMENT)) for buffer in buffers if buffer.size]
    placed: list[tuple[int, _Buffer]] = []
    for buffer in sorted(aligned, key=lambda buffer: buffer.size)[::-1]:
        offset = 0
        for start, other in sorted(entry for entry in placed if buffer.overlaps(entry[1])):
            if start - offset >= buffer.size:
                break
            offset = max(offset, start + other.size)
        placed.append((offset, buffer))
    return max((offset + buffer.size for offset, buffer in placed), default=0)
