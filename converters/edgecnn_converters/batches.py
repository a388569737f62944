"""Runs a model over more images than fit in memory at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecnn_converters.progress import tracked

# 256 digits, or 4 pictures of 224x224: activations stay near the cache, and calls are still few.
_PIXELS_PER_BATCH = 256 * 28 * 28


def batches(images: NDArray[np.uint8], parts: int = 1, pixels: int = _PIXELS_PER_BATCH) -> list[NDArray[np.uint8]]:
    """With `parts`, that many times smaller."""
    size = max(1, pixels // (parts * images.shape[1] * images.shape[2]))
    return [np.asarray(images[start : start + size]) for start in range(0, len(images), size)]


def in_batches(
    run: Callable[[NDArray[np.uint8]], Any], images: NDArray[np.uint8], pixels: int = _PIXELS_PER_BATCH
) -> NDArray[np.float32]:
    return np.concatenate([np.asarray(run(batch), np.float32) for batch in tracked(batches(images, pixels=pixels))])
