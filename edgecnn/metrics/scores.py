"""Accuracy and calibration of predictions on labelled pictures."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.split_policy import Splits
from edgecnn.metrics.coverage import Coverage, coverage_table
from edgecnn.metrics.predictions import Predictions

_CONFIDENCE_BINS = 15
MAYBE_SEEN = (
    "The model may have been trained on these pictures, or on near-duplicates of them. "
    "Expect less on new ones, or give --data with a test split from other scenes."
)


@dataclass(frozen=True)
class NearDuplicates:
    """The test pictures that are much like a training picture."""

    images: int
    other_images: int
    other_accuracy: float | None
    """None if there are no others."""

    @classmethod
    def of(cls, predictions: Predictions, splits: Splits | None) -> Self | None:
        truth, pictures = predictions.truth, predictions.pictures
        if splits is None or truth is None or not (alike := splits.are_near_duplicates(pictures)).any():
            return None
        others = predictions.correct(truth)[~alike]
        return cls(int(alike.sum()), len(others), float(others.mean()) if len(others) else None)

    def __str__(self) -> str:
        if self.other_accuracy is None:
            return (
                "Every test image has near-duplicates among the training images, so the accuracy on new pictures is "
                "unknown. Add pictures from other scenes or days."
            )
        return (
            f"{self.images:,} of the test images have near-duplicates among the training images. "
            f"On the other {self.other_images:,}, the accuracy is {self.other_accuracy:.2%}."
        )


@dataclass(frozen=True)
class ClassScore:
    label: str
    images: int
    accuracy: float


@dataclass(frozen=True)
class Score:
    images: int
    accuracy: float
    calibration_error: float
    """How far confidence lies from accuracy: the expected calibration error, in 15 bins."""
    classes: tuple[ClassScore, ...]
    held_out: bool
    """False where the model may have been trained on these pictures."""
    unsure_below: float
    coverage: tuple[Coverage, ...]
    """What is kept as that threshold moves."""
    predictions: Predictions = field(repr=False, compare=False)
    model: str | None = None
    data: str | None = None
    near_duplicates: NearDuplicates | None = None

    @property
    def caveat(self) -> str | None:
        return str(self.near_duplicates) if self.near_duplicates else None if self.held_out else MAYBE_SEEN


def score(predictions: Predictions, held_out: bool = True) -> Score:
    truth, probabilities = predictions.truth, predictions.probabilities
    assert truth is not None
    right, confidence = predictions.correct(truth), probabilities.max(axis=1)
    bins = (confidence * _CONFIDENCE_BINS).astype(int).clip(0, _CONFIDENCE_BINS - 1)
    error = np.abs(np.bincount(bins, right - confidence)).sum() / len(right)
    counts, hits = np.bincount(truth), np.bincount(truth, right)
    classes = (
        ClassScore(predictions.labels[i], int(counts[i]), float(hits[i] / counts[i])) for i in np.flatnonzero(counts)
    )
    return Score(
        len(right),
        float(right.mean()),
        float(error),
        tuple(classes),
        held_out,
        predictions.unsure_below,
        coverage_table(predictions),
        predictions,
    )


def is_near_chance(answers: NDArray[np.intp], truth: NDArray[np.int64], classes: int, doubt: float = 0.0) -> bool:
    """By the mean accuracy of the classes, which always giving the commonest answer does not raise."""
    counts, hits = np.bincount(truth), np.bincount(truth, answers == truth)
    present = np.flatnonzero(counts)
    chance = 1 / (len(present) if len(present) > 1 else classes)
    return bool(np.mean(hits[present] / counts[present]) + doubt < chance + 0.15 * (1 - chance))


def figures_of(result: Any) -> Any:
    """A result as JSON holds it: everything but the images, the probabilities and the cards."""
    if isinstance(result, tuple):
        return [figures_of(item) for item in result]
    if hasattr(result, "__dataclass_fields__"):
        return {f.name: figures_of(getattr(result, f.name)) for f in fields(result) if f.compare}
    return str(result) if hasattr(result, "__fspath__") else result
