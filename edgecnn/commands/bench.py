"""`bench`: how quick and how heavy a file is."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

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


def bench(
    files: StrPath | Iterable[StrPath],
    *,
    batch_sizes: Sequence[int] = (1, 64),
    threads: Sequence[int] = (1, 2),
    seconds: float = 0.5,
    provider: Provider = "cpu",
) -> tuple[Timing, ...]:
    """Time .tflite and .onnx files of any tool on synthetic pictures, for `seconds` a figure."""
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
        replace(check, latency=float(np.median(_durations(open_model_file(check.path), 1, 1, 0.1))))
        if check.shipped
        else check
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
    median, p99 = np.percentile(_durations(file, 1, 1, seconds), (50, 99)).tolist()
    throughput = tuple(
        Throughput(size, count, size / float(_durations(file, size, count, seconds).mean()))
        for count in threads
        for size in batch_sizes
    )
    facts = file.path, file.format, file.precision.name, file.provider, len(file.content)
    return Timing(*facts, load_seconds, memory, median, p99, throughput)


def _batch(file: ModelFile, size: int) -> NDArray[np.generic]:
    pictures = synthetic_pictures(file.io.shape, min(size, 8))
    return file.fed_as(RAW_PIXELS).raw_input(pictures[np.arange(size) % len(pictures)])


def _durations(file: ModelFile, batch_size: int, threads: int, seconds: float) -> NDArray[np.float64]:
    """Of each call, made over and over after a tenth as long of warming up."""
    call = partial(open_backend(file.content, file.provider, threads).run, _batch(file, batch_size))
    marks = [time.perf_counter()]
    while marks[-1] - marks[0] < 1.1 * seconds or len(marks) <= _LEAST_CALLS + 1:
        call()
        marks.append(time.perf_counter())
    return np.diff(marks)[1 + len(marks) // 11 :]
