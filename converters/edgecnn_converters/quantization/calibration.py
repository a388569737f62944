"""What each tensor holds on real images, channel by channel, and how much the answer depends on it."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edgecnn_converters.batches import batches
from edgecnn_converters.fused.execution import Run
from edgecnn_converters.fused.ops import UNBOUNDED, FusedGraph, Grid, Op
from edgecnn_converters.progress import tracked

Array = NDArray[np.float32]

SATURATION = {"hard_swish": (-3.0, math.inf), "swish": (-7.0, math.inf), "sigmoid": (-6.3, 6.3), "tanh": (-3.2, 3.2)}
"""Beyond these inputs an activation's output changes by less than a step, so they need not be represented."""
_SAMPLED_VALUES = 100_000
_GRADIENT_IMAGES = 16
_TAIL_PICTURES, _TAIL_SHARE = 8, 0.5
# Clipping errs in one direction, so its errors add up where those of rounding cancel.
_CLIPPING_WEIGHT, _PEAK_WEIGHT = 4.0, 15.0
_KEPT_PEAKS = 32


@dataclass(frozen=True)
class Statistics:
    low: Array
    high: Array
    """For each channel, with room for pictures that go further than the ones seen."""
    sample: Array
    """Rows of one value for each channel."""
    peaks: Array
    """Rows of the most extreme among the pictures' lowest and highest values, which a sample would mostly miss."""
    places: int
    """How many values each channel has in all the pictures."""
    influence: Array
    """For each channel, the variance that noise of variance 1 on it adds to a logit."""

    def scaled(self, factors: Any) -> Self:
        return replace(self.mapped(lambda values: values * factors), influence=self.influence / factors**2)

    def mapped(self, rising: Callable[[Array], Array]) -> Self:
        low, high, sample, peaks = map(rising, (self.low, self.high, self.sample, self.peaks))
        return replace(self, low=low, high=high, sample=sample, peaks=peaks)

    @cached_property
    def active_share(self) -> Array:
        """Zeros are not rounded."""
        return np.asarray(np.mean(self.sample != 0, axis=0), np.float32)

    def noise(self, grid: Grid) -> float:
        """The variance that rounding and clipping to this grid add to a logit."""
        (values, weights), (low, high) = self._outliers, grid.range
        clipped = weights @ np.square(values - values.clip(low, high))
        return float(clipped + self.influence @ self.active_share * grid.scale**2 / 12)

    @cached_property
    def grid(self) -> Grid:
        """Clipping a few outliers buys finer steps for all other values."""
        low, high = Grid.spanning(float(self.low.min()), float(self.high.max())).range
        shares = 0.87 ** np.arange(9)
        high *= min(shares, key=lambda share: self.noise(Grid.spanning(low, high * share)))
        low *= min(shares, key=lambda share: self.noise(Grid.spanning(low * share, high)))
        return Grid.spanning(low, high)

    @cached_property
    def _outliers(self) -> tuple[Array, Array]:
        """The values that a grid might clip, and how much each counts."""
        values, weights = [], []
        sampled = self.sample, _CLIPPING_WEIGHT / len(self.sample)
        for rows, weight in (sampled, (self.peaks, _PEAK_WEIGHT / self.places)):
            row, channel = np.nonzero((rows > 0.3 * self.high.max()) | (rows < 0.3 * self.low.min()))
            values.append(rows[row, channel])
            weights.append(self.influence[channel] * weight)
        return np.concatenate(values), np.concatenate(weights)


def calibrate(graph: FusedGraph, images: NDArray[np.uint8]) -> dict[Op, Statistics]:
    ops, users, random = graph.ops(), graph.users(), np.random.default_rng(0)
    lows, highs, samples = (defaultdict[Op, list[Array]](list) for _ in range(3))
    for batch in tracked(batches(images), "calibrating"):
        for op, tensor in Run(ops, batch):
            values = tf.reshape(tensor, (len(batch), -1, op.shape[-1]))
            highs[op].append(tf.reduce_max(values, axis=1).numpy())
            lows[op].append(tf.reduce_min(values, axis=1).numpy() if op.clamp[0] < 0 else 0 * highs[op][-1])
            rows = np.asarray(memoryview(values)).reshape(-1, op.shape[-1])
            wanted = max(len(batch), _SAMPLED_VALUES * len(batch) // (len(images) * op.shape[-1]))
            samples[op].append(rows[random.choice(len(rows), min(len(rows), wanted), replace=False)])
    try:
        influences = _influences(graph, images[:_GRADIENT_IMAGES])
    except (LookupError, tf.errors.OpError):
        # An op has no gradient. Then each tensor is taken to be worth as much as any other.
        spreads = {op: np.concatenate(samples[op]).var() + 1e-12 for op in ops}
        influences = {op: np.full(op.shape[-1], 1 / spreads[op] / op.shape[-1], np.float32) for op in ops}
    logits, found = graph.logits(), {}
    for op in ops:
        limits = np.array(
            [SATURATION.get(user.kind, UNBOUNDED) for user in users[op] if op is not logits] or [UNBOUNDED]
        )
        least, most = max(float(limits[:, 0].min()), op.clamp[0]), min(float(limits[:, 1].max()), op.clamp[1])
        low, high, sample = (np.concatenate(parts.pop(op)) for parts in (lows, highs, samples))
        peaks = np.concatenate([np.sort(low, axis=0)[:_KEPT_PEAKS], np.sort(high, axis=0)[-_KEPT_PEAKS:]])
        places = len(images) * op.size // op.shape[-1]
        seen = Statistics(-_reach(-low), _reach(high), sample, peaks, places, influences[op])
        found[op] = seen.mapped(partial(np.clip, min=least, max=most))
    return found


def _reach(peaks: Array) -> Array:
    """How high each channel may go, from its peak in each picture. A long tail among those is taken to go on."""
    ordered = np.sort(peaks.clip(0), axis=0)[::-1]
    return np.asarray(ordered[0] + _TAIL_SHARE * (ordered[0] - ordered[min(_TAIL_PICTURES, len(ordered) - 1)]))


def _influences(graph: FusedGraph, images: NDArray[np.uint8]) -> dict[Op, Array]:
    """From the gradient of a random sum of logits: one backward pass tells it for every tensor at once."""
    ops, logits, random = graph.ops(), graph.logits(), np.random.default_rng(0)
    sums = {op: np.zeros(op.shape[-1], np.float32) for op in ops}
    # The tape keeps every tensor, so the batches are smaller.
    for batch in batches(images, parts=2):
        run = Run(ops, batch)
        with tf.GradientTape() as tape:
            tape.watch(run.values[ops[0]])
            values = dict(run)
        mix = tf.constant(random.standard_normal(values[logits].shape, np.float32))
        for op, gradient in zip(values, tape.gradient(values[logits], list(values.values()), mix), strict=True):
            if gradient is not None:
                sums[op] += tf.reduce_sum(tf.square(tf.reshape(gradient, (-1, op.shape[-1]))), axis=0).numpy()
    # A few pictures do not stir every channel, so none counts for nothing.
    return {op: (total + 1e-3 * total.mean() + 1e-20) / (len(images) * logits.size) for op, total in sums.items()}
