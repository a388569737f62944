import os
from pathlib import Path

import pytest

import edgecnn

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


@pytest.fixture(scope="session")
def outside():
    """Real data and models that are no part of the project."""
    if "EDGECNN_TEST_DATA" not in os.environ:
        pytest.skip("EDGECNN_TEST_DATA is not set")
    return Path(os.environ["EDGECNN_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def digit_run(tmp_path_factory):
    """The default recipe, briefly trained on the MNIST sample. Tests leave its folder as it is."""
    return edgecnn.train(out=tmp_path_factory.mktemp("digits") / "run", steps=200)


@pytest.fixture(scope="session")
def digit_exports(digit_run, tmp_path_factory):
    """The folder of that run's default export: tensor and photo files in both formats."""
    folder = tmp_path_factory.mktemp("exports")
    result = edgecnn.export(digit_run.folder, out=folder, quantize="int8")
    assert all(check.shipped for check in result.exports)
    return folder
