"""Bounds on a drop in accuracy, for two models that answered the same images."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.errors import UsageError
from edgecnn.metrics.predictions import Predictions

DEFAULT_BUDGET = "0.5%"
_ALPHA = 0.05
# A pass gets only part of that: an estimate can pass a file too, and few changed answers strain the approximation.
_Z = NormalDist().inv_cdf(0.97)


@dataclass(frozen=True)
class PairedCounts:
    images: float
    lost: float
    """Images that only the original got right."""
    gained: float
    """Images that only the export got right."""

    @classmethod
    def of(cls, original: Predictions, export: Predictions) -> Self:
        was_right, is_right = _right_answers(original, export)
        return cls(len(original), int(np.sum(was_right & ~is_right)), int(np.sum(is_right & ~was_right)))

    @property
    def drop(self) -> float:
        return (self.lost - self.gained) / self.images

    @cached_property
    def upper_bound(self) -> float:
        """One-sided, from Tango's score test (1998), which holds with very few changed answers."""
        return self._most_drop(_Z)

    @cached_property
    def lower_bound(self) -> float:
        return self.least_drop(1)

    def least_drop(self, among: int) -> float:
        """The lower bound that holds for this many counts at once, by Bonferroni's correction."""
        return -PairedCounts(self.images, self.gained, self.lost)._most_drop(NormalDist().inv_cdf(1 - _ALPHA / among))

    @property
    def budget_for_equals(self) -> float:
        """The budget that an equally accurate model, with as many changed answers, proves 9 times in 10."""
        changed = self.lost + self.gained
        unlucky = min(changed, NormalDist().inv_cdf(0.9) * math.sqrt(changed))
        return PairedCounts(self.images, (changed + unlucky) / 2, (changed - unlucky) / 2).upper_bound

    def scaled_to(self, images: float) -> "PairedCounts":
        """The same rates in another number of images."""
        return PairedCounts(images, self.lost * images / self.images, self.gained * images / self.images)

    def images_to_settle(self, budget: float) -> int:
        """About how many images would give a pass or a fail if the rates held. Never fewer than a pass takes."""
        images = max(self.images, _Z**2 * (1 - budget) / budget)
        while images < 1e7 and not self.scaled_to(images)._settles(budget):
            images *= 1.05
        unit = 10 ** max(0, int(math.log10(images)) - 1)
        return int(math.ceil(images / unit) * unit)

    def _settles(self, budget: float) -> bool:
        swapped = PairedCounts(self.images, self.gained, self.lost)
        return self._rules_out(budget, _Z - 1e-9) or swapped._rules_out(-budget, NormalDist().inv_cdf(1 - _ALPHA))

    def _most_drop(self, z: float) -> float:
        low, high = self.drop, 1.0
        for _ in range(40):
            middle = (low + high) / 2
            low, high = (low, middle) if self._rules_out(middle, z) else (middle, high)
        return high

    def _rules_out(self, drop: float, z: float) -> bool:
        n, lost, gained = self.images, self.lost, self.gained
        # The likeliest rate of gains, given this drop, is the root of a quadratic.
        linear = (2 * n - lost + gained) * drop - lost - gained
        gain_rate = (math.sqrt(max(0.0, linear**2 + 8 * n * gained * drop * (1 - drop))) - linear) / (4 * n)
        variance = n * (2 * gain_rate + drop * (1 - drop))
        return n * drop - (lost - gained) > z * math.sqrt(max(0.0, variance))


def class_counts(original: Predictions, export: Predictions) -> dict[str, PairedCounts]:
    """For each class that has pictures. Without labels, a picture's class is the original's answer."""
    classes = original.answers if original.truth is None else original.truth
    was_right, is_right = _right_answers(original, export)
    images, lost, gained = (
        np.bincount(classes, which) for which in (None, was_right & ~is_right, is_right & ~was_right)
    )
    return {original.labels[i]: PairedCounts(images[i], lost[i], gained[i]) for i in np.flatnonzero(images)}


def _right_answers(original: Predictions, export: Predictions) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Without labels, every changed answer has to count as lost."""
    truth = original.answers if original.truth is None else original.truth
    return original.correct(truth), export.correct(truth)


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
