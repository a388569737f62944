"""Rounds weights so that each one's error is made up for by those rounded after it (GPTQ, Frantar et al. 2022).

Neighbouring pixels and channels move together, so an error on one can be taken back on another. Arrays here have a
first axis for the groups of a convolution.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]

_BLOCK = 64
_DAMPING = 0.01


def round_with_gptq(weights: Array, covariance: Array, limits: NDArray[Any]) -> Array:
    """`weights` is groups x inputs x outputs, in steps. `covariance` is the inputs', and `limits` the outputs'."""
    # The inputs that vary most go first, while there are still many others to make up for them.
    order = np.argsort(-diagonal(covariance).sum(axis=0), kind="stable")
    weights, backwards = weights[:, order], order[::-1]
    factor = np.linalg.cholesky(damped(covariance[:, backwards[:, None], backwards], _DAMPING))[:, ::-1, ::-1]
    # Row i: how much of each earlier weight's error weight i should take back.
    feedback = np.ascontiguousarray((factor / diagonal(factor)[:, None]).mT, np.float32)
    rounded, errors = np.empty_like(weights), np.zeros_like(weights)
    for start in range(0, len(order), _BLOCK):
        block = slice(start, start + _BLOCK)
        wanted = weights[:, block] + feedback[:, block, :start] @ errors[:, :start]
        for row in range(start, start + wanted.shape[1]):
            taken_back = feedback[:, row : row + 1, start:row] @ errors[:, start:row]
            rounded[:, row] = np.minimum(
                np.maximum(np.rint(wanted[:, row - start] + taken_back[:, 0]), -limits), limits
            )
            errors[:, row] = weights[:, row] - rounded[:, row]
    return rounded[:, np.argsort(order)]


def damped(covariance: Array, share: float) -> NDArray[np.float64]:
    """So that a few hundred images are not taken for the whole truth about the inputs."""
    variances, result = diagonal(covariance), covariance.astype(np.float64)
    diagonal(result)[:] += share * (variances + 0.01 * variances.mean(axis=1, keepdims=True)) + 1e-20
    return result


def diagonal(matrices: NDArray[Any]) -> NDArray[Any]:
    """A view."""
    return np.einsum("gii->gi", matrices)  # type: ignore[no-any-return]
