"""Two models' predictions on the same pictures, and the figures that the checks decide by."""

from dataclasses import dataclass
from functools import cached_property

from edgecnn.metrics.distance import distance, explained_distance
from edgecnn.metrics.paired import PairedCounts
from edgecnn.metrics.predictions import Predictions
from edgecnn_runtime.precision import FLOAT, Precision


@dataclass(frozen=True, eq=False)
class Comparison:
    original: Predictions
    export: Predictions
    budget: float
    precision: Precision = FLOAT
    noise_floor: float = 0.0
    """The distance that rounding to int8 alone gives the original."""
    synthetic: bool = False

    @property
    def labelled(self) -> bool:
        return self.original.truth is not None

    @cached_property
    def counts(self) -> PairedCounts:
        return PairedCounts.of(self.original.answers, self.export.answers, self.original.truth)

    @cached_property
    def distance(self) -> float:
        return distance(self.original.probabilities, self.export.probabilities)

    @property
    def explained_distance(self) -> float:
        return explained_distance(self.noise_floor, self.precision)

    @property
    def budget_text(self) -> str:
        return f"the budget of {self.budget * 100:g}%"
