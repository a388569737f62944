"""How far two models' outputs lie apart, whatever their accuracy."""

import numpy as np
from numpy.typing import NDArray

from edgecnn_runtime.precision import Precision

Probabilities = NDArray[np.float32]

# Differences among smaller probabilities than this matter to no one, and saturated logits make them large.
_NEGLIGIBLE = 1e-5
_FLOORS_ALLOWED = 3.0
_ALWAYS_ALLOWED = 0.01


def output_step(export: Probabilities) -> float:
    """Of an 8-bit softmax, and 0 for any other."""
    return next((1 / steps for steps in (256, 255) if np.abs(export * steps - np.rint(export * steps)).max() < 1e-3), 0)


def without_output_rounding(original: Probabilities, export: Probabilities) -> Probabilities:
    """An 8-bit softmax can say nothing finer than a step, so within one it counts as agreeing."""
    step = output_step(export)
    return np.asarray(np.clip(original, export - step, export + step)) if step else export


def distance(original: Probabilities, export: Probabilities) -> float:
    """The root mean square, over images, of the largest difference in log-probability."""
    export = without_output_rounding(original, export)
    gaps = np.log(original.clip(0) + _NEGLIGIBLE) - np.log(export.clip(0) + _NEGLIGIBLE)
    return float(np.sqrt(np.mean(np.square(gaps).max(axis=1))))


def explained_distance(noise_floor: float, precision: Precision) -> float:
    """The most that this precision accounts for, given the distance at which simulated int8 lies."""
    return _ALWAYS_ALLOWED + _FLOORS_ALLOWED * precision.noise_share * noise_floor


def probability_changes(original: Probabilities, export: Probabilities) -> NDArray[np.float64]:
    """For each image, the most that any probability moves."""
    return np.asarray(np.abs(export - original).max(axis=1), np.float64)


def log_odds_ratios(original: Probabilities, export: Probabilities) -> NDArray[np.float64]:
    """How the export scales the log-odds of the original's best class against its second: 1 if not at all.

    There is one for each image on which that can be read: no near tie, and not saturated in both models.
    """
    export = without_output_rounding(original, export)
    best_two = np.argpartition(original, (-2, -1), axis=1)[:, -2:]
    before, after = (
        np.diff(np.log(np.take_along_axis(values, best_two, axis=1).clip(1e-37), dtype=np.float64)).ravel()
        for values in (original, export)
    )
    readable = (before > np.minimum(1, np.median(before))) & (np.minimum(before, after) < -np.log(_NEGLIGIBLE))
    return np.asarray(after[readable] / before[readable])
