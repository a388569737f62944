"""The range of each activation on real images, which int8 then has 256 steps for."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Calibration = Literal["minmax", "mse"]
Range = tuple[float, float]
Activations = Mapping[str, NDArray[Any]]

_VALUES_PER_BATCH = 4_096


class Ranges:
    def __init__(self, batches: Iterable[Activations]) -> None:
        self._extremes: dict[str, Range] = {}
        self._samples: dict[str, list[NDArray[Any]]] = defaultdict(list)
        self._least_tops: dict[str, float] = defaultdict(lambda: math.inf)
        for number, activations in enumerate(batches):
            for name, values in activations.items():
                low, high = self._extremes.get(name, (0.0, 0.0))
                self._extremes[name] = float(values.min(initial=low)), float(values.max(initial=high))
                self._least_tops[name] = min(self._least_tops[name], values.reshape(len(values), -1).max(axis=1).min())
                # An odd stride, since channel counts are even and every channel should be met.
                stride = values.size // _VALUES_PER_BATCH | 1
                self._samples[name].append(values.ravel()[number % stride :: stride].copy())

    def __contains__(self, name: str) -> bool:
        return name in self._extremes

    def of(self, name: str, calibration: Calibration) -> Range:
        """A range that includes zero and is not empty."""
        low, high = self._extremes[name]
        high = max(high, low + 1e-6)
        if calibration == "minmax":
            return low, high
        # Clipping a few outliers buys finer steps for all other values.
        values = np.concatenate(self._samples[name])
        values = values[:: values.size // 65_536 | 1]
        candidates = [(low * share, high * share) for share in 0.85 ** np.arange(14)]
        return min(candidates, key=lambda limits: _squared_error(values, *limits))

    def of_logits(self, name: str, classes: int) -> Range:
        """Logits far below every image's highest have no say in the softmax. Finer steps mean fewer ties for first."""
        low, high = self.of(name, "minmax")
        return min(0.0, max(low, float(self._least_tops[name]) - math.log(classes / 1e-4))), high


def _squared_error(values: NDArray[Any], low: float, high: float) -> float:
    step = (high - low) / 255
    return float(np.square(np.rint(values.clip(low, high) / step) * step - values).sum())
