import contextlib
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

import edgecnn
from edgecnn.data import open_data
from edgecnn.models.tensorflow_setup import require_tensorflow

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ["EDGECNN_CACHE"] = ""
# The nets here are too small to gain from threads, and `make test` runs two workers.
for variable in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
require_tensorflow("Testing")

FASHION = Path("/usr/share/datasets/fashion-mnist")
SERVE = [sys.executable, "-c", "from edgecnn.cli import main; main()", "serve"]


@pytest.fixture(scope="session")
def outside():
    """Real data and models that are no part of the project."""
    if "EDGECNN_TEST_DATA" not in os.environ:
        pytest.skip("EDGECNN_TEST_DATA is not set")
    return Path(os.environ["EDGECNN_TEST_DATA"]).resolve()


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def serving(tmp_path_factory):
    """Runs the real command on a model's bytes. Gives the process, with its address as `url`."""

    @contextlib.contextmanager
    def start(content, *options):
        model = tmp_path_factory.mktemp("served") / "model.onnx"
        model.write_bytes(content)
        with subprocess.Popen([*SERVE, model, "--port", "0", *options], stderr=subprocess.PIPE, text=True) as server:
            try:
                server.url = re.search(r"http://\S+", server.stderr.readline())[0]
                yield server
            finally:
                server.kill()

    return start


@pytest.fixture(scope="session")
def digit_run(tmp_path_factory):
    """The default recipe, briefly trained on the MNIST sample. Tests leave its folder as it is."""
    return edgecnn.train(out=tmp_path_factory.mktemp("digits") / "run", steps=200)


@pytest.fixture(scope="session")
def digit_exports(digit_run, tmp_path_factory):
    """The folder of that run's export: int8 tensor and photo files in both formats."""
    folder = tmp_path_factory.mktemp("exports")
    result = edgecnn.export(digit_run.folder, out=folder, quantize="int8")
    assert all(check.shipped for check in result.exports)
    return folder


@pytest.fixture(scope="session")
def stripes(tmp_path_factory):
    """A stranger's colour model with its data. See `specimens.Stripes`."""
    from specimens import Stripes

    return Stripes.make(tmp_path_factory.mktemp("stripes"))


@pytest.fixture(scope="session")
def outside_data(outside, tmp_path_factory):
    """By name, a data set with fewer training images, which are only needed to calibrate."""
    folder = tmp_path_factory.mktemp("outside")

    def shortened(name):
        path = folder / f"{name}.npz"
        if name == "fashion" and not FASHION.is_dir():
            pytest.skip("Debian's dataset-fashion-mnist is not installed")
        if not path.exists():
            if name == "cifar10":
                with tarfile.open(outside / "cifar10-jpeg.tar.gz") as archive:
                    archive.extractall(folder / name, filter="data")
            whole = open_data({"mnist": outside / "mnist", "fashion": FASHION, "cifar10": folder / name}[name])
            train, test = (
                whole.train.balanced_sample(10_000),
                whole.test.balanced_sample(10_000 if name == "cifar10" else 3_000),
            )
            shape = (32, 32, 3) if name == "cifar10" else (28, 28, 1)
            np.savez(
                path, x_train=train.pixels(shape), y_train=train.labels, x_test=test.pixels(shape), y_test=test.labels
            )
        return path

    return shortened
