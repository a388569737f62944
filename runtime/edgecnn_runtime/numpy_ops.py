"""NumPy as an array namespace that can stand in for `keras.ops`."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray


class NumpyOps:
    """On arrays this small, NumPy's functions spend longer on their options than on the work."""

    abs, concatenate, maximum, minimum = np.abs, staticmethod(np.concatenate), np.maximum, np.minimum
    reshape, transpose = staticmethod(np.ndarray.reshape), staticmethod(np.ndarray.transpose)
    sum, max, min = np.add.reduce, np.maximum.reduce, np.minimum.reduce

    @staticmethod
    def mean(inputs: NDArray[Any], axis: int, keepdims: bool) -> Any:
        count = inputs.shape[axis]
        if count == 1 and keepdims:
            return inputs
        return np.ascontiguousarray(inputs).sum(axis, keepdims=keepdims) / np.float32(count)

    @staticmethod
    def pad(inputs: NDArray[Any], margins: tuple[tuple[int, int], ...]) -> Any:
        """With zeros, and by one margin on all sides of the last two axes."""
        (*others, rows, columns), margin = inputs.shape, margins[-1][0]
        padded = np.zeros((*others, rows + 2 * margin, columns + 2 * margin), inputs.dtype)
        padded[..., margin:-margin, margin:-margin] = inputs
        return padded

    @staticmethod
    def max_pool(inputs: NDArray[Any], pool_size: tuple[int, int], strides: tuple[int, int], data_format: str) -> Any:
        """Along axis 2 only, without padding: `pool_size` and `strides` are (1, n), and the channels are last."""
        size, stride = pool_size[1], strides[1]
        if stride == 1:
            # Each pass doubles the width that a value stands for.
            inputs, covered = np.ascontiguousarray(inputs), 1
            while step := min(covered, size - covered):
                inputs, covered = np.maximum(inputs[:, :, step:], inputs[:, :, :-step]), covered + step
            return inputs
        if stride == size:
            return reduce(np.maximum, (inputs[:, :, offset::size] for offset in range(size)))
        starts = range(0, inputs.shape[2] - size + 1, stride)
        return np.concatenate([inputs[:, :, start : start + size].max(2, keepdims=True) for start in starts], axis=2)


def apply_filters(images: NDArray[Any], filters: NDArray[Any]) -> Any:
    """`filters[:, :1] @ images @ filters[:, 1:].mT`, for filters that are 0 outside one short run in each row.

    BLAS would start threads of its own in the host process, and round differently on each CPU.
    """
    used, length = filters != 0, filters.shape[3]
    starts = used.argmax(axis=3)
    span = np.max(length - used[..., ::-1].argmax(axis=3) - starts, where=used.any(axis=3), initial=1)
    taps = np.minimum(starts, length - span)[..., np.newaxis] + np.arange(span)
    weights = filters.ravel()[taps + np.arange(0, filters.size, length).reshape(*starts.shape, 1)]
    planes, each = images[:, 0], np.arange(len(images)).reshape(-1, 1, 1)
    for axis in (0, 1):
        rows = np.ascontiguousarray(planes)[each, taps[:, axis]]
        planes = np.einsum("nij,nijk->nik", weights[:, axis], rows).mT
    return np.ascontiguousarray(planes)[:, np.newaxis]


NUMPY_OPS = NumpyOps()
