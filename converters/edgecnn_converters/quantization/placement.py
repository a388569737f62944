"""Decides which ops compute in integers, and gives each of their results a grid."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from edgecnn_converters.fused.ops import KEEPS_VALUES, MOVES_DATA, PIXELS, UNIT_INTERVAL, FusedGraph, Grid, Op

_FIXED_GRIDS = {"sigmoid": UNIT_INTERVAL, "tanh": Grid(1 / 128, 128)}


class Placement:
    """A copy of a graph whose tensors stay integer from layer to layer, and turn float only where an op asks for it."""

    def __init__(self, graph: FusedGraph, grids: Mapping[Op, Grid], float_layers: Collection[str] = ()) -> None:
        (image, *ops), self._users, self._grids = graph.ops(), graph.users(), grids
        layers = {layer for layer in graph.layers() if layer.name not in float_layers}
        # What follows the logits, the softmax above all, stays float. It is cheap, and spares a rounding.
        wanted = {graph.logits()}
        for op in reversed(ops):
            if op in layers or (op in wanted and op.kernel is None):
                wanted.update(op.inputs)
        self._integers, self._floats = {image: replace(image)}, dict[Op, Op]()
        computed_in_integers = {image}
        for op in ops:
            follows = op in wanted and op.kernel is None and computed_in_integers.issuperset(op.inputs)
            if op.kind in ("quantize", "dequantize"):
                self._integers[op] = self._integer(op.inputs[0], op.grid)
            elif op in layers or (follows and op.kind not in ("softmax", "tensorflow")):
                self._integers[op] = self._in_integers(op)
            else:
                self._floats[op] = replace(op, inputs=list(map(self._float, op.inputs)))
                continue
            computed_in_integers.add(op)
        self.graph = FusedGraph(self._float(graph.output))

    @property
    def rounded(self) -> dict[Op, Grid]:
        """The tensors of the original graph that get rounded."""
        return {op: placed.grid for op, placed in self._integers.items() if placed.grid and op.kind not in KEEPS_VALUES}

    def _in_integers(self, op: Op) -> Op:
        grid = _FIXED_GRIDS.get(op.kind) or self._grid(op)
        inputs = [self._integer(source, grid if op.kind == "concat" else None) for source in op.inputs]
        if op.kind in (*MOVES_DATA, "average_pool"):
            return replace(op, inputs=inputs, grid=inputs[0].grid)
        if op.kind == "shift" and inputs[0].grid == PIXELS:
            # The usual -127.5 becomes -127, which needs no op in ONNX.
            bias = np.rint(np.asarray(op.bias) + 0.01)
            return replace(op, inputs=inputs, bias=bias, grid=Grid.spanning(float(bias.min()), 255 + float(bias.max())))
        return replace(op, inputs=inputs, grid=_within_kernel_limits(grid, op, inputs))

    def _grid(self, op: Op) -> Grid:
        users = self._users[op]
        if [user.kind for user in users] in (["quantize"], ["concat"]):
            return users[0].grid or self._grid(users[0])
        grid = self._grids[op]
        if any(user.kind == "hard_swish" for user in users) and 3 / 255 < grid.scale < 3:
            # With -3 on the grid, the gate shuts fully.
            three = int(3 / (max(3.0, -grid.range[0]) + grid.range[1]) * 255) or 1
            grid = Grid(3 / three, max(three, round(-grid.range[0] * three / 3)))
        return grid

    def _integer(self, op: Op, grid: Grid | None = None) -> Op:
        if op not in self._integers:
            self._integers[op] = Op("quantize", [self._floats[op]], op.shape, op.name, grid=grid or self._grid(op))
        known = self._integers[op]
        return known if grid in (None, known.grid) else Op("quantize", [known], op.shape, op.name, grid=grid)

    def _float(self, op: Op) -> Op:
        if op not in self._floats:
            self._floats[op] = Op("dequantize", [self._integers[op]], op.shape, op.name)
        return self._floats[op]


def _within_kernel_limits(grid: Grid, op: Op, inputs: list[Op]) -> Grid:
    """XNNPACK refuses an op whose result has steps 256 times finer than what it sums, as a dead tensor's would be."""
    scales = [source.grid.scale for source in inputs if source.grid]
    summed = math.prod(scales) if op.kind == "mul" else max(scales)
    if op.kernel is not None:
        summed *= float(np.abs(op.kernel).max()) / 63
    return grid if grid.scale > summed / 100 else Grid(summed / 100, grid.zero_point)
