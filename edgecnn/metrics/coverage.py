"""The threshold under which an answer is unsure, and what is kept above it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from edgecnn.metrics.paired import PairedCounts
from edgecnn.metrics.predictions import Predictions

# The share of real pictures that a threshold may cost.
_MOST_UNSURE = 0.02
# On easy data, even the least confident 2% are all but certain.
_HIGHEST_THRESHOLD = 0.9
_USUAL_THRESHOLDS = (0.0, 0.5, 0.7, 0.9, 0.99)


@dataclass(frozen=True)
class Coverage:
    threshold: float
    kept: float
    """The share of the pictures that are not unsure."""
    accuracy: float | None
    """Of those. None if there are none, or without labels."""


def coverage_at(predictions: Predictions, threshold: float) -> Coverage:
    kept, truth = ~replace(predictions, unsure_below=threshold).unsure, predictions.truth
    accuracy = float(predictions.correct(truth)[kept].mean()) if truth is not None and kept.any() else None
    return Coverage(threshold, float(kept.mean()), accuracy)


def coverage_table(predictions: Predictions) -> tuple[Coverage, ...]:
    """At the model's own threshold, and at a few round ones."""
    thresholds = sorted({*_USUAL_THRESHOLDS, predictions.unsure_below})
    return tuple(coverage_at(predictions, threshold) for threshold in thresholds)


def pictures_to_give_up(count: int) -> int:
    """How many of `count` validation pictures may lie at or under a threshold that is to hold on new ones."""
    expected = _MOST_UNSURE * count
    return max(0, math.floor(expected - 0.8 * math.sqrt(expected)))


def choose_threshold(validation: Predictions) -> float:
    """From pictures that the model has not learned. They need no labels."""
    ordered = np.sort(validation.confidence[~validation.blank])
    if not len(ordered):
        return 0.0
    rank, flat = pictures_to_give_up(len(ordered)), min(1 / len(validation.labels), ordered[0])
    # Among few pictures, the lowest is no guide to how low one in 50 goes.
    threshold = ordered[rank - 1] if rank else flat + (ordered[0] - flat) / 8
    return min(_HIGHEST_THRESHOLD, math.floor(threshold * 1000) / 1000)


def costs_too_many(threshold: float, unseen: Predictions) -> bool:
    """Beyond chance, as where a model was trained on the pictures that the threshold was chosen on."""
    lost = int(np.sum(~unseen.blank & (unseen.confidence < threshold)))
    return PairedCounts(len(unseen), lost, 0).lower_bound > _MOST_UNSURE
