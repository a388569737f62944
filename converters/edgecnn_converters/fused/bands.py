"""Computes a net's largest tensors a band of rows at a time, so that a microcontroller never holds one whole.

They lie between a convolution that widens and a depthwise one that strides, after which the bands are small enough
to join. No value changes; the rows where bands meet are computed twice.
"""

import math
from dataclasses import replace
from functools import cache
from itertools import pairwise

from edgecnn_converters.fused.ops import FusedGraph, Op
from edgecnn_converters.graph.ir import in_order

_VALUE_BY_VALUE = ("add", "mul", "clamp", "hard_swish", "swish", "sigmoid")
_MOST_BANDS = 8
# Each band costs ops, so the bands may hold this much more than the rest of the net must.
_SLACK = 1.2
_LEAST_BYTES_WORTH_SAVING = 8_000


def split_into_bands(graph: FusedGraph) -> None:
    ops, users = graph.ops(), graph.users()
    runs = [run for op in ops if (run := _run_up_to(op, users))]
    inside = {op for run in runs for op in run}
    # The pixels are held twice while they turn from uint8 to int8.
    unavoidable = max(2 * ops[0].size, *(_held(op) for op in ops if op not in inside))
    for run in runs:
        source, last, widest = run[0].inputs[0], run[-1], max(map(_held, run))
        room = max(_SLACK * unavoidable - source.size - last.size, widest / _MOST_BANDS)
        if widest - room > _LEAST_BYTES_WORTH_SAVING:
            _split(run, min(math.ceil(widest / room), last.shape[0]))


def _run_up_to(last: Op, users: dict[Op, list[Op]]) -> list[Op]:
    """From the convolution that widens. Empty unless each row can be had from a few rows of that one's input."""
    if not (last.grid and last.is_depthwise and last.window.strides[0] > 1):
        return []
    first = last
    while first.is_depthwise or first.kind in _VALUE_BY_VALUE:
        first = first.inputs[0]
    run = in_order(last, stop_at={first})
    is_local = all(
        op.is_depthwise or (op.kind in _VALUE_BY_VALUE and all(source.shape == op.shape for source in op.inputs))
        for op in run[1:]
    )
    is_closed = all(user in run for op in run[:-1] for user in users[op])
    has_one_stride = not any(op.window.strides[0] > 1 for op in run[1:-1])
    return run if run[0] is first and first.kind == "conv" and is_local and is_closed and has_one_stride else []


def _held(op: Op) -> int:
    """The bytes of int8 that an op needs at once."""
    inputs = sum(source.size for source in op.inputs)
    return inputs + max(op.size, inputs if op.needs_padded_copy else 0)


def _split(run: list[Op], count: int) -> None:
    last = run[-1]

    @cache
    def band(op: Op, start: int, end: int) -> Op:
        shape = (end - start, *op.shape[1:])
        if op not in run:
            return Op("slice", [op], shape, op.name, first_row=start, grid=op.grid)
        window, rows = op.window, op.inputs[0].shape[0]
        (above, _), sides = window.padding
        top = start * window.strides[0] - above
        bottom = (end - 1) * window.strides[0] + (window.size[0] - 1) * window.dilations[0] + 1 - above
        inputs = [band(source, max(top, 0), min(bottom, rows)) for source in op.inputs]
        padding = (max(-top, 0), max(bottom - rows, 0)), sides
        return replace(op, inputs=inputs, shape=shape, window=replace(window, padding=padding))

    edges = (last.shape[0] * number // count for number in range(count + 1))
    bands = [band(last, *rows) for rows in pairwise(edges)]
    last.become(Op("concat", bands, last.shape, last.name, axis=0, grid=last.grid))
