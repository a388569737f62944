"""How a file's speed compares with float's, in the few hundredths of a second that an export can spare."""

import time

import numpy as np
from numpy.typing import NDArray

from edgecnn.parity.results import Latencies
from edgecnn_runtime.backends import open_backend

_SECONDS, _LEAST_ROUNDS = 0.03, 7


def measure_latencies(content: bytes, float_content: bytes, image: NDArray[np.uint8]) -> Latencies:
    """The two take turns, so that a busy machine slows both alike."""
    runs = [open_backend(model, "cpu", 1).run for model in (content, float_content)]
    marks = [time.perf_counter()]
    while marks[-1] - marks[0] < _SECONDS or len(marks) < 2 * _LEAST_ROUNDS:
        for run in runs:
            run(image[np.newaxis])
            marks.append(time.perf_counter())
    return Latencies(*np.median(np.diff(marks).reshape(-1, 2), axis=0).tolist())
