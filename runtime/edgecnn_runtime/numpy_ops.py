"""NumPy as an array namespace that can stand in for `keras.ops`."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray


class NumpyOps:
    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    @staticmethod
    def matmul(left: NDArray[Any], right: NDArray[Any]) -> Any:
        """Without BLAS, which would start threads of its own in the host process and leave them spinning."""
        return np.einsum("...ij,...jk->...ik", left, np.ascontiguousarray(right))

    # NumPy's functions of these names spend longer on their options than on arrays this small.
    sum, max, min = (staticmethod(ufunc.reduce) for ufunc in (np.add, np.maximum, np.minimum))

    @staticmethod
    def mean(inputs: NDArray[Any], axis: int, keepdims: bool) -> Any:
        count = inputs.shape[axis]
        return inputs if count == 1 and keepdims else inputs.sum(axis, keepdims=keepdims) / np.float32(count)

    @staticmethod
    def pad(inputs: NDArray[Any], margins: tuple[tuple[int, int], ...]) -> Any:
        """With zeros. On arrays this small, `np.pad` spends most of its time on its options."""
        spans = [
            (before, before + length, after) for length, (before, after) in zip(inputs.shape, margins, strict=True)
        ]
        padded = np.zeros([stop + after for _, stop, after in spans], inputs.dtype)
        padded[tuple(slice(start, stop) for start, stop, _ in spans)] = inputs
        return padded

    @staticmethod
    def max_pool(inputs: NDArray[Any], pool_size: tuple[int, int], strides: tuple[int, int], data_format: str) -> Any:
        """Along axis 2 only, without padding: `pool_size` and `strides` are (1, n), and the channels are last."""
        size, stride = pool_size[1], strides[1]
        inputs = np.ascontiguousarray(inputs)
        if stride == 1:
            # Each pass doubles the width that a value stands for.
            covered = 1
            while step := min(covered, size - covered):
                inputs, covered = np.maximum(inputs[:, :, step:], inputs[:, :, :-step]), covered + step
            return inputs
        stop = inputs.shape[2] - size + 1
        return reduce(np.maximum, (inputs[:, :, offset : stop + offset : stride] for offset in range(size)))


NUMPY_OPS = NumpyOps()
