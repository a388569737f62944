"""Lets channels be equalized around a swish, which no scale passes through.

It is written as x times its gate. The gate gets x through a 1x1 depthwise layer, which can undo each channel's scale.
That is one op more, so for a smooth swish it is done only where that is a main source of noise.
"""

from dataclasses import replace

import numpy as np

from edgecnn_converters.fused.ops import RELU6, FusedGraph, Op
from edgecnn_converters.quantization.calibration import SATURATION, Statistics
from edgecnn_converters.quantization.equalization import equalize

_LEAST_SHARE_OF_NOISE, _DECISIVE_SHARE = 0.02, 0.3
_ROUNDS = 3
# The op more costs time by the value, so smooth swishes are split up to this share of all values that layers compute.
# A hard-swish is even quicker split, as neither XNNPACK nor onnxruntime has an integer kernel for it.
_MOST_SHARE_OF_VALUES = 0.17


def split_noisy_swishes(graph: FusedGraph, statistics: dict[Op, Statistics]) -> None:
    room = _MOST_SHARE_OF_VALUES * sum(layer.size for layer in graph.layers())
    # Several rounds, since one bad tensor can hide all others.
    for _ in range(_ROUNDS):
        users, noise = graph.users(), {op: statistics[op].noise(statistics[op].grid) for op in graph.ops()[2:]}
        total, before = sum(noise.values()) + 1e-30, len(noise)
        swishes = (op for op in noise if op.kind in ("swish", "hard_swish") and _follows_a_convolution(op, users))
        shares = {op: (noise[op] + noise[op.inputs[0]]) / total for op in swishes}
        for op in sorted(shares, key=lambda op: shares[op] / op.size, reverse=True):
            is_noisy = shares[op] > _DECISIVE_SHARE or (shares[op] > _LEAST_SHARE_OF_NOISE and op.size <= room)
            if op.kind == "hard_swish" or is_noisy:
                room -= op.size * (op.kind == "swish")
                _split(op, statistics)
        if len(graph.ops()[2:]) == before:
            return
        equalize(graph, statistics)


def _follows_a_convolution(op: Op, users: dict[Op, list[Op]]) -> bool:
    (source,) = op.inputs
    return source.kind == "conv" and source.clamp[0] < 0 and len(users[source]) == 1


def _split(op: Op, statistics: dict[Op, Statistics]) -> None:
    (source,), ones = op.inputs, np.ones(op.shape[-1], np.float32)
    values = statistics[source]
    values = replace(values, influence=statistics[op].influence * np.square(values.sample).mean(axis=0))
    if op.kind == "hard_swish":
        # x / 6 times relu6(x + 3)
        source.kernel, source.bias = source.weights / 6, np.asarray(source.bias) / 6
        statistics[source] = statistics[source].scaled(1 / 6)
        gate = Op("conv", [source], op.shape, op.name, 6 * ones.reshape(1, 1, 1, -1), bias=3 * ones, clamp=RELU6)
        statistics[gate] = values.mapped(lambda x: (x / 6 + 0.5).clip(0, 1)).scaled(6)
        statistics[gate] = replace(statistics[gate], low=0 * ones)
    else:
        restored = Op("conv", [source], op.shape, op.name, ones.reshape(1, 1, 1, -1), bias=0 * ones)
        gate = Op("sigmoid", [restored], op.shape, op.name)
        statistics[gate] = values.mapped(lambda x: 1 / (1 + np.exp(-x)))
        slopes = statistics[gate].sample * (1 - statistics[gate].sample)
        influence = statistics[op].influence * np.square(values.sample * slopes).mean(axis=0)
        statistics[restored] = replace(values.mapped(lambda x: x.clip(*SATURATION["sigmoid"])), influence=influence)
    op.kind, op.inputs = "mul", [source, gate]
