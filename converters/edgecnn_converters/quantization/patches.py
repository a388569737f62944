"""What one unit of a layer sees, as groups x rows x inputs."""

import numpy as np
from numpy.typing import NDArray

from edgecnn_converters.fused.ops import Op
from edgecnn_converters.quantization.gptq import Array


def sample_patches(layer: Op, values: Array, count: int, seed: int) -> Array:
    """At `count` of the places where the layer is applied. A seed gives the same places on other values."""
    if layer.kind == "dense":
        return values[np.newaxis]
    places = (len(values), *layer.shape[:2])
    chosen = np.random.default_rng(seed).choice(np.prod(places), min(count, int(np.prod(places))), replace=False)
    picture, row, column = np.unravel_index(chosen, places)
    rows, columns = _taps(layer, 0)[row][:, :, None], _taps(layer, 1)[column][:, None, :]
    inner_rows, inner_columns = rows.clip(0, values.shape[1] - 1), columns.clip(0, values.shape[2] - 1)
    patches = values[picture[:, None, None], inner_rows, inner_columns]
    patches[(rows != inner_rows) | (columns != inner_columns)] = 0
    return _by_group(layer, patches)


def mean_patch(layer: Op, values: Array) -> Array:
    """Over every place, since an error in a bias, unlike noise, is not averaged away by later layers."""
    if layer.kind == "dense":
        return np.asarray(values.mean(axis=0)[np.newaxis, np.newaxis])
    count, height, width, channels = values.shape
    rows, columns = (
        (_taps(layer, axis)[:, :, None] == np.arange(length)).mean(axis=0, dtype=np.float32)
        for axis, length in enumerate((height, width))
    )
    by_row = (rows @ values.reshape(count, height, -1)).mean(axis=0)
    return _by_group(layer, (columns @ by_row.reshape(-1, width, channels))[np.newaxis])


def _taps(layer: Op, axis: int) -> NDArray[np.int64]:
    """For each output along an axis, the inputs that it takes. Those outside the picture are padding."""
    window = layer.window
    starts = np.arange(layer.shape[axis]) * window.strides[axis] - window.padding[axis][0]
    return starts[:, None] + np.arange(window.size[axis]) * window.dilations[axis]


def _by_group(layer: Op, patches: Array) -> Array:
    grouped = patches.reshape(len(patches), -1, layer.groups, patches.shape[-1] // layer.groups)
    return grouped.transpose(2, 0, 1, 3).reshape(layer.groups, len(patches), -1)
