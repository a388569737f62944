"""Fits the head to the pretrained features first, so that its early errors do not wreck them."""

import numpy as np
from numpy.typing import NDArray

from edgecnn.training.temperature import fit_temperature

ENOUGH_TO_TUNE_ON = 800
"""With fewer training pictures, a net leans ever more on its pretrained features and this head."""

# Ridge regression gives a picture's own class about 1 and the others 0. This makes logits of that.
_LOGIT_SCALE = 6.0
_RIDGE = 0.3


def ridge_head(features: NDArray[np.float32], targets: NDArray[np.float32]) -> list[NDArray[np.float32]]:
    """A dense layer's kernel and bias."""
    centred, damping = _centred_and_damping(features)
    gram = centred.T @ centred + damping * np.eye(centred.shape[1])
    kernel = _LOGIT_SCALE * np.linalg.solve(gram, centred.T @ targets)
    return [kernel.astype(np.float32), (-features.mean(axis=0) @ kernel).astype(np.float32)]


def cross_validated_loss(features: NDArray[np.float32], targets: NDArray[np.float32]) -> float:
    """The cross-entropy of each picture under a head that is fitted to all the others."""
    centred, damping = _centred_and_damping(features)
    inverse = np.linalg.inv(centred @ centred.T + damping * np.eye(len(centred)))
    # The bias is fitted anew too, without damping.
    inverse -= 1 / (damping * len(centred))
    logits, truth = _LOGIT_SCALE * (targets - inverse @ targets / np.diag(inverse)[:, None]), targets.argmax(axis=1)
    logits /= fit_temperature(logits.astype(np.float32), truth)
    return float(np.mean(np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(truth)), truth]))


def _centred_and_damping(features: NDArray[np.float32]) -> tuple[NDArray[np.float64], float]:
    centred = features - features.mean(axis=0, dtype=np.float64)
    return centred, _RIDGE * float(np.square(centred).sum()) / len(features) + 1e-9
