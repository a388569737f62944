"""One pass from input to output, which fits each layer to what the quantized layers before it really give.

A layer is refitted by ridge regression, from the quantized net's inputs to the float net's outputs. Then its weights
are rounded, once for each format's scheme, and its bias takes up the mean error.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from edgecnn_converters.batches import batches
from edgecnn_converters.fused.execution import Run
from edgecnn_converters.fused.ops import FusedGraph, Op
from edgecnn_converters.progress import tracked
from edgecnn_converters.quantization.gptq import Array, damped
from edgecnn_converters.quantization.patches import mean_patch, sample_patches
from edgecnn_converters.quantization.rounding import (
    WeightScheme,
    as_kernel,
    as_matrices,
    round_for_inputs,
    round_to_nearest,
)

# Of one tensor, for all pictures that are under way. Early layers, which are large, make do with few pictures.
_MOST_BYTES = 60_000_000
# Beyond this many inputs to a unit, the matrix algebra takes longer than the rest of an export.
_MOST_INPUTS = 4_700
_LEAST_ROWS, _ROWS_PER_INPUT = 2_048, 8
# A wide depthwise layer has few inputs to a unit, and needs fewer rows than would fit in memory.
_MOST_GROUPED_VALUES = 16_000_000
_RIDGE, _RIDGE_PER_UNKNOWN = 0.01, 16.0


class _Stream:
    """The pictures on their way through one graph."""

    def __init__(self, graph: FusedGraph, images: NDArray[np.uint8]) -> None:
        self._ops, self._runs, self._waiting = graph.ops(), list[Run](), batches(images)

    def inputs_of(self, layer: Op, pictures: int) -> list[Array]:
        while self._waiting and (not self._runs or (len(self._runs) + 1) * len(self._waiting[0]) <= pictures):
            self._runs.append(Run(self._ops, self._waiting.pop(0)))
        for run in self._runs:
            run.advance(self._ops.index(layer))
        return [np.asarray(memoryview(run.values[layer.inputs[0]])) for run in self._runs]


def fit(
    exact: FusedGraph,
    placed: FusedGraph,
    images: NDArray[np.uint8] | None,
    schemes: Sequence[WeightScheme],
    float_layers: Collection[str],
) -> list[FusedGraph]:
    """For each scheme, `placed` with integer weights. Without images, each is rounded to the nearest step."""
    rounds_activations, placed = placed is not exact, placed.copy()
    results, tied, ops = [placed.copy() for _ in schemes], placed.tied_layers(), exact.ops()
    layers = list(zip(exact.layers(), placed.layers(), *(result.layers() for result in results), strict=True))
    streams = [] if images is None else [_Stream(graph, images) for graph in (placed, exact)[: 1 + rounds_activations]]
    for original, layer, *written in tracked(layers, "rounding the layers") if streams else layers:
        if layer.name in float_layers:
            continue
        mean, covariance = np.zeros_like(as_matrices(layer)[..., :1].mT), None
        # A swish's gate has its input clipped on purpose, which a fit would try to make up for.
        is_gate = layer.is_depthwise and layer.window.size == (1, 1)
        if streams and layer not in tied and not is_gate:
            pictures = _MOST_BYTES // (4 * max(op.size for op in ops[ops.index(original) - 1 :]))
            seen = [stream.inputs_of(op, pictures) for stream, op in zip(streams, (layer, original), strict=False)]
            mean, covariance = _refit(layer, seen)
        if covariance is None:
            roundings = [round_to_nearest(layer, scheme) for scheme in schemes]
        else:
            roundings = round_for_inputs(layer, schemes, covariance)
        for target, (integers, steps) in zip(written, roundings, strict=True):
            target.kernel, target.steps = integers.astype(np.int8), steps
            target.bias = layer.bias + (mean @ (as_matrices(layer) - as_matrices(target))).ravel()
    return results


def _refit(layer: Op, seen: list[list[Array]]) -> tuple[Array, Array | None]:
    """Returns the mean and covariance of the layer's inputs. `seen` has those, and then perhaps the float net's."""
    weights, sizes = as_matrices(layer), list(map(len, seen[0]))
    means = [np.average([mean_patch(layer, values) for values in parts], 0, sizes).astype(np.float32) for parts in seen]
    wanted_mean, inputs, covariance = means[-1] @ weights, weights.shape[1], None
    if inputs <= _MOST_INPUTS:
        count = max(_LEAST_ROWS, _ROWS_PER_INPUT * min(inputs, 1_024))
        if layer.groups > 1:
            count = min(count, max(_ROWS_PER_INPUT * inputs, _MOST_GROUPED_VALUES // (inputs * layer.groups)))
        rows, *exact_rows = (_centred_rows(layer, parts, mean, count) for parts, mean in zip(seen, means, strict=True))
        covariance = rows.mT @ rows / rows.shape[1]
        # With fewer rows than unknowns there is nothing to learn.
        if exact_rows and rows.shape[1] > inputs:
            missed = rows.mT @ (exact_rows[0] @ weights - rows @ weights) / rows.shape[1]
            ridge = _RIDGE + _RIDGE_PER_UNKNOWN * inputs / rows.shape[1]
            weights = weights + np.linalg.solve(damped(covariance, ridge), missed).astype(np.float32)
    layer.kernel, layer.bias = as_kernel(weights, layer), layer.bias + (wanted_mean - means[0] @ weights).ravel()
    return means[0], covariance


def _centred_rows(layer: Op, batches: list[Array], mean: Array, count: int) -> Array:
    each = math.ceil(count / len(batches))
    rows = np.concatenate([sample_patches(layer, values, each, seed) for seed, values in enumerate(batches)], axis=1)
    rows -= mean
    return rows
