"""Timing a model's calls."""

import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

_LEAST_CALLS = 5


def time_calls(call: Callable[[], object], seconds: float) -> NDArray[np.float64]:
    """The duration of each call, made over and over for about this long after a tenth as much of warming up."""
    marks = [time.perf_counter()]
    while marks[-1] - marks[0] < 1.1 * seconds or len(marks) <= _LEAST_CALLS + 1:
        call()
        marks.append(time.perf_counter())
    return np.diff(marks)[1 + len(marks) // 11 :]
