"""Ridge regression on pretrained features: a net's first head, and a quick judge of choices and labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.split import Digests

Features = NDArray[np.float32]

# Ridge regression gives a picture's own class about 1 and the others 0. This makes logits of that.
_LOGIT_SCALE = 6.0
_RIDGE = 0.3
_FOLDS = 5


def ridge_head(features: Features, targets: Features, scale: float = _LOGIT_SCALE) -> list[Features]:
    """A dense layer's kernel and bias. It leaves out the targets' mean, and so how common each class is."""
    centred = features - features.mean(axis=0)
    if len(centred) < centred.shape[1]:
        kernel = centred.T @ np.linalg.solve(_damped(centred @ centred.T, len(centred)), targets - targets.mean(axis=0))
    else:
        kernel = np.linalg.solve(_damped(centred.T @ centred, len(centred)), centred.T @ targets)
    kernel = (scale * kernel).astype(np.float32)
    return [kernel, -features.mean(axis=0) @ kernel]


def folds_of(groups: Digests) -> list[NDArray[np.bool_]]:
    """Each holds whole groups. A lone group is dealt out picture by picture."""
    numbers = np.unique(groups, return_inverse=True)[1]
    folds = (numbers if numbers.any() else np.arange(len(groups))) % _FOLDS
    return [folds == fold for fold in np.unique(folds)]


def cross_validated(
    features: Features, targets: Features, groups: Digests, views: Sequence[Features]
) -> list[Features]:
    """For each view of the pictures, their logits under heads that were fitted to the other groups' `features`."""
    logits = [np.zeros_like(targets) for _ in views]
    for fold in folds_of(groups):
        kernel, bias = ridge_head(features[~fold], targets[~fold])
        for view, result in zip(views, logits, strict=True):
            result[fold] = view[fold] @ kernel + bias
    return logits


def leave_one_out(features: Features, targets: Features) -> Features:
    """Each picture's logits under a head that was fitted to all the others, without fitting one for each."""
    centred = features - features.mean(axis=0)
    weighted = centred @ np.linalg.inv(_damped(centred.T @ centred, len(centred), 1.0)).astype(np.float32)
    leverage = np.einsum("ij,ij->i", weighted, centred) + 1 / len(centred)
    fitted = weighted @ (centred.T @ targets) + targets.mean(axis=0)
    return np.asarray(_LOGIT_SCALE * (targets - (targets - fitted) / (1 - leverage[:, None]).clip(1e-6)), np.float32)


def _damped(gram: Features, pictures: int, ridge: float = _RIDGE) -> NDArray[Any]:
    return np.asarray(gram + (ridge * float(np.trace(gram)) / pictures + 1e-9) * np.eye(len(gram)))
