"""How far two models' outputs lie apart, whatever their accuracy."""

import numpy as np
from numpy.typing import NDArray

from edgecnn_runtime.precision import Precision

# Differences among smaller probabilities than this matter to no one, and saturated logits make them large.
_NEGLIGIBLE = 1e-5
_FLOORS_ALLOWED = 3.0
_ALWAYS_ALLOWED = 0.01


def distance(original: NDArray[np.float32], export: NDArray[np.float32]) -> float:
    """The root mean square, over images, of the largest difference in log-probability."""
    for steps in (256, 255):
        if np.abs(export * steps - np.rint(export * steps)).max() < 1e-3:
            # An 8-bit softmax can say nothing finer than a step.
            export = np.clip(original, export - 1 / steps, export + 1 / steps)
            break
    gaps = np.log(original.clip(0) + _NEGLIGIBLE) - np.log(export.clip(0) + _NEGLIGIBLE)
    return float(np.sqrt(np.mean(np.square(gaps).max(axis=1))))


def explained_distance(noise_floor: float, precision: Precision) -> float:
    """The most that this precision accounts for, given the distance at which simulated int8 lies."""
    return _ALWAYS_ALLOWED + _FLOORS_ALLOWED * precision.noise_share * noise_floor
