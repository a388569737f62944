"""Accuracy and calibration of predictions on labelled pictures."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from edgecnn.metrics.predictions import Predictions

_CONFIDENCE_BINS = 15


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
    predictions: Predictions = field(repr=False, compare=False)


def score(predictions: Predictions) -> Score:
    truth, probabilities = predictions.truth, predictions.probabilities
    assert truth is not None
    right, confidence = predictions.answers == truth, probabilities.max(axis=1)
    bins = (confidence * _CONFIDENCE_BINS).astype(int).clip(0, _CONFIDENCE_BINS - 1)
    error = np.abs(np.bincount(bins, right - confidence)).sum() / len(right)
    counts, hits = np.bincount(truth), np.bincount(truth, right)
    classes = (
        ClassScore(predictions.labels[i], int(counts[i]), float(hits[i] / counts[i])) for i in np.flatnonzero(counts)
    )
    return Score(len(right), float(right.mean()), float(error), tuple(classes), predictions)


def figures_of(result: Any) -> Any:
    """A result as JSON holds it: everything but the images and probabilities."""
    if isinstance(result, tuple):
        return [figures_of(item) for item in result]
    if hasattr(result, "__dataclass_fields__"):
        return {f.name: figures_of(getattr(result, f.name)) for f in fields(result) if f.name != "predictions"}
    return str(result) if hasattr(result, "__fspath__") else result
