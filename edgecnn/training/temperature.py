"""Makes confidence mean something: label smoothing and long training both distort it."""

import numpy as np
from numpy.typing import NDArray


def fit_temperature(logits: NDArray[np.float32], labels: NDArray[np.int64]) -> float:
    """The divisor of the logits under which held-out labels are most likely.

    As in Platt scaling, the targets allow for one mistake more than was seen. Otherwise a small set without any
    would drive the temperature to zero.
    """
    count = len(labels)
    logits = logits - logits.max(axis=1, keepdims=True)
    runner_up = np.sort(logits, axis=1)[:, -2]
    target_logit = (logits[np.arange(count), labels].mean() * count + runner_up.mean()) / (count + 1)

    # The loss is convex in 1 / temperature, and its slope is the expected logit less the target's.
    low, high = 1 / 20, 20.0
    for _ in range(20):
        sharpness = (low * high) ** 0.5
        weights = np.exp(logits * sharpness)
        expected_logit = np.mean((weights * logits).sum(axis=1) / weights.sum(axis=1))
        low, high = (sharpness, high) if expected_logit < target_logit else (low, sharpness)
    return float(1 / sharpness)


def losses_of(logits: NDArray[np.float32], labels: NDArray[np.int64]) -> NDArray[np.float32]:
    """Each picture's cross-entropy at the best temperature, so that models compare by what they tell apart."""
    logits = logits / fit_temperature(logits, labels)
    return np.asarray(np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(labels)), labels])
