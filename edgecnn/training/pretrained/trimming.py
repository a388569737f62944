"""Takes the channels out of a backbone's blocks that the others can stand in for, on the user's own pictures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecnn.training.pretrained.weights import Weights, batch_norm

# Of a block's inner channels.
_MAKERS = ("conv_pw", "bn1", "conv_dw", "bn2", "se.conv_expand")
_TAKERS = ("se.conv_reduce.weight", "conv_pwl.weight")


def trim_block(weights: Weights, block: str, width: int, inner: NDArray[Any], ungated: NDArray[Any]) -> Weights:
    """With `width` inner channels. `inner` has samples of what they give, and `ungated` of that before any gate."""
    own = {name.removeprefix(f"{block}."): tensor for name, tensor in weights.items() if name.startswith(f"{block}.")}
    scale, means = batch_norm(own, "bn3")[0], inner.mean(axis=0)
    projection = own["conv_pwl.weight"][:, :, 0, 0].T
    kept, mended = _prune(inner, projection.astype(np.float64), scale, width)
    own["conv_pwl.weight"] = mended.T[:, :, None, None].astype(np.float32)
    own["bn3.running_mean"] = own["bn3.running_mean"] - means @ (projection - mended)
    if "se.conv_reduce.bias" in own:
        lost = own["se.conv_reduce.weight"][:, ~kept, 0, 0] @ ungated.mean(axis=0)[~kept]
        own["se.conv_reduce.bias"] = own["se.conv_reduce.bias"] + lost
    for name, tensor in own.items():
        if tensor.ndim and name.rpartition(".")[0] in _MAKERS:
            own[name] = tensor[kept]
        elif name in _TAKERS:
            own[name] = tensor[:, kept]
    return weights | {f"{block}.{name}": tensor for name, tensor in own.items()}


def _prune(
    values: NDArray[Any], kernel: NDArray[np.float64], scale: NDArray[Any], width: int
) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """Optimal Brain Surgeon (Hassibi and Stork 1993): a dropped channel's weights go to those that predict it."""
    samples, channels = values.shape
    covariance = np.cov(values.T, dtype=np.float32).astype(np.float64)
    variances = np.diag(covariance)
    # Few samples get more damping, or chance would seem to predict every channel.
    damping = (0.01 + 0.1 * channels / samples) * variances + 1e-6 * variances.mean() + 1e-12
    inverse, kept = np.linalg.inv(covariance + np.diag(damping)), np.ones(channels, bool)
    for _ in range(channels - width):
        costs = np.square(kernel) @ np.square(scale) / np.where(kept, np.diag(inverse), 1)
        dropped = np.argmin(np.where(kept, costs, np.inf))
        shares = inverse[:, dropped, None] / inverse[dropped, dropped]
        kernel -= shares * kernel[dropped]
        inverse -= shares * inverse[dropped]
        kept[dropped] = False
    return kept, kernel
