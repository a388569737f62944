"""Fits the head to the pretrained features first, so that its early errors do not wreck them."""

import numpy as np
from numpy.typing import NDArray

# Ridge regression gives a picture's own class about 1 and the others 0. This makes logits of that.
_LOGIT_SCALE = 6.0
_RIDGE = 0.3


def ridge_head(features: NDArray[np.float32], targets: NDArray[np.float32]) -> list[NDArray[np.float32]]:
    """A dense layer's kernel and bias."""
    mean = features.mean(axis=0)
    centred = (features - mean).astype(np.float64)
    gram = centred.T @ centred
    damping = _RIDGE * np.trace(gram) / len(features) + 1e-9
    kernel = _LOGIT_SCALE * np.linalg.solve(gram + damping * np.eye(len(gram)), centred.T @ targets)
    return [kernel.astype(np.float32), (-mean @ kernel).astype(np.float32)]
