"""`bench`: how quick and how heavy a file is."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgecnn.commands.cuda_check import CudaCheck, check_cuda
from edgecnn.errors import UsageError
from edgecnn.files import StrPath
from edgecnn.models.model_files import ModelFile, open_model_file
from edgecnn.models.timing import synthetic_batch, time_calls
from edgecnn_runtime.backends import Provider
from edgecnn_runtime.card import Format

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
    busy: bool
    """Whether other programs were using the CPU, which makes these times too long."""
    cuda: CudaCheck | None = None
    on_cpu: "Timing | None" = None
    """For a file that ran on CUDA, the same figures on the CPU."""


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


def _time_file(file: ModelFile, batch_sizes: Sequence[int], threads: Sequence[int], seconds: float) -> Timing:
    command = [
        sys.executable,
        "-P",
        "-c",
        _COLD_START,
        str(file.path),
        file.provider,
        json.dumps(synthetic_batch(file, 1).shape),
    ]
    load_seconds, memory = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    single = time_calls(file, 1, 1, seconds)
    batched = [(size, time_calls(file, size, count, seconds)) for count in threads for size in batch_sizes]
    throughput = tuple(Throughput(size, calls.threads, size / float(calls.durations.mean())) for size, calls in batched)
    busy = single.was_short_of_cores or any(calls.was_short_of_cores for _, calls in batched)
    facts = file.path, file.format, file.precision.name, file.provider, len(file.content)
    latencies = single.latency, float(np.percentile(single.durations, 99))
    timing = Timing(*facts, load_seconds, memory, *latencies, throughput, busy)
    if file.provider == "cpu":
        return timing
    on_cpu = open_model_file(file.path)
    return replace(timing, cuda=check_cuda(file, on_cpu), on_cpu=_time_file(on_cpu, batch_sizes, threads, seconds))
