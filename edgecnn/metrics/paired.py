"""Bounds on a drop in accuracy, for two models that answered the same images."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.errors import UsageError

DEFAULT_BUDGET = "0.5%"
_Z = NormalDist().inv_cdf(0.95)


@dataclass(frozen=True)
class PairedCounts:
    images: float
    lost: float
    """Images that only the original got right."""
    gained: float
    """Images that only the export got right."""

    @classmethod
    def of(cls, original: NDArray[np.intp], export: NDArray[np.intp], labels: NDArray[np.int64] | None) -> Self:
        """From each side's answers. Without labels, every changed answer has to count as lost."""
        truth = original if labels is None else labels
        was_right, is_right = original == truth, export == truth
        return cls(len(truth), int(np.sum(was_right & ~is_right)), int(np.sum(is_right & ~was_right)))

    @property
    def drop(self) -> float:
        return (self.lost - self.gained) / self.images

    @property
    def upper_bound(self) -> float:
        """One-sided and 95%, from Tango's score test (1998), which holds with very few changed answers."""
        low, high = self.drop, 1.0
        for _ in range(40):
            middle = (low + high) / 2
            low, high = (low, middle) if self._rules_out(middle) else (middle, high)
        return high

    @property
    def lower_bound(self) -> float:
        return -PairedCounts(self.images, self.gained, self.lost).upper_bound

    def scaled_to(self, images: float) -> "PairedCounts":
        """The same rates in another number of images."""
        return PairedCounts(images, self.lost * images / self.images, self.gained * images / self.images)

    def images_to_settle(self, budget: float) -> int:
        """About how many images would give a pass or a fail if the rates held. Never fewer than a pass takes."""
        images = max(self.images, _Z**2 * (1 - budget) / budget)
        while images < 1e7 and (counts := self.scaled_to(images)).lower_bound <= budget < counts.upper_bound - 1e-9:
            images *= 1.05
        unit = 10 ** max(0, int(math.log10(images)) - 1)
        return int(math.ceil(images / unit) * unit)

    def _rules_out(self, drop: float) -> bool:
        n, lost, gained = self.images, self.lost, self.gained
        # The likeliest rate of gains, given this drop, is the root of a quadratic.
        linear = (2 * n - lost + gained) * drop - lost - gained
        gain_rate = (math.sqrt(max(0.0, linear**2 + 8 * n * gained * drop * (1 - drop))) - linear) / (4 * n)
        variance = n * (2 * gain_rate + drop * (1 - drop))
        return n * drop - (lost - gained) > _Z * math.sqrt(max(0.0, variance))


def parse_budget(text: str) -> float:
    """'0.5%' as a fraction. The unit is required, since a bare 0.5 could mean half a point or fifty."""
    number, percent, rest = str(text).partition("%")
    try:
        points = float(number)
    except ValueError:
        points = math.nan
    if not percent or rest.strip() or not 0 < points < 100:
        raise UsageError(f"--max-drop must be a percentage above 0 and below 100, such as 0.5%, not '{text}'.")
    return points / 100
