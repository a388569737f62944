"""Scales each channel to fill the range that all channels of a tensor share. The next layers undo it."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import numpy as np

from edgecnn_converters.fused.ops import FusedGraph, Op
from edgecnn_converters.quantization.calibration import Array, Statistics

_MOST_GAIN = 4_096
_SELDOM = 0.02
_KEEPS_SCALES = ("add", "clamp", "leaky_relu", "max_pool", "average_pool", "mean", "pad", "reshape")
# The noise of a rounded weight against that of a rounded activation, when each has 256 steps.
_WEIGHT_NOISE = 4.0

Carried = Callable[[Op], Sequence[Op]]


def equalize(graph: FusedGraph, statistics: dict[Op, Statistics]) -> None:
    users = graph.users()
    # A product carries the scale of either factor: first that of the values, then that of their gate.
    for side in (0, 1):
        for group in _groups(graph, partial(_carried, side=side)):
            if side and not any(op.kind == "mul" for op in group):
                continue
            takers = list(dict.fromkeys(user for op in group for user in users[op] if user.kernel is not None))
            factors = _factors(group, takers, statistics)
            for taker in takers:
                taker.kernel = taker.weights / _along_inputs(taker, factors)
            for op in group:
                statistics[op] = statistics[op].scaled(np.resize(factors, op.shape[-1]))
                if op.kernel is not None:
                    op.kernel, op.bias = op.weights * factors, np.asarray(op.bias) * factors


def _carried(op: Op, side: int) -> Sequence[Op]:
    """The inputs whose channels' scales come through to this op's output."""
    if op.kind == "mul":
        factor = sorted(op.inputs, key=lambda source: -source.size)[side]
        return [factor] if op.inputs[0] is not op.inputs[1] and factor.shape[-1] == op.shape[-1] else []
    repeats = [op.shape[-1] / source.shape[-1] for source in op.inputs]
    keeps_channels = all(count == 1 or (op.kind == "reshape" and count.is_integer()) for count in repeats)
    return op.inputs if op.kind in _KEEPS_SCALES and keeps_channels else []


def _groups(graph: FusedGraph, carried: Carried) -> list[list[Op]]:
    """The sets of tensors that can be scaled together: layers alone make them, and layers alone take them."""
    ops, users, layers = graph.ops(), graph.users(), set(graph.layers()) - graph.tied_layers()
    group_of = {op: [op] for op in ops}
    for op in ops:
        for source in carried(op):
            if group_of[source] is not group_of[op]:
                merged = group_of[source] + group_of[op]
                group_of |= dict.fromkeys(merged, merged)

    def is_free(op: Op) -> bool:
        is_taken = bool(users[op]) and all(user in layers or op in carried(user) for user in users[op])
        return is_taken and (op in layers or bool(carried(op)))

    groups = {id(group): group for group in group_of.values()}.values()
    return [
        group
        for group in groups
        if all(map(is_free, group)) and len({op.shape[-1] for op in group if op in layers}) == 1
    ]


def _factors(group: list[Op], takers: list[Op], statistics: dict[Op, Statistics]) -> Array:
    """Of some ways to fill the tensors' ranges, the one that leaves least noise."""
    known, channels = [statistics[op] for op in group], min(op.shape[-1] for op in group)
    most = np.full(channels, _MOST_GAIN, np.float32)
    for op, tensor in zip(group, known, strict=True):
        # A ReLU6 stays where it is, so a channel may only grow, and only until it gets there.
        most = np.minimum(most, op.clamp[1] / _by_channel(tensor.high, channels).clip(1e-9))
        if op.kind == "dense":
            # In TFLite its outputs share one step for their weights, which must not grow.
            largest = np.abs(op.weights).max(axis=0).clip(1e-30)
            most = np.minimum(most, largest.max() / largest)
    mixers = [taker for taker in takers if taker.groups == 1]
    peaks = [np.abs(taker.weights).reshape(-1, channels, taker.shape[-1]).max(axis=0) for taker in mixers]
    variances = [statistics[taker.inputs[0]].sample.var(axis=0).reshape(-1, channels).mean(axis=0) for taker in mixers]

    def noise(factors: Array) -> float:
        total = 0.0
        for tensor in known:
            each = np.resize(factors, len(tensor.high))
            width = (tensor.high * each).max() - (tensor.low * each).min()
            total += width**2 * float(tensor.influence @ (tensor.active_share / each**2))
        # What the activations gain, the weights of a layer that mixes the channels may lose.
        for taker, peak, variance in zip(mixers, peaks, variances, strict=True):
            widths, repeats = 2 * (peak / factors[:, None]).max(axis=0), taker.weights.size / peak.size
            total += _WEIGHT_NOISE * repeats * float(statistics[taker].influence @ widths**2 * (variance @ factors**2))
        return total

    candidates = [np.ones(channels, np.float32)]
    subsets = [known, *([tensor] for tensor in known if len(known) > 1)]
    depths = (1, 2, 4, 8) if any(tensor.low.any() for tensor in known) else (1,)
    for tensors, depth in product(subsets, depths):
        fill = np.max([_by_channel(_fill(tensor, depth), channels) for tensor in tensors], axis=0)
        candidates += [np.minimum(fill.clip(1 / _MOST_GAIN) ** -power, most).clip(1) for power in (1.0, 0.75, 0.5)]
    return min(candidates, key=noise)


def _fill(tensor: Statistics, depth: float) -> Array:
    """The share of the range that each channel uses, where the range below zero is 1 / `depth` of that above."""
    extent = np.maximum(tensor.high, -tensor.low * depth)
    # Of a channel that is seldom active, little is known.
    extent = np.where(tensor.active_share < _SELDOM, np.maximum(extent, np.median(extent)), extent)
    return np.asarray(extent / (extent.max() + 1e-30))


def _by_channel(values: Array, channels: int) -> Array:
    """After a Flatten, each channel comes several times."""
    return np.asarray(values.reshape(-1, channels).max(axis=0))


def _along_inputs(layer: Op, factors: Array) -> Array:
    by_group = np.resize(factors, layer.inputs[0].shape[-1]).reshape(layer.groups, -1).T
    return by_group if layer.groups == 1 else np.repeat(by_group, layer.shape[-1] // layer.groups, axis=1)
