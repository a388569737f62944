"""Whether a file really runs on the GPU, and answers there as it does on the CPU."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from edgecnn.models.model_files import ModelFile
from edgecnn_converters.conventions import RAW_PIXELS
from edgecnn_converters.io_spec import synthetic_pictures
from edgecnn_runtime.backends.onnx import OnnxBackend
from edgecnn_runtime.precision import FLOAT

_PICTURES = 64
_HEAVY_OPS = ("Conv", "Gemm", "MatMul")


@dataclass(frozen=True)
class CudaCheck:
    ops_on_gpu: dict[str, int]
    ops_on_cpu: dict[str, int]
    largest_difference: float | None
    """Between a probability on the GPU and on the CPU, over synthetic pictures. None if one is not finite."""
    verdict: Literal["pass", "fail"]
    reason: str


def check_cuda(on_gpu: ModelFile, on_cpu: ModelFile) -> CudaCheck:
    pictures = synthetic_pictures(on_gpu.io.shape, _PICTURES)
    on_gpu, on_cpu = on_gpu.fed_as(RAW_PIXELS), on_cpu.fed_as(RAW_PIXELS)
    placement = OnnxBackend(on_gpu.content, on_gpu.provider, 1).placement(on_gpu.raw_input(pictures[:1]))
    difference = float(np.abs(on_gpu.predict(pictures) - on_cpu.predict(pictures)).max())
    return judge_cuda(placement["cuda"], placement["cpu"], difference, _tolerance(on_gpu))


def _tolerance(file: ModelFile) -> float:
    """CUDA computes an int8 file in float, between its roundings. Another tool's file may compute in fp16 there."""
    assert FLOAT.match_tolerance
    is_float32 = file.card and not file.precision.integer_arithmetic
    return FLOAT.match_tolerance if is_float32 else file.precision.wiring_tolerance


def judge_cuda(ops_on_gpu: Counter[str], ops_on_cpu: Counter[str], difference: float, tolerance: float) -> CudaCheck:
    faults = []
    if stranded := [op for op in ops_on_cpu if any(heavy in op for heavy in _HEAVY_OPS)]:
        faults.append(f"{', '.join(stranded)} ran on the CPU.")
    if not difference <= tolerance:
        faults.append(f"Its probabilities differ from the CPU's by {difference:.2g}, over the {tolerance:g} allowed.")
    success = f"Every convolution and dense layer ran on the GPU, within {tolerance:g} of the CPU's probabilities."
    return CudaCheck(
        dict(ops_on_gpu),
        dict(ops_on_cpu),
        difference if np.isfinite(difference) else None,
        "fail" if faults else "pass",
        " ".join(faults) or success,
    )
