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

    @staticmethod
    def max_pool(inputs: NDArray[Any], pool_size: tuple[int, int], strides: tuple[int, int], data_format: str) -> Any:
        """Along axis 2 only, without padding: `pool_size` and `strides` are (1, n), and the channels are last."""
        size, stride = pool_size[1], strides[1]
        stop = inputs.shape[2] - size + 1
        inputs = np.ascontiguousarray(inputs)
        return reduce(np.maximum, (inputs[:, :, offset : stop + offset : stride] for offset in range(size)))


NUMPY_OPS = NumpyOps()
