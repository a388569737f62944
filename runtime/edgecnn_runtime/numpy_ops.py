"""NumPy as an array namespace that can stand in for `keras.ops`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class NumpyOps:
    """NumPy's own functions, and the one that it lacks."""

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    @staticmethod
    def max_pool(
        inputs: NDArray[Any], pool_size: tuple[int, int], strides: int, padding: str, data_format: str
    ) -> NDArray[Any]:
        """Channels last; "same" padding needs odd sizes and a stride of 1."""
        for axis, size in zip((1, 2), pool_size, strict=True):
            if size == 1:
                continue
            lines = inputs.swapaxes(0, axis)
            if padding == "same":
                lines = lines.take(np.arange(-(size // 2), len(lines) + size // 2), axis=0, mode="clip")
            stop = len(lines) - size + 1
            pooled = lines[:stop:strides]
            for offset in range(1, size):
                pooled = np.maximum(pooled, lines[offset : stop + offset : strides])
            inputs = pooled.swapaxes(0, axis)
        return inputs
