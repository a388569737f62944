import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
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


def test_int8_on_cuda_names_the_export_option():
    with pytest.raises(ProviderError, match="--quantize none"):
        Classifier(onnx_file(quantization="int8"), provider="cuda")


ASK_FOR_CUDA = """
import json, sys
from edgecnn_runtime import Classifier, ProviderError
from edgecnn_runtime.backends.onnx import import_onnxruntime
try:
    refusal = Classifier(sys.argv[1], provider="cuda").provider
except ProviderError as error:
    refusal = str(error)
print(json.dumps([refusal, Classifier(sys.argv[1], "auto").provider, import_onnxruntime().get_available_providers()]))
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
    message, automatic, built_with = json.loads(result.stdout)
    assert "CUDAExecutionProvider" in built_with
    assert re.match(r"(The library lib\S+ did not load|No [\w -]+), so CUDA did not start", message)
    assert automatic == "cpu"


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
