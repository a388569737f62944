"""What plain rounding to int8 does to a model's outputs, worked out without any converter."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edgecnn_converters.batches import batches
from edgecnn_converters.fused.execution import Run, predict
from edgecnn_converters.fused.ops import KEEPS_VALUES, FusedGraph, Grid
from edgecnn_converters.quantization.calibration import SATURATION
from edgecnn_converters.quantization.fitting import fit
from edgecnn_converters.quantization.placement import Placement
from edgecnn_converters.quantization.rounding import WeightScheme

# The coarser of what the formats do.
_SCHEME = WeightScheme(limit=63, dense_per_tensor=True)


def simulate_int8(fused: FusedGraph, images: NDArray[np.uint8]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The graph's probabilities as it is, and with its weights and activations rounded."""
    ops, exact = fused.ops(), []
    ranges = dict.fromkeys(ops, (0.0, 0.0))
    for batch in batches(images):
        for op, values in Run(ops, batch):
            low, high = ranges[op]
            ranges[op] = min(low, float(tf.reduce_min(values))), max(high, float(tf.reduce_max(values)))
        exact.append(values.numpy())
    placed = Placement(fused, {op: Grid.spanning(*limits) for op, limits in ranges.items()}).graph
    (rounded,) = fit(fused, placed, None, [_SCHEME], ())
    return np.concatenate(exact), predict(rounded, images)


def stored_results(fused: FusedGraph, images: NDArray[np.uint8]) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """The tensors that a file computes and keeps, in order. The last is the graph's output."""
    ops, logits = fused.ops(), fused.logits()
    run, users = Run(ops, images), fused.users()
    for op, values in run:
        if op is logits:
            # Logits are compared as probabilities, since int8 may shift them, and clip those that do not matter.
            run.advance(len(ops))
            yield op.name, run.values[fused.output].numpy()
            return
        # What an activation cannot tell apart is not stored, so its input is no fair comparison.
        if op.kind not in KEEPS_VALUES and not any(user.kind in SATURATION for user in users[op]):
            yield op.name, values.numpy()
