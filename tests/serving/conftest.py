import contextlib
import re
import subprocess
import sys

import pytest

SERVE = [sys.executable, "-c", "from edgecnn.cli import main; main()", "serve"]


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
