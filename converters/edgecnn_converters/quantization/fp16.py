"""Which constants an fp16 file stores in half the bytes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Below this size, the op that widens a constant costs more bytes than half precision saves.
_LEAST_HALVED = 64


def is_worth_halving(value: NDArray[Any]) -> bool:
    return bool(value.dtype == np.float32 and value.size >= _LEAST_HALVED and np.abs(value).max() < 65_504)
