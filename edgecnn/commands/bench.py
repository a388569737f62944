"""`bench`: how quick and how heavy a file is."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from numpy.typing import NDArray

from edgecnn.commands.cuda_check import CudaCheck, check_cuda
from edgecnn.errors import UsageError
from edgecnn.files import StrPath
from edgecnn.models.model_files import ModelFile, open_model_file
from edgecnn.parity.results import ParityResult
from edgecnn_converters.conventions import RAW_PIXELS
from edgecnn_converters.io_spec import synthetic_pictures
from edgecnn_runtime.backends import Provider, open_backend
from edgecnn_runtime.card import Format

_LEAST_CALLS = 5
_MOST_BATCH_BYTES = 256 << 20
_LEAST_SHARE_OF_CORES = 0.8
# CPU time is counted in ticks of up to 16 ms.
_LEAST_SECONDS_TO_JUDGE = 0.1

# In a process of its own, where no library is loaded yet and no memory has been used and freed.
_COLD_START = """
import json, sys, time
from pathlib import Path
import numpy, psutil
from edgecnn_runtime.backends import open_backend
before, start = psutil.Process().memory_info().rss, time.perf_counter()
backend = open_backend(Path(sys.argv[1]).read_bytes(), sys.argv[2])
backend.run(numpy.zeros(json.loads(sys.argv[3]), backend.input.dtype))
print(json.dumps([time.perf_counter() - start, psutil.Process().memory_info().rss - before]))
"""


@dataclass(frozen=True)
class Throughput:
    batch_size: int
    threads: int
    images_per_second: float


@dataclass(frozen=True)
class Timing:
    """Times are in seconds. Latencies are for one image on one thread."""

    path: Path
    format: Format
    quantization: str
    provider: str
    bytes: int
    load_seconds: float
    """In a new process: importing the library, loading the file, and the first answer."""
    memory_bytes: int
    """What that adds to the process's resident memory."""
    median_latency: float
    p99_latency: float
    throughput: tuple[Throughput, ...]
    busy: bool
    """Whether other work took cores from the measurement, so that the file is quicker than these figures."""
    cuda: CudaCheck | None = None
    on_cpu: "Timing | None" = None
    """For a file that ran on CUDA, the same figures on the CPU."""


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


def bench(
    files: StrPath | Iterable[StrPath],
    *,
    batch_size: int | Sequence[int] = (1, 64),
    threads: int | Sequence[int] = (1, 2),
    seconds: float = 0.5,
    provider: Provider = "cpu",
) -> tuple[Timing, ...]:
    """Time .tflite and .onnx files of any tool on synthetic pictures, for `seconds` a figure."""
    batch_sizes, threads = ([counts] if isinstance(counts, int) else counts for counts in (batch_size, threads))
    if not 0 < seconds <= 600 or not all(1 <= count <= 256 for count in threads) or min(batch_sizes, default=0) < 1:
        raise UsageError(
            "--seconds must be above 0 and at most 600, --threads from 1 to 256, and --batch-size 1 or more."
        )
    opened = [open_model_file(path, provider) for path in ([files] if isinstance(files, str | os.PathLike) else files)]
    for file in opened:
        if max(batch_sizes) * np.prod(file.io.shape) > _MOST_BATCH_BYTES:
            raise UsageError(f"A batch of {max(batch_sizes):,} for {file.path} is over {_MOST_BATCH_BYTES >> 20} MB.")
    return tuple(_time_file(file, batch_sizes, threads, seconds) for file in opened)


def with_latencies(result: ParityResult) -> ParityResult:
    checks = (
        replace(check, latency=_time_calls(open_model_file(check.path), 1, 1, 0.1).latency) if check.shipped else check
        for check in result.exports
    )
    return replace(result, exports=tuple(checks))


def _time_file(file: ModelFile, batch_sizes: Sequence[int], threads: Sequence[int], seconds: float) -> Timing:
    command = [
        sys.executable,
        "-P",
        "-c",
        _COLD_START,
        str(file.path),
        file.provider,
        json.dumps(_batch(file, 1).shape),
    ]
    load_seconds, memory = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    single = _time_calls(file, 1, 1, seconds)
    batched = [(size, _time_calls(file, size, count, seconds)) for count in threads for size in batch_sizes]
    throughput = tuple(Throughput(size, calls.threads, size / float(calls.durations.mean())) for size, calls in batched)
    busy = single.was_short_of_cores or any(calls.was_short_of_cores for _, calls in batched)
    facts = file.path, file.format, file.precision.name, file.provider, len(file.content)
    latencies = single.latency, float(np.percentile(single.durations, 99))
    timing = Timing(*facts, load_seconds, memory, *latencies, throughput, busy)
    if file.provider == "cpu":
        return timing
    on_cpu = open_model_file(file.path)
    return replace(timing, cuda=check_cuda(file, on_cpu), on_cpu=_time_file(on_cpu, batch_sizes, threads, seconds))


def _batch(file: ModelFile, size: int) -> NDArray[np.generic]:
    pictures = synthetic_pictures(file.io.shape, min(size, 8))
    return file.fed_as(RAW_PIXELS).raw_input(pictures[np.arange(size) % len(pictures)])


def _time_calls(file: ModelFile, batch_size: int, threads: int, seconds: float) -> Calls:
    """Calls made over and over, after a tenth as long of warming up."""
    call = partial(open_backend(file.content, file.provider, threads).run, _batch(file, batch_size))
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
