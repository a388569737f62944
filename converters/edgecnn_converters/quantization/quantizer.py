"""Quantizes one model, for every format at once. What plans have in common is worked out once."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgecnn_converters.fused.ops import FusedGraph, Grid, Op
from edgecnn_converters.quantization.calibration import SATURATION, Statistics, calibrate
from edgecnn_converters.quantization.equalization import equalize
from edgecnn_converters.quantization.fitting import fit
from edgecnn_converters.quantization.gates import split_noisy_swishes
from edgecnn_converters.quantization.placement import Placement
from edgecnn_converters.quantization.rounding import WeightScheme, relative_error

# x86 CPUs without VNNI sum pairs of uint8 x int8 products in 16 bits, which 8-bit weights overflow.
SEVEN_BITS = WeightScheme(limit=63)
# Per-channel dense weights break NNAPI and older TFLite Micro, and no version stamp warns of it.
ONE_STEP_A_DENSE_LAYER = WeightScheme(dense_per_tensor=True)
_SCHEMES = (SEVEN_BITS, ONE_STEP_A_DENSE_LAYER)
# In ONNX, the scales of each output of so small a net are a twenty-fifth of the file.
_MOST_WEIGHTS_OF_A_TINY_NET = 10_000
_SHARE_LEFT_IN_FLOAT = 0.01
_MARGIN = 1.1


class Quantizer:
    def __init__(self, graph: FusedGraph, images: NDArray[np.uint8] | None = None, for_micro: bool = False) -> None:
        self.graph, self._for_micro = graph, for_micro
        # Shuffled, since the first few stand for all in the early layers.
        self.images = None if images is None else images[np.random.default_rng(0).permutation(len(images))]
        self._int8: dict[frozenset[str], dict[WeightScheme, FusedGraph]] = {}
        self._int8_weights: dict[frozenset[str], FusedGraph] = {}

    def int8(self, scheme: WeightScheme, float_layers: frozenset[str] = frozenset()) -> FusedGraph:
        if not self.graph.layers():
            return self.graph
        if float_layers not in self._int8:
            graph, _ = self._equalized
            placed = Placement(graph, self._grids, float_layers).graph
            is_tiny = self.layer_sizes.total() <= _MOST_WEIGHTS_OF_A_TINY_NET
            schemes = (replace(SEVEN_BITS, evened_up_to=4.0 * is_tiny), ONE_STEP_A_DENSE_LAYER)
            fitted = fit(graph, placed, self.images, schemes, float_layers)
            self._int8[float_layers] = dict(zip(_SCHEMES, fitted, strict=True))
        return self._int8[float_layers][scheme]

    def int8_weights(self, float_layers: frozenset[str] = frozenset()) -> FusedGraph:
        if float_layers not in self._int8_weights:
            (self._int8_weights[float_layers],) = fit(
                self.graph, self.graph, self.images, [WeightScheme()], float_layers
            )
        return self._int8_weights[float_layers]

    @cached_property
    def worst_rounded_layers(self) -> frozenset[str]:
        """Those best left in float where only weights are quantized: most error for fewest bytes."""
        errors: dict[str, float] = defaultdict(float)
        for layer in self.graph.layers():
            errors[layer.name] += relative_error(layer)
        sizes, chosen = self.layer_sizes, set()
        room = _SHARE_LEFT_IN_FLOAT * sizes.total()
        for name in sorted(errors, key=lambda name: errors[name] / sizes[name], reverse=True):
            if sizes[name] <= room:
                chosen.add(name)
                room -= sizes[name]
        return frozenset(chosen)

    @cached_property
    def layer_sizes(self) -> Counter[str]:
        """The number of weights under each layer's name, in order."""
        sizes: Counter[str] = Counter()
        for layer in self.graph.layers():
            sizes[layer.name] += layer.weights.size
        return sizes

    def noise(self, float_layers: frozenset[str] = frozenset()) -> dict[Op, float]:
        """The variance that rounding each tensor adds to a logit, to first order. The weights' own comes on top."""
        if not self.graph.layers():
            return {}
        graph, statistics = self._equalized
        rounded, logits = Placement(graph, self._grids, float_layers).rounded, graph.logits()
        return {op: statistics[op].noise(grid) for op, grid in rounded.items() if op is not logits}

    def layers_around(self, tensor: Op) -> frozenset[str]:
        """Those that have to be float for a tensor of `noise` not to be rounded."""
        users, found = self._equalized[0].users(), set()
        for neighbours, start in ((lambda op: op.inputs, [tensor]), (users.__getitem__, users[tensor])):
            ahead = list(start)
            while ahead:
                op = ahead.pop()
                if op.kernel is None:
                    ahead += neighbours(op)
                else:
                    found.add(op.name)
        return frozenset(found)

    @cached_property
    def _equalized(self) -> tuple[FusedGraph, dict[Op, Statistics]]:
        if self.images is None:
            raise ValueError("int8 needs calibration images.")
        graph = self.graph.copy()
        logits = graph.logits()
        if _feeds_a_softmax(logits, graph) and logits.kernel is not None and logits.clamp[0] < 0:
            # A softmax ignores what all classes have in common, so that need not take up any range.
            bias = np.asarray(logits.bias)
            logits.kernel, logits.bias = (
                logits.weights - logits.weights.mean(axis=-1, keepdims=True),
                bias - bias.mean(),
            )
        statistics = calibrate(graph, self.images)
        equalize(graph, statistics)
        split_noisy_swishes(graph, statistics, self._for_micro)
        return graph, statistics

    @cached_property
    def _grids(self) -> dict[Op, Grid]:
        graph, statistics = self._equalized
        logits = graph.logits()
        scores = statistics[logits].sample
        # Logits far below every picture's highest have no say in the softmax. Finer steps mean fewer ties for first.
        lowest = (
            scores.max(axis=1).min() - math.log(logits.size / 1e-4) if _feeds_a_softmax(logits, graph) else -math.inf
        )
        # Few pictures fall short of the highest logit by more than the margin.
        highest = max(_MARGIN * scores.max(), statistics[logits].high.max())
        grid = Grid.spanning(max(float(lowest), _MARGIN * float(scores.min())), float(highest))
        grids = {op: tensor.grid for op, tensor in statistics.items()}
        for op in graph.ops():
            if op.kind == "sigmoid" and op.size == 1:
                # A lone unit is a switch, which the calibration pictures may all leave on one side.
                grids[op.inputs[0]] = Grid.spanning(*SATURATION[op.kind])
        return grids | {logits: grid}


def _feeds_a_softmax(op: Op, graph: FusedGraph) -> bool:
    return graph.output.kind == "softmax" and graph.output.inputs == [op]
