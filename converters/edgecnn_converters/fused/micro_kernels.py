"""Swaps int8 ops that CMSIS-NN and ESP-NN leave to the slow reference kernels for ones that they speed up."""

import numpy as np

from edgecnn_converters.fused.ops import FusedGraph, Op, Window

# A weight of one in as many steps, so that the bias is that much finer than the input.
_STEPS_OF_ONE = 64
_LEAST_CHANNELS = 8
# Up to this, a MobileNet's logits were no noisier.
_MOST_COARSENING = 2


def shifts_as_convolutions(graph: FusedGraph) -> None:
    """An ADD that broadcasts has no fast kernel, and a 1x1 depthwise convolution has."""
    for op in graph.ops():
        if op.kind == "shift" and op.grid and len(op.shape) == 3 and op.shape[2] >= _LEAST_CHANNELS:
            ones = np.ones(op.shape[2], np.float32)
            op.kind, op.kernel = "conv", np.full((1, 1, 1, len(ones)), _STEPS_OF_ONE, np.int8)
            op.steps, op.bias = np.full_like(ones, 1 / _STEPS_OF_ONE), ones * np.asarray(op.bias)


def means_as_pools(graph: FusedGraph) -> None:
    """MEAN has no fast kernel, and AVERAGE_POOL_2D has. But that keeps its input's steps, which are coarser."""
    users = graph.users()
    for op in graph.ops():
        if op.kind == "mean" and op.grid and all(user.kernel is not None for user in users[op]):
            (source,) = op.inputs
            if source.grid and source.grid.scale <= _MOST_COARSENING * op.grid.scale:
                window = Window((source.shape[0], source.shape[1]))
                pool = Op("average_pool", [source], (1, 1, op.size), op.name, window=window, grid=source.grid)
                op.become(pool if len(op.shape) == 3 else pool.reshaped(op.shape))
