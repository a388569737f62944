"""Two models' predictions on the same pictures, and the figures that the checks decide by."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgecnn.metrics.distance import distance, explained_distance
from edgecnn.metrics.expected_drop import LEAST_PICTURES, ExpectedDrop
from edgecnn.metrics.paired import DEFAULT_BUDGET, PairedCounts, class_counts, parse_budget
from edgecnn.metrics.predictions import Predictions
from edgecnn_runtime.precision import FLOAT, Precision

# A fault that strikes one picture in 200 shows among this many 97 times in 100.
COMPARED_PICTURES = 700


@dataclass(frozen=True, eq=False)
class Comparison:
    original: Predictions
    export: Predictions
    budget: float
    precision: Precision = FLOAT
    noise_floor: float = 0.0
    """The distance that rounding to int8 alone gives the original."""
    synthetic: bool = False
    multi_label: bool = False
    others: tuple[Predictions, Predictions] | None = None
    """The original's and the export's, on pictures that are no test pictures."""
    strangers: tuple[Predictions, Predictions] | None = None
    """The same, on made-up pictures that are none of the classes."""
    retrained: bool = False
    """Whether the export is a new model, which is judged by its accuracy alone."""

    @property
    def labelled(self) -> bool:
        return self.original.truth is not None

    @cached_property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.all_outputs[1]).all())

    @cached_property
    def all_outputs(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The original's and the export's, on the test pictures and the others."""
        pairs = [(self.original, self.export), *filter(None, [self.others])]
        original, export = (np.concatenate([part.probabilities for part in side]) for side in zip(*pairs, strict=True))
        return original, export

    @cached_property
    def counts(self) -> PairedCounts:
        return PairedCounts.of(self.original, self.export)

    @cached_property
    def class_counts(self) -> dict[str, PairedCounts]:
        return class_counts(self.original, self.export)

    @cached_property
    def expected_drop(self) -> ExpectedDrop | None:
        """None where the pictures are too few, or not real."""
        if self.synthetic or len(self.original) < LEAST_PICTURES or not self.is_finite:
            return None
        (original, export), count = self.all_outputs, len(self.original)
        others = (original[count:], export[count:]) if len(original) > count else None
        return ExpectedDrop.of(original[:count], export[:count], self.original.truth, others)

    @cached_property
    def each_output(self) -> dict[str, "Comparison"]:
        """For a multi-label model: each output as a classifier of its own, which says yes above 0.5."""

        def alone(predictions: Predictions, number: int) -> Predictions:
            yes, pictures = predictions.probabilities[:, number], replace(predictions.pictures, labels=None)
            return replace(
                predictions, labels=("no", "yes"), pictures=pictures, probabilities=np.stack([1 - yes, yes], 1)
            )

        return {
            label: replace(
                self,
                original=alone(self.original, number),
                export=alone(self.export, number),
                multi_label=False,
                others=self.others and (alone(self.others[0], number), alone(self.others[1], number)),
            )
            for number, label in enumerate(self.original.labels if self.multi_label else ())
        }

    @cached_property
    def distance(self) -> float:
        return distance(self.original.probabilities, self.export.probabilities)

    @property
    def explained_distance(self) -> float:
        return explained_distance(self.noise_floor, self.precision)

    @property
    def bearable_change(self) -> float:
        """The drop grows with the square of the errors, so a larger budget bears its root."""
        return self.precision.bearable_change * math.sqrt(max(1.0, self.budget / parse_budget(DEFAULT_BUDGET)))

    @property
    def budget_text(self) -> str:
        return f"the budget of {self.budget * 100:g}%"
