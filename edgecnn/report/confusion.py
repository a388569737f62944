"""Which classes a model takes for which."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.metrics.predictions import Predictions

_LISTED = 10
# More classes than the first do not fit a phone's screen, so the matrix then shows the second number of them.
_WHOLE_MATRIX, _PART_OF_MATRIX = 20, 12


@dataclass(frozen=True, eq=False)
class Confusion:
    """Classes are given by their numbers."""

    counts: NDArray[np.int32]
    """Labels by answers. A blank picture has no answer, so it is not here."""
    images: NDArray[np.intp]
    """Of each label, blank or not."""

    @classmethod
    def of(cls, predictions: Predictions, truth: NDArray[np.int64]) -> Self:
        classes, answered = len(predictions.labels), ~predictions.blank
        counts = np.zeros((classes, classes), np.int32)
        np.add.at(counts, (truth[answered], predictions.answers[answered]), 1)
        return cls(counts, np.bincount(truth, minlength=classes))

    @property
    def mistakes(self) -> int:
        return int(self.images.sum() - self.counts.trace())

    @property
    def blanks(self) -> int:
        return int(self.images.sum() - self.counts.sum())

    @property
    def weakest(self) -> list[int]:
        """Of the classes that have a mistake, the least accurate first, and then the largest."""
        right = self.counts.diagonal()
        missed = np.flatnonzero(right < self.images)
        return list(missed[np.lexsort((-self.images[missed], right[missed] / self.images[missed]))[:_LISTED]])

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """The commonest mistakes, each as a label and an answer."""
        pairs = [(label, answer) for label, answer in np.argwhere(self.counts).tolist() if label != answer]
        return sorted(pairs, key=lambda pair: (-self.counts[pair], self.images[pair[0]]))[:_LISTED]

    @property
    def in_matrix(self) -> list[int]:
        """All classes or, where they are too many, those of the commonest mistakes."""
        if len(self.images) <= _WHOLE_MATRIX:
            return list(range(len(self.images)))
        return list(dict.fromkeys(number for pair in self.pairs for number in pair))[:_PART_OF_MATRIX]
