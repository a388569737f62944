"""Races a model's possible input conventions on ever more labelled pictures, each at its own best label order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.data import Split
from edgecnn.metrics.scores import is_near_chance
from edgecnn.models.label_order import LabelOrder, Order, log_likelihoods
from edgecnn.models.model import Model
from edgecnn_converters.conventions import InputConvention

_FIRST_ROUND = 16
_MOST_PICTURES = 4_000
# 600 pictures of 224x224.
_MOST_PIXELS = 30_000_000
# Enough to believe that two conventions answer alike, or a label order that the pictures only support.
_ENOUGH_PICTURES = 250
_SHARPNESSES = 2.0 ** np.arange(-4, 5)


@dataclass(frozen=True, eq=False)
class Trial:
    """How one convention fares. Arrays have a row for each picture."""

    convention: InputConvention
    labels: LabelOrder
    probabilities: NDArray[np.float64]
    """Of the data's classes, in the data's order."""
    correct: NDArray[np.bool_]
    near_chance: bool
    loss: NDArray[np.float64]
    tempered_loss: NDArray[np.float64]
    """At the best temperature, so that an overconfident model does not favour a convention that makes it doubt."""
    penalty: float
    """Added to both losses where the outputs are saturated, as 255 times too large an input leaves them."""

    @classmethod
    def of(
        cls,
        convention: InputConvention,
        outputs: NDArray[np.float32],
        truth: NDArray[np.int64],
        classes: int,
        expected: Sequence[Order],
    ) -> Self:
        scores = np.log(np.nan_to_num(outputs).clip(1e-38, 1).astype(np.float64))
        labels = LabelOrder.find(scores.clip(-14), truth, classes, expected)
        target, answers = labels.order[truth], scores.argmax(axis=1)
        saturated = np.mean(np.sort(scores, axis=1)[:, -2] < -87) > 0.75
        tempered = min((_losses(scores * sharpness, target) for sharpness in _SHARPNESSES), key=np.sum)
        return cls(
            convention,
            labels,
            np.exp(scores[:, labels.order]),
            answers == target,
            is_near_chance(answers, target, outputs.shape[1]),
            _losses(scores, target),
            tempered,
            float(saturated * math.log(outputs.shape[1]) / 2),
        )

    @property
    def accuracy(self) -> float:
        return float(self.correct.mean())

    def agreement(self, other: "Trial") -> float:
        return float(np.mean(self.probabilities.argmax(axis=1) == other.probabilities.argmax(axis=1)))

    def answers_like(self, other: "Trial") -> bool:
        moved = np.abs(self.probabilities - other.probabilities).max(axis=1).mean()
        return self.agreement(other) >= 0.98 and bool(moved < 0.05)

    def beats(self, other: "Trial", z: float) -> bool:
        """By `z` standard errors in accuracy or in loss, and by more than a few pictures could make up."""
        # Where colour tells the classes apart, BGR with another label order is just as good, and far less likely.
        if self.labels.expected is None and other.labels.expected is not None and self.accuracy < other.accuracy + 0.02:
            return False
        accuracy = _z_score(self.correct.astype(np.float64) - other.correct, least_total=3)
        if abs(accuracy) > z:
            return accuracy > 0
        handicap = other.penalty - self.penalty if other.convention.scale != self.convention.scale else 0.0
        tempered = _z_score(other.tempered_loss - self.tempered_loss + handicap, least_total=6)
        if abs(tempered) > z:
            return tempered > 0 and accuracy > -1
        # Where two give the same labels, the one that training aimed at has the right confidence.
        much_lower = other.loss.mean() + handicap > 1.5 * self.loss.mean() and self.agreement(other) >= 0.9
        return bool(much_lower) and accuracy > -1 and _z_score(other.loss - self.loss + handicap, least_total=10) > z


def race(model: Model, pictures: Split, classes: int, expected: Sequence[Order]) -> list[Trial]:
    """The winner, and after it any conventions that answer differently and could not be ruled out."""
    pictures = _in_racing_order(pictures, min(_MOST_PICTURES, _MOST_PIXELS // math.prod(model.io.shape[:2])), classes)
    assert pictures.labels is not None
    outputs = dict.fromkeys(model.conventions, np.zeros((0, model.io.classes), np.float32))
    done = 0
    while True:
        count = min(len(pictures), max(_FIRST_ROUND, 2 * done))
        images = model.read(pictures.take(range(done, count)))
        for convention, earlier in outputs.items():
            outputs[convention] = np.concatenate([earlier, replace(model, conventions=(convention,)).predict(images)])
        done, is_last = count, count == len(pictures)
        trials = [Trial.of(c, given, pictures.labels[:count], classes, expected) for c, given in outputs.items()]
        trials = _unbeaten(trials, z=3)
        outputs = {trial.convention: outputs[trial.convention] for trial in trials}
        if is_last or (done >= _ENOUGH_PICTURES and any(trial.labels.evidence == "clear" for trial in trials)):
            trials = [trial for trial in trials if trial.labels.expected is not None] or trials
        if is_last:
            trials = _unbeaten(trials, z=2)
        best = trials[0]
        rivals = [trial for trial in trials[1:] if not trial.answers_like(best)]
        has_enough = done >= max(_ENOUGH_PICTURES, 4 * classes)
        order_is_settled = best.labels.evidence == "clear" or (has_enough and best.labels.evidence == "supported")
        if is_last or (order_is_settled and not rivals and (has_enough or len(trials) == 1)):
            return [best, *rivals]


def _unbeaten(trials: list[Trial], z: float) -> list[Trial]:
    left = [trial for trial in trials if not any(other.beats(trial, z) for other in trials)]
    return left or trials


def _in_racing_order(pictures: Split, count: int, classes: int) -> Split:
    """The first rounds get several pictures each of a few classes, since one picture a class fits any label order."""
    sample = pictures.balanced_sample(max(count, 4 * classes))
    assert sample.labels is not None
    return sample.take(np.argsort(np.maximum(sample.ranks_in_class(), sample.labels), kind="stable"))


def _losses(scores: NDArray[np.float64], target: NDArray[np.intp]) -> NDArray[np.float64]:
    return -log_likelihoods(scores)[np.arange(len(target)), target]


def _z_score(gains: NDArray[np.float64], least_total: float) -> float:
    """Of paired differences against none. Zero where their sum is too small to matter."""
    total = float(gains.sum())
    return total / math.sqrt(np.square(gains).sum()) if abs(total) > least_total else 0.0
