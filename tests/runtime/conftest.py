import pytest

from runtime.shape_models import onnx_file, tflite_file


@pytest.fixture(params=["onnx", "tflite"])
def shapes_file(request, tmp_path):
    path = tmp_path / f"shapes.{request.param}"
    path.write_bytes(onnx_file() if request.param == "onnx" else tflite_file())
    return path
