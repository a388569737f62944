"""Times a file's calls. Every latency that edgecnn shows comes from here."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import psutil
from numpy.typing import NDArray

from edgecnn.models.model_files import ModelFile
from edgecnn_converters.conventions import RAW_PIXELS
from edgecnn_converters.io_spec import synthetic_pictures
from edgecnn_runtime.backends import open_backend

_LEAST_CALLS = 5
_LEAST_SHARE_OF_CORES = 0.8
# CPU time is counted in ticks of up to 16 ms.
_LEAST_SECONDS_TO_JUDGE = 0.1
_SECONDS_FOR_A_GLANCE = 0.02


@dataclass(frozen=True)
class Calls:
    durations: NDArray[np.float64]
    threads: int
    cpu_seconds: float
    others_cpu_seconds: float
    """What all other processes used meanwhile."""

    @property
    def was_short_of_cores(self) -> bool:
        seconds, cores = float(self.durations.sum()), os.cpu_count() or 1
        if seconds < _LEAST_SECONDS_TO_JUDGE:
            return False
        if self.threads == 1:
            return self.cpu_seconds < _LEAST_SHARE_OF_CORES * seconds
        # Several threads also wait for each other, so their own CPU time says nothing.
        return cores - self.others_cpu_seconds / seconds < _LEAST_SHARE_OF_CORES * min(self.threads, cores)

    @property
    def latency(self) -> float:
        """On one thread: the median, but without the time that calls spent waiting for a core."""
        median = float(np.median(self.durations))
        return min(median, self.cpu_seconds / len(self.durations)) if self.was_short_of_cores else median


def latency_of(file: ModelFile) -> float:
    """For one image on one thread, in the time that an export or a report can spare."""
    return time_calls(file, 1, 1, _SECONDS_FOR_A_GLANCE).latency


def synthetic_batch(file: ModelFile, size: int) -> NDArray[np.generic]:
    pictures = synthetic_pictures(file.io.shape, min(size, 8))
    return file.fed_as(RAW_PIXELS).raw_input(pictures[np.arange(size) % len(pictures)])


def time_calls(file: ModelFile, batch_size: int, threads: int, seconds: float) -> Calls:
    """Calls made over and over, after a tenth as long of warming up."""
    call = partial(open_backend(file.content, file.provider, threads).run, synthetic_batch(file, batch_size))
    _repeat(call, seconds / 10, 1)
    own, everyones = time.process_time(), _machines_cpu_seconds()
    durations = _repeat(call, seconds, _LEAST_CALLS)
    own, everyones = time.process_time() - own, _machines_cpu_seconds() - everyones
    # A thread that waits for the GPU is not short of a core.
    return Calls(durations, threads, own if file.provider == "cpu" else float(durations.sum()), everyones - own)


def _repeat(call: Callable[[], object], seconds: float, least_calls: int) -> NDArray[np.float64]:
    marks = [time.perf_counter()]
    while marks[-1] - marks[0] < seconds or len(marks) <= least_calls:
        call()
        marks.append(time.perf_counter())
    return np.diff(marks)


def _machines_cpu_seconds() -> float:
    times = psutil.cpu_times()
    return float(times.user + times.system + getattr(times, "nice", 0))
