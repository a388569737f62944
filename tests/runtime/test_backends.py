import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from other_runtimes import HOME

import edgecnn_runtime
from edgecnn_runtime import Classifier, ModelFileError, ProviderError
from edgecnn_runtime.backends import TensorSpec, open_backend
from edgecnn_runtime.backends.cuda import refusal
from runtime.shape_models import bare_onnx, expected_probabilities, noise, onnx_file, tflite_file


@pytest.mark.parametrize("count", [1, 4, 7])
@pytest.mark.parametrize("declared", ["N", 1, 4])
def test_any_batch_size_runs_whatever_the_file_declares(declared, count):
    backend = open_backend(bare_onnx(declared).SerializeToString())
    np.testing.assert_allclose(backend.run(noise(count)), expected_probabilities(noise(count)), atol=1e-5)


def test_tensors_are_described():
    assert open_backend(onnx_file()).input == TensorSpec((None, 28, 28, 1), np.dtype("uint8"), 0.0, 0)
    assert open_backend(tflite_file()).output == TensorSpec((1, 3), np.dtype("float32"), 0.0, 0)


@pytest.mark.parametrize("content", [b"", b"not a model", b"\x1c\0\0\0TFL3 and then nonsense"])
def test_a_file_that_the_library_cannot_load_is_refused(content):
    with pytest.raises(ModelFileError, match="cannot be loaded"):
        open_backend(content)


def test_a_model_with_two_outputs_is_refused():
    with pytest.raises(ModelFileError, match="1 inputs and 2 outputs"):
        open_backend(bare_onnx(outputs=("probabilities", "logits")).SerializeToString())


@pytest.mark.parametrize(
    ("options", "cause"), [({"provider": "gpu"}, "cpu, cuda, auto"), ({"threads": 0}, "1 or more")]
)
def test_unknown_settings_are_refused(options, cause):
    with pytest.raises(ProviderError, match=cause):
        open_backend(onnx_file(), **options)


def test_cuda_is_refused_with_the_way_out_and_auto_takes_the_cpu(shapes_file):
    with pytest.raises(ProviderError, match=r"'cuda' extra|--format onnx"):
        Classifier(shapes_file, provider="cuda")
    assert Classifier(shapes_file, provider="auto").provider == "cpu"


@pytest.fixture
def cpu_as_cuda(monkeypatch):
    """The CPU's provider under CUDA's name, which passes every check but that of the device."""
    monkeypatch.setattr("edgecnn_runtime.backends.onnx.CUDA", "CPUExecutionProvider")
    monkeypatch.setattr(
        "edgecnn_runtime.backends.onnx.open_on_cuda",
        lambda onnxruntime, opener: onnxruntime.InferenceSession(*opener.args, ["CPUExecutionProvider"]),
    )


def test_an_int8_file_is_handed_to_cuda(cpu_as_cuda):
    assert Classifier(onnx_file(quantization="int8"), provider="cuda").provider == "cuda"


def test_a_provider_that_starts_but_cannot_run_is_found_out_on_loading(cpu_as_cuda):
    fails_on_one_picture = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> pairs (float[N, 3] x) => (float[M, 2] y) '
        "<int64[2] shape = {-1, 2}> { y = Reshape(x, shape) }"
    ).SerializeToString()
    with pytest.raises(ProviderError, match="so CUDA did not start"):
        open_backend(fails_on_one_picture, "cuda")
    with pytest.warns(RuntimeWarning, match="runs on the CPU"):
        assert open_backend(fails_on_one_picture, "auto").provider == "cpu"


ASK_FOR_CUDA = """
import json, sys, warnings
from edgecnn_runtime import Classifier, ProviderError
from edgecnn_runtime.backends.onnx import import_onnxruntime
try:
    refusal = Classifier(sys.argv[1], provider="cuda").provider
except ProviderError as error:
    refusal = str(error)
with warnings.catch_warnings(record=True) as warned:
    automatic = Classifier(sys.argv[1], "auto").provider
print(json.dumps([refusal, automatic, str(warned[-1].message), import_onnxruntime().get_available_providers()]))
"""


@pytest.mark.skipif(not (HOME / "gpu").exists(), reason="onnxruntime-gpu is not installed: see .ci/install-runtimes")
def test_onnxruntime_gpu_without_a_gpu_refuses_cuda_and_prints_nothing(tmp_path):
    (tmp_path / "model.onnx").write_bytes(onnx_file())
    result = subprocess.run(
        [HOME / "gpu/bin/python", "-c", ASK_FOR_CUDA, tmp_path / "model.onnx"],
        env={**os.environ, "PYTHONPATH": str(Path(edgecnn_runtime.__file__).parents[1]), "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert result.stderr == ""
    message, automatic, warning, built_with = json.loads(result.stdout)
    assert "CUDAExecutionProvider" in built_with
    assert re.match(r"(The library lib\S+ did not load|No [\w -]+), so CUDA did not start", message)
    assert (automatic, warning) == ("cpu", f"The model runs on the CPU. {message}")


SIGNATURES = "/onnxruntime_src/cuda_call.cc:154 std::conditional_t<THRW, void, Status> onnxruntime::CudaCall(...) " * 7
NOT_LOADED = "[E:onnxruntime:Default] FAIL : Failed to load library /site/libonnxruntime_providers_cuda.so with error: "


@pytest.mark.parametrize(
    ("complaints", "opening"),
    [
        (NOT_LOADED + "libcuda.so.1: cannot open shared object file", "No NVIDIA driver is installed"),
        (NOT_LOADED + "libcudnn.so.9: cannot open shared object file", "The library libcudnn.so.9 did not load"),
        (SIGNATURES + "CUDA failure 35: CUDA driver version is insufficient ; GPU=-1", "The NVIDIA driver is missing"),
        (SIGNATURES + "CUDA failure 100: no CUDA-capable device is detected ; GPU=-1", "No CUDA-capable device is"),
        (SIGNATURES + "CUDA failure 2: out of memory ; GPU=0 ; hostname=a", "Out of memory, so"),
    ],
)
def test_a_cuda_error_opens_with_its_cause_and_names_the_driver(complaints, opening):
    message = str(refusal(complaints, "13.0"))
    assert message.startswith(opening)
    assert "CUDA 13" in message
    assert "driver 580" in message
    assert len(message) < 300
