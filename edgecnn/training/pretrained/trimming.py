"""Takes the filters that hardly count out of a backbone's blocks. BatchNorm's statistics tell them without any data."""

import math
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from edgecnn.training.pretrained.weights import Weights, batch_norm

# Integer kernels take this many channels at a time, so a few more cost as much as all of those.
_CHANNELS_AT_ONCE = 32
# Of a block's inner channels.
_MAKERS = ("conv_pw", "bn1", "conv_dw", "bn2", "se.conv_expand")
_TAKERS = ("se.conv_reduce.weight", "conv_pwl.weight")


def trim_block(weights: Weights, block: str, activation: str, share: float) -> Weights:
    """Without the inner channels that together make up no more than `share` of the variance that the block adds."""
    if f"{block}.conv_pwl.weight" not in weights:
        return weights
    own = {name.removeprefix(f"{block}."): tensor for name, tensor in weights.items() if name.startswith(f"{block}.")}
    values = _likely_values(own, activation)
    means, gates = values.mean(axis=0), _likely_gates(own, values.mean(axis=0))
    effects = _matrix(own, "conv_pwl") * gates[:, None] * batch_norm(own, "bn3")[0]
    importance = values.var(axis=0) * np.square(effects).sum(axis=1)
    order = np.argsort(importance)
    needed = np.sum(np.cumsum(importance[order]) > share * importance.sum())
    count = _CHANNELS_AT_ONCE * math.ceil(needed / _CHANNELS_AT_ONCE)
    dropped, kept = order[:-count], np.sort(order[-count:])

    # The layers that took the dropped channels get their means instead.
    own["bn3.running_mean"] = own["bn3.running_mean"] - (means * gates)[dropped] @ _matrix(own, "conv_pwl")[dropped]
    if "se.conv_reduce.bias" in own:
        lost = means[dropped] @ _matrix(own, "se.conv_reduce")[dropped]
        own["se.conv_reduce.bias"] = own["se.conv_reduce.bias"] + lost
    for name, tensor in own.items():
        if tensor.ndim and name.rpartition(".")[0] in _MAKERS:
            own[name] = tensor[kept]
        elif name in _TAKERS:
            own[name] = tensor[:, kept]
    return weights | {f"{block}.{name}": tensor for name, tensor in own.items()}


def _matrix(block: Weights, layer: str) -> NDArray[Any]:
    return block[f"{layer}.weight"][:, :, 0, 0].T


def _likely_gates(block: Weights, means: NDArray[Any]) -> NDArray[Any]:
    if "se.conv_reduce.bias" not in block:
        return np.ones_like(means)
    reduced = np.maximum(means @ _matrix(block, "se.conv_reduce") + block["se.conv_reduce.bias"], 0)
    gates = (reduced @ _matrix(block, "se.conv_expand") + block["se.conv_expand.bias"]) / 6 + 0.5
    # One that is shut for an average picture opens for others.
    return np.asarray(gates.clip(0.2, 1))


def _likely_values(block: Weights, activation: str) -> NDArray[Any]:
    """A sample of what each inner channel gives, if it is normally distributed before its activation."""
    deviations = batch_norm(block, "bn2")[0] * np.sqrt(block["bn2.running_var"])
    sample = block["bn2.bias"] + deviations * np.random.default_rng(0).standard_normal((1_000, 1))
    return np.asarray(keras.activations.get(activation)(sample))
