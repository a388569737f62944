import os
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from edgecnn.commands.cuda_check import check_cuda, judge_cuda
from edgecnn.models.model_files import open_model_file
from edgecnn.models.timing import Calls
from edgecnn_runtime.card import seal
from runtime.shape_models import _weights, onnx_file
from specimens import command, json_of

QUICK = "--seconds", 0.1, "--threads", 1, "--batch-size", 1


@pytest.fixture
def model(tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(onnx_file())
    return path


@pytest.fixture
def contested_core():
    """This thread shares one core with three processes that never rest."""
    if not hasattr(os, "sched_setaffinity"):
        pytest.skip("processes cannot be pinned here")
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    rivals = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(3)]
    yield
    for rival in rivals:
        rival.kill()
        rival.wait()
    os.sched_setaffinity(0, cores)


@pytest.mark.usefixtures("contested_core")
def test_bench_warns_on_a_busy_machine(model):
    result = command("bench", model, *QUICK, "--json")
    assert '"busy": true' in result.stdout
    assert "Warning: the machine was busy" in result.stderr


@pytest.mark.parametrize(
    ("threads", "own", "others", "short"),
    [(1, 0.99, 3.0, False), (1, 0.5, 0.0, True), (2, 0.9, 2.0, False), (2, 0.9, 3.0, True), (8, 0.9, 0.1, False)],
)
def test_a_second_of_calls_on_four_cores_is_short_of_them_only_where_it_had_to_wait(
    monkeypatch, threads, own, others, short
):
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    assert Calls(np.full(10, 0.1), threads, own, others).was_short_of_cores == short


def test_latency_leaves_out_the_wait_for_a_core():
    assert Calls(np.full(10, 0.11), 1, cpu_seconds=0.1, others_cpu_seconds=1.0).latency == pytest.approx(0.01)


def test_a_file_that_stays_on_the_cpu_fails_the_cuda_check(model, monkeypatch):
    """A CPU session that calls itself CUDA, as after a silent fallback."""
    monkeypatch.setattr(
        "edgecnn_runtime.backends.onnx.open_on_cuda",
        lambda onnxruntime, opener: onnxruntime.InferenceSession(*opener.args[:2], ["CPUExecutionProvider"]),
    )
    monkeypatch.setattr("edgecnn.commands.bench._COLD_START", "print([0.1, 1000])")
    (timing,) = json_of("bench", model, *QUICK, "--provider", "cuda", exit_code=1)
    assert (timing["provider"], timing["on_cpu"]["provider"]) == ("cuda", "cpu")
    assert timing["cuda"] == {
        "ops_on_gpu": {},
        "ops_on_cpu": {"Cast": 1, "Flatten": 1, "MatMul": 1, "Softmax": 1},
        "largest_difference": 0.0,
        "verdict": "fail",
        "reason": "MatMul ran on the CPU.",
    }
    table = command("bench", model, *QUICK, "--provider", "cuda").stdout
    assert "1 Cast, 1 Flatten, 1 MatMul, 1 Softmax" in table
    assert "on CUDA: fail. MatMul ran on the CPU." in table


@pytest.mark.parametrize(("quantization", "faulted"), [("none", True), ("int8", False)])
def test_only_an_int8_file_may_differ_by_a_rounding_on_the_gpu(tmp_path, quantization, faulted):
    content = onnx_file(quantization=quantization)
    (tmp_path / "cpu.onnx").write_bytes(content)
    (tmp_path / "gpu.onnx").write_bytes(seal(content.replace(_weights().tobytes(), (_weights() * 1.02).tobytes())))
    check = check_cuda(open_model_file(tmp_path / "gpu.onnx"), open_model_file(tmp_path / "cpu.onnx"))
    assert ("differ from the CPU's" in check.reason) == faulted


def test_other_answers_on_the_gpu_fail_the_cuda_check(model, tmp_path):
    content = model.read_bytes().replace(b"edgecnn", b"another")
    (tmp_path / "cpu.onnx").write_bytes(content)
    (tmp_path / "gpu.onnx").write_bytes(content.replace(_weights().tobytes(), (_weights() / 2).tobytes()))
    check = check_cuda(open_model_file(tmp_path / "gpu.onnx"), open_model_file(tmp_path / "cpu.onnx"))
    assert "differ from the CPU's" in check.reason


@pytest.mark.parametrize(
    ("on_cpu", "difference", "tolerance", "verdict"),
    [
        ({"Gather": 1}, 1e-6, 1e-4, "pass"),
        ({"FusedConv": 1}, 1e-6, 1e-4, "fail"),
        ({}, 1e-3, 1e-4, "fail"),
        ({}, 1e-3, 1e-2, "pass"),
        ({}, float("nan"), 1e-4, "fail"),
    ],
)
def test_the_cuda_check_wants_heavy_ops_on_the_gpu_and_the_cpus_answers(on_cpu, difference, tolerance, verdict):
    assert judge_cuda(Counter(Conv=3), Counter(on_cpu), difference, tolerance).verdict == verdict
