"""Which classes a model takes for which."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edgecnn.metrics.predictions import Predictions
from edgecnn.report.pictures import data_url

_MOST_CLASSES_IN_A_TABLE = 20
_LISTED = 10
_RIGHT, _WRONG = (24, 121, 78), (198, 42, 47)


@dataclass(frozen=True)
class WeakClass:
    label: str
    images: int
    accuracy: float
    taken_for: str | None
    """Its commonest wrong answer. None if its only misses are blank pictures."""
    times: int


@dataclass(frozen=True, eq=False)
class Confusion:
    labels: tuple[str, ...]
    counts: NDArray[np.int32]
    """Labels by answers. A blank picture has no answer, so it is not here."""
    images: NDArray[np.intp]
    """Of each label, blank or not."""

    @classmethod
    def of(cls, predictions: Predictions, truth: NDArray[np.int64]) -> Self:
        classes, answered = len(predictions.labels), ~predictions.blank
        counts = np.zeros((classes, classes), np.int32)
        np.add.at(counts, (truth[answered], predictions.answers[answered]), 1)
        return cls(predictions.labels, counts, np.bincount(truth, minlength=classes))

    @property
    def fits_a_table(self) -> bool:
        return len(self.labels) <= _MOST_CLASSES_IN_A_TABLE

    @property
    def blanks(self) -> int:
        return int(self.images.sum() - self.counts.sum())

    @property
    def weakest(self) -> list[WeakClass]:
        """Of the classes that have a miss."""
        right = self.counts.diagonal()
        missed = np.flatnonzero(right < self.images)
        order = np.argsort(right[missed] / self.images[missed], kind="stable")
        return [self._weak_class(number) for number in missed[order[:_LISTED]]]

    @property
    def picture(self) -> str:
        """A pixel a cell."""
        rows, columns = self.counts.nonzero()
        # The root, so that a few mistakes show beside a full diagonal.
        strength = np.sqrt(self.counts[rows, columns] / self.images[rows])
        pixels = np.zeros((*self.counts.shape, 4), np.uint8)
        pixels[rows, columns] = np.column_stack([np.where((rows == columns)[:, None], _RIGHT, _WRONG), 255 * strength])
        return data_url(Image.fromarray(pixels), "PNG")

    def _weak_class(self, number: int) -> WeakClass:
        row, images = self.counts[number], int(self.images[number])
        wrong = np.where(np.arange(len(row)) == number, 0, row)
        taken_for = self.labels[wrong.argmax()] if wrong.any() else None
        return WeakClass(self.labels[number], images, row[number] / images, taken_for, int(wrong.max()))
