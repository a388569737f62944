"""The drop in accuracy that a file's errors can be expected to cause, which far fewer pictures show than a count does.

An answer changes where the file's error exceeds the original's margin of its first class over its second. That costs,
on average, only the lead of the first class in probability, which is small near a tie. Every picture shows an error,
and the nearest ones show how common small margins are, so neither has to wait for an answer to change.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.metrics.distance import output_step, without_output_rounding
from edgecnn.metrics.paired import PairedCounts

LEAST_PICTURES = 50

Values = NDArray[np.float64]

# The estimate is multiplied by _SAFETY + _SAMPLING / sqrt(pictures). benchmarks/gate.py measures how that holds.
_SAFETY, _SAMPLING = 1.3, 2.0
# A bias moves answers one way across a boundary that the original may have misplaced, so it costs more than noise.
# Up to this share of them is lost on real models.
_COST_OF_BIAS = 0.6
_SMALLEST = 1e-37
_SHARPNESSES = 2.0 ** np.arange(-5, 4.1, 0.25)
# In log-odds. Without labels, an original with a smaller median margin is taken to be underconfident.
_USUAL_MARGIN = 6.0
# An answer that changes by this many typical errors was changed by something else.
_OUTLIER = 7.0
# An 8-bit softmax hides the error of a probability of fewer steps than this.
_READABLE_STEPS = 4
_LEAST_ERRORS, _LEAST_SHOWN = 5, 0.25
_COST_OF_TIES = 1.4


@dataclass(frozen=True)
class ExpectedDrop:
    upper_bound: float
    outliers: int
    """Answers that changed by far more than the file's usual errors."""
    compared: int
    """The pictures that were searched for outliers."""
    changed: int
    predicted: float
    """How many of those pictures' answers changed, and how many the errors and margins predict."""

    @classmethod
    def of(
        cls,
        original: NDArray[np.float32],
        export: NDArray[np.float32],
        truth: NDArray[np.int64] | None,
        others: tuple[NDArray[np.float32], NDArray[np.float32]] | None = None,
    ) -> Self:
        """From both models' probabilities on the test pictures, and on any `others`, which can only raise the bound."""
        step, outputs = output_step(export), [(original, export), *([others] if others else [])]
        outputs = [(before, _as_far_as_readable(before, after) if step else after) for before, after in outputs]
        searched = [_Contests.of(*pair, step) for pair in outputs]
        test = searched[0]
        sharpness = _sharpness(test, truth)
        errors = [part.errors_near_ties for part in searched]
        # Half of the errors favour the first class.
        noise = (
            max(_cost_of_overturning(e, test.margins, sharpness).mean() for e in (errors[0], np.concatenate(errors)))
            / 2
        )
        bias = _cost_of_bias(outputs, sharpness, step)
        bound = (noise + bias) * (_SAFETY + _SAMPLING / np.sqrt(len(original)))

        usual = max(_OUTLIER * np.sqrt(np.mean(np.square(errors[0]))), 0.5 / sharpness)
        outliers = sum(int(np.sum(part.changed & (part.errors > usual))) for part in searched)
        compared = sum(len(part.margins) for part in searched)
        if outliers:
            bound += PairedCounts(compared, outliers, 0).upper_bound
        changed = sum(int(part.changed.sum()) for part in searched)
        margins = np.sort(np.concatenate([part.margins for part in searched]))
        predicted = np.searchsorted(margins, np.concatenate(errors), "right").mean() / 2
        return cls(min(1.0, float(bound)), outliers, compared, changed, float(predicted))

    @property
    def explains_changes(self) -> bool:
        """False where clearly more answers changed than predicted, so that the errors do not treat images alike."""
        return (
            self.compared * PairedCounts(self.compared, self.changed, 0).least_drop(5) <= _SAFETY * self.predicted + 1
        )


@dataclass(frozen=True)
class _Contests:
    """For each picture, the original's first class against its second, in log-odds."""

    first: NDArray[np.intp]
    second: NDArray[np.intp]
    margins: Values
    errors: Values
    """How far the file moves that margin, or the margin over its own best rival if that is further."""
    changed: NDArray[np.bool_]
    readable: NDArray[np.bool_]
    """Whether the file's outputs are fine enough to show the error."""

    @classmethod
    def of(cls, original: NDArray[np.float32], export: NDArray[np.float32], step: float) -> Self:
        rows, first = np.arange(len(original)), original.argmax(axis=1)
        before, after = (np.log(values.clip(_SMALLEST), dtype=np.float64) for values in (original, export))
        before, after = (values[rows, first, np.newaxis] - values for values in (before, after))
        before[rows, first] = after[rows, first] = np.inf
        second, rival = before.argmin(axis=1), after.argmin(axis=1)
        errors = np.maximum(*(np.abs(after[rows, other] - before[rows, other]) for other in (second, rival)))
        # Two probabilities within a step may be rounded to one value, which costs more than their errors suggest.
        ties = _COST_OF_TIES * step / (original[rows, first] + original[rows, second]).clip(_SMALLEST)
        errors = np.hypot(errors, ties)
        readable = _is_readable(original, step)[rows, second]
        return cls(first, second, before[rows, second], errors, export.argmax(axis=1) != first, readable)

    @property
    def errors_near_ties(self) -> Values:
        """Far from a tie, int8 may clip a logit on purpose, which says nothing about the errors that matter."""
        nearest = np.argsort(self.margins, kind="stable")[: max(LEAST_PICTURES, len(self.errors) // 2)]
        return self.errors[nearest[self.readable[nearest] | (np.arange(len(nearest)) < _LEAST_ERRORS)]]


def _is_readable(original: NDArray[np.float32], step: float) -> NDArray[np.bool_]:
    """Near a tie, rounding is itself an error that changes answers."""
    return np.asarray(original >= np.minimum(_READABLE_STEPS * step, original.max(axis=1, keepdims=True) / 2))


def _as_far_as_readable(original: NDArray[np.float32], export: NDArray[np.float32]) -> NDArray[np.float32]:
    """An 8-bit softmax's outputs. Only the rounding of small probabilities, which change no answer, is undone."""
    step = output_step(export)
    kept = _is_readable(original, step) | (export == export.max(axis=1, keepdims=True))
    return np.where(kept, export.clip(step / 2), without_output_rounding(original, export))


def _sharpness(test: _Contests, truth: NDArray[np.int64] | None) -> float:
    """What the margins may have to be multiplied by to be calibrated: the most that the labels make likely."""
    if truth is None:
        return max(1.0, _USUAL_MARGIN / max(float(np.median(test.margins)), 1e-6))
    signed = np.concatenate([test.margins[truth == test.first], -test.margins[truth == test.second]])
    candidates = _SHARPNESSES * _USUAL_MARGIN / max(float(np.median(test.margins)), 1e-6)
    fit = -np.logaddexp(0, -np.outer(candidates, signed)).sum(axis=1)
    return float(candidates[fit >= fit.max() - 0.5].max())


def _cost_of_overturning(errors: Values, margins: Values, sharpness: float) -> Values:
    """For each error: the accuracy that would be lost if it overturned every picture with a smaller margin."""
    margins, count = np.sort(margins), len(margins)
    counted = (
        np.concatenate([[0], np.cumsum(np.tanh(sharpness * margins / 2))])[np.searchsorted(margins, errors)] / count
    )
    # Few pictures lie that near a tie, so their density is taken from a wider band.
    near = min(count // 2, round(2.5 * np.sqrt(count)))
    density = near / count / max(margins[near - 1], 1e-6)
    half = sharpness * errors / 2
    smooth = density * 2 / sharpness * (np.logaddexp(half, -half) - np.log(2))
    return np.asarray(np.maximum(counted, smooth.clip(0, 1)))


def _cost_of_bias(
    outputs: list[tuple[NDArray[np.float32], NDArray[np.float32]]], sharpness: float, step: float
) -> float:
    """From the original's and the file's outputs on the test pictures, and then on any others."""

    def calibrated(probabilities: NDArray[np.float32]) -> Values:
        powers = (probabilities.clip(_SMALLEST) / probabilities.max(axis=1, keepdims=True).clip(_SMALLEST)) ** sharpness
        return np.asarray(powers / powers.sum(axis=1, keepdims=True), np.float64)

    def net_flow(moves: Values) -> float:
        """The probability that goes from some classes to others, beyond what noise explains."""
        return float(np.sqrt((np.square(moves.mean(axis=0)) - 2 * moves.var(axis=0) / len(moves)).clip(0)).sum() / 2)

    def movable(shares: Values) -> float:
        return float(np.sum(np.square(shares.sum(axis=1)) - np.square(shares).sum(axis=1))) + 1e-9

    before, after = (np.concatenate(side) for side in zip(*outputs, strict=True))
    shares = calibrated(before)
    moves = calibrated(after) - shares
    # An overconfident model's 8-bit softmax shows only a part of the flow.
    shown = max(_LEAST_SHOWN, movable(shares * _is_readable(before, step)) / movable(shares))
    return _COST_OF_BIAS * max(net_flow(moves[: len(outputs[0][0])]), net_flow(moves)) / shown
