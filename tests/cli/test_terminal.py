import os
import subprocess

import pytest

from runtime.shape_models import draw, onnx_file
from specimens import EDGECNN, command

LABELS = ("猫", "\x1b[2Jcross", "zed\x9b")


@pytest.fixture(autouse=True)
def files(workspace):
    (workspace / "model.onnx").write_bytes(onnx_file(labels=LABELS))
    draw("ring").save("ring.png")
    draw("cross").save("cross.png")


def test_piped_output_is_utf8_whatever_the_locale():
    windows = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    line = [EDGECNN, "predict", "model.onnx", "ring.png", "狗.png"]
    done = subprocess.run(line, env=windows, capture_output=True)
    assert done.stdout.decode().startswith("猫")
    assert "狗.png" in done.stderr.decode()


@pytest.mark.parametrize("line", ["inspect model.onnx", "predict model.onnx cross.png", "predict model.onnx . --csv"])
def test_escape_codes_in_labels_are_shown_and_not_sent(line):
    output = command(*line.split()).output
    assert "\\x1b[2Jcross" in output
    assert {"\x1b", "\x9b"}.isdisjoint(output)
