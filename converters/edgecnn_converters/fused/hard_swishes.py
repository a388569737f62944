"""Writes an int8 hard-swish as a sum and a product, since neither onnxruntime nor XNNPACK has a kernel for the one op.

x relu6(x + 3) / 6 is y clip(y + 3 / r, 0, r), for y = x / r and r the root of 6. So it takes no third op to divide.
"""

import math
from dataclasses import replace

import numpy as np

from edgecnn_converters.fused.ops import RELU, FusedGraph, Grid, Op

_ROOT_OF_SIX = math.sqrt(6)
# Of the input. XNNPACK refuses a sum whose steps are far finer or coarser than its terms'.
_FINEST_STEP, _COARSEST_STEP = 1e-3, 3.0


def spell_out_hard_swishes(graph: FusedGraph) -> None:
    users = graph.users()
    for op in (op for op in graph.ops() if op.kind == "hard_swish" and op.grid):
        (layer,) = op.inputs
        if layer.steps is None or users[layer] != [op] or layer.clamp[1] < math.inf:
            continue
        if layer.grid and _FINEST_STEP < layer.grid.scale < _COARSEST_STEP:
            layer.steps, layer.bias = layer.steps / _ROOT_OF_SIX, np.asarray(layer.bias) / _ROOT_OF_SIX
            layer.grid = replace(layer.grid, scale=layer.grid.scale / _ROOT_OF_SIX)
            offset, clipping = np.full(1, 3 / _ROOT_OF_SIX, np.float32), Grid.spanning(0, _ROOT_OF_SIX)
            gate = Op("shift", [layer], op.shape, op.name, bias=offset, clamp=RELU, grid=clipping)
            op.kind, op.inputs = "mul", [layer, gate]
