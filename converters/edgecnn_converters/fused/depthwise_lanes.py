"""Shapes int8 depthwise convolutions for onnxruntime, whose fast kernel wants a multiple of 16 channels, and best 64.

With 120 channels, one takes three times as long as with 128. No value changes.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecnn_converters.fused.ops import FusedGraph, Op, Window

_MULTIPLE, _LANES = 16, 64
_KEEPS_CHANNELS = ("add", "mul", "shift", "clamp", "hard_swish", "swish", "sigmoid", "mean", "max_pool", "average_pool")


def fill_depthwise_lanes(graph: FusedGraph) -> None:
    users = graph.users()
    for op in graph.layers():
        channels = op.shape[-1]
        if op.grid and _is_channelwise(op) and channels > _MULTIPLE and channels % _MULTIPLE:
            _add_idle_channels(op, -channels % _MULTIPLE, users)
    for op in graph.layers():
        if op.grid and _is_channelwise(op) and op.window == Window() and op.shape[2] < _LANES:
            _take_several_pixels(op, math.gcd(op.shape[1], _LANES // op.shape[2]))


def _is_channelwise(op: Op) -> bool:
    is_even = all(source.shape[-1] == op.shape[-1] for source in op.inputs)
    return is_even and (op.is_depthwise or op.kind in _KEEPS_CHANNELS)


def _add_idle_channels(start: Op, count: int, users: dict[Op, list[Op]]) -> None:
    """To every tensor that shares these channels, if plain layers make them all and take them all."""
    group = [start]
    for op in group:
        linked = [*filter(_is_channelwise, users[op]), *(op.inputs if _is_channelwise(op) else ())]
        group += [other for other in dict.fromkeys(linked) if other not in group]
    takers = list(dict.fromkeys(user for op in group for user in users[op] if not _is_channelwise(user)))
    ends = [*takers, *(op for op in group if not _is_channelwise(op))]
    if not all(op.steps is not None and op.groups == 1 for op in ends) or not all(users[op] for op in group):
        return

    def padded(array: NDArray[Any], axis: int = -1) -> NDArray[Any]:
        return np.pad(array, [(0, count * (number == axis % array.ndim)) for number in range(array.ndim)])

    for taker in takers:
        taker.kernel = padded(np.asarray(taker.kernel), -2)
    for op in group:
        op.shape = (*op.shape[:-1], op.shape[-1] + count)
        if op.kernel is not None:
            op.kernel, op.steps = padded(op.kernel), np.pad(np.asarray(op.steps), (0, count), "edge")
        if op.bias is not None and op.bias.size > 1:
            op.bias = padded(op.bias)


def _take_several_pixels(op: Op, pixels: int) -> None:
    """In NHWC, a few pixels of a row are also one pixel with a few times the channels."""
    if pixels > 1:
        height, width, channels = op.shape
        shape = (height, width // pixels, pixels * channels)
        kernel, steps, bias = (np.tile(np.asarray(array), pixels) for array in (op.kernel, op.steps, op.bias))
        wide = replace(op, inputs=[op.inputs[0].reshaped(shape)], shape=shape, kernel=kernel, steps=steps, bias=bias)
        op.become(wide.reshaped(op.shape))
