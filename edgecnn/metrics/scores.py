"""Accuracy and calibration of predictions on labelled pictures."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.split_policy import Splits
from edgecnn.metrics.coverage import Coverage, coverage_table
from edgecnn.metrics.predictions import Predictions

_CONFIDENCE_BINS = 15
# Shares of the way from guessing to perfect. Halfway is 75% with two classes, 60% with five and 55% with ten.
_NEAR_CHANCE, _POOR = 0.15, 0.5
# A model is also poor if it never recognises this share of the classes, each with enough images to tell.
_POOR_SHARE_MISSED, _LEAST_MISSED_IMAGES = 0.1, 5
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
    """The share of answers that each threshold keeps, and their accuracy."""
    predictions: Predictions = field(repr=False, compare=False)
    model: str | None = None
    data: str | None = None
    near_duplicates: NearDuplicates | None = None
    poor: str | None = None
    """Why the model is poor, if it is."""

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
        poor=why_poor(predictions),
    )


def is_near_chance(answers: NDArray[np.intp], truth: NDArray[np.int64], classes: int, doubt: float = 0.0) -> bool:
    accuracies, _, chance = _by_class(answers == truth, truth, classes)
    return bool(accuracies.mean() + doubt < chance + _NEAR_CHANCE * (1 - chance))


def why_poor(predictions: Predictions) -> str | None:
    """A sentence or two if the model is too inaccurate to rely on. None if it is not, or if there are no labels."""
    if (truth := predictions.truth) is None:
        return None
    accuracies, images, chance = _by_class(predictions.correct(truth), truth, len(predictions.labels))
    missed = accuracies == 0
    misses_classes = np.mean(missed & (images >= _LEAST_MISSED_IMAGES)) >= _POOR_SHARE_MISSED
    if accuracies.mean() >= chance + _POOR * (1 - chance) and not misses_classes:
        return None
    overall, average = f"{predictions.accuracy:.0%}", f"{accuracies.mean():.0%}"
    uneven = f", and {average} averaged over the classes" * (average != overall)
    never = f" It gets no image right in {missed.sum():,} of the {len(missed):,} classes." * bool(missed.any())
    return f"The model itself is poor: its accuracy is {overall}{uneven}.{never}"


def _by_class(
    right: NDArray[np.bool_], truth: NDArray[np.int64], classes: int
) -> tuple[NDArray[np.float64], NDArray[np.intp], float]:
    """The accuracy and size of each class that has images, and the mean accuracy that any guessing gets."""
    images, hits = np.bincount(truth), np.bincount(truth, right)
    present = np.flatnonzero(images)
    return hits[present] / images[present], images[present], 1 / (len(present) if len(present) > 1 else classes)


def figures_of(result: Any) -> Any:
    """A result as JSON holds it: everything but the images, the probabilities and the cards."""
    if isinstance(result, tuple):
        return [figures_of(item) for item in result]
    if hasattr(result, "__dataclass_fields__"):
        return {f.name: figures_of(getattr(result, f.name)) for f in fields(result) if f.compare}
    return str(result) if hasattr(result, "__fspath__") else result
