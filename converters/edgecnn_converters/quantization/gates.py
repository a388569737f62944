"""Lets channels be equalized around a swish, which no scale passes through.

It is written as x times its gate. The gate gets x through a 1x1 depthwise layer, which can undo each channel's scale.
That is one op more, so it is done only where a swish is noisy.
"""

from dataclasses import replace

import numpy as np

from edgecnn_converters.fused.ops import RELU6, FusedGraph, Kind, Op
from edgecnn_converters.quantization.calibration import SATURATION, Statistics
from edgecnn_converters.quantization.equalization import equalize

_LEAST_SHARE_OF_NOISE, _DECISIVE_SHARE = 0.02, 0.3
_ROUNDS = 3
# The op more costs time by the value, so smooth swishes are split up to this share of all values that layers compute.
_MOST_SHARE_OF_VALUES = 0.17
# Hard-swishes stay whole as far as their noise stays under this share of the logits' variance.
_HARMLESS_NOISE = 0.0004


def split_noisy_swishes(graph: FusedGraph, statistics: dict[Op, Statistics], for_micro: bool) -> None:
    # A microcontroller's file has a gate layer in every hard-swish anyway.
    _split_hard_swishes(graph, statistics, 0 if for_micro else _HARMLESS_NOISE)
    room = _MOST_SHARE_OF_VALUES * sum(layer.size for layer in graph.layers())
    # Several rounds, since one bad tensor can hide all others.
    for _ in range(_ROUNDS):
        total = sum(statistics[op].noise(statistics[op].grid) for op in graph.ops()[2:]) + 1e-30
        noises = _noisiest_first("swish", graph, statistics)
        for op, noise in noises.items():
            if noise > _DECISIVE_SHARE * total or (noise > _LEAST_SHARE_OF_NOISE * total and op.size <= room):
                room -= op.size
                _split(op, statistics)
        if all(op.kind == "swish" for op in noises):
            return
        equalize(graph, statistics)


def _split_hard_swishes(graph: FusedGraph, statistics: dict[Op, Statistics], harmless: float) -> None:
    noises = _noisiest_first("hard_swish", graph, statistics)
    excess = sum(noises.values()) - harmless * statistics[graph.logits()].sample.var(axis=0).mean()
    if excess <= 0:
        return
    for op, noise in noises.items():
        if excess > 0:
            excess -= noise
            _split(op, statistics)
    equalize(graph, statistics)


def _noisiest_first(kind: Kind, graph: FusedGraph, statistics: dict[Op, Statistics]) -> dict[Op, float]:
    """Those that can be split, by their noise for each value, with the noise of their input and their result."""
    users = graph.users()
    noises = {
        op: sum(statistics[tensor].noise(statistics[tensor].grid) for tensor in (op, *op.inputs))
        for op in graph.ops()
        if op.kind == kind and _follows_a_convolution(op, users)
    }
    return dict(sorted(noises.items(), key=lambda item: item[1] / item[0].size, reverse=True))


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
