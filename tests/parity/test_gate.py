"""The `parity` command as a CI job sees it."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import stock

import edgecnn
from edgecnn.parity.reference_file import ReferenceFile
from edgecnn.parity.reports import to_junit, to_markdown
from specimens import command, json_of

pytestmark = pytest.mark.usefixtures("workspace")
KEYS = {"path", "format", "quantization", "bytes", "verdict", "images", "source_accuracy", "accuracy", "lost", "gained"}
KEYS |= {"disagreements", "drop_upper_bound"}


@pytest.fixture
def reference(digit_exports):
    return digit_exports / "parity" / "reference.npz"


@pytest.mark.parametrize("budget", [[], ["--max-drop", "1%"]])
def test_the_reference_gives_the_verdict_that_the_source_does(digit_run, digit_exports, reference, budget):
    files = [digit_exports / name for name in ("model.onnx", "model.tflite", "model.photo.tflite")]
    direct = json_of("parity", *files, "--source", digit_run.folder, *budget)
    stored = json_of("parity", *files, "--reference", reference, *budget)
    assert direct == stored
    assert stored["verdict"] == "pass"
    assert stored["exports"][0].keys() >= KEYS
    assert {"numpy", "onnxruntime"} <= stored["environment"]["versions"].keys()


def test_the_reference_needs_no_tensorflow(digit_exports, reference):
    program = (
        "import sys; sys.modules.update(tensorflow=None, keras=None, onnx=None); import edgecnn.cli as c; c.main()"
    )
    files = [digit_exports / "model.onnx", digit_exports / "model.tflite"]
    arguments = ["parity", *files, "--reference", reference, "--report", "report.html"]
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stderr, done.stdout.count(": pass.")) == (0, "", 2)


@pytest.mark.parametrize(("extra", "code", "outcome"), [([], 3, "failure"), (["--allow-unproven"], 0, "skipped")])
def test_unproven_exits_3_unless_allowed(digit_exports, reference, extra, code, outcome):
    Path("summary.md").write_text("An earlier step\n")
    reports = ["--junit", "junit.xml", "--markdown", "summary.md"]
    result = command(
        "parity", digit_exports / "model.onnx", "--reference", reference, "--max-drop", "0.0001%", *reports, *extra
    )
    assert result.exit_code == code
    assert "enough to decide" in ElementTree.parse("junit.xml").find(f"testsuite/testcase/{outcome}").get("message")
    assert Path("summary.md").read_text().startswith("An earlier step\n## Parity: unproven")


def test_a_fail_exits_1(digit_exports, reference):
    stored = ReferenceFile.read(reference).load()
    doubting = replace(stored.tensor, probabilities=0.9 * stored.tensor.probabilities + 0.01)
    Path("other.npz").write_bytes(ReferenceFile.of(replace(stored, tensor=doubting), Path("other.npz")).to_bytes())
    result = json_of("parity", digit_exports / "model.onnx", "--reference", "other.npz", exit_code=1)
    assert (result["verdict"], result["exports"][0]["shipped"]) == ("fail", False)


def test_a_cut_reference_or_model_exits_2(digit_exports, reference):
    shutil.copy(digit_exports / "model.onnx", ".")
    Path("cut.npz").write_bytes(reference.read_bytes()[:-100])
    Path("cut.onnx").write_bytes(Path("model.onnx").read_bytes()[:-1])
    for file, stored in (("model.onnx", "cut.npz"), ("cut.onnx", reference)):
        result = command("parity", file, "--reference", stored)
        assert (result.exit_code, "damaged" in result.stderr) == (2, True)


def test_hostile_names_stay_text_in_junit_and_markdown(digit_exports, reference):
    result = edgecnn.check_parity(digit_exports / "model.onnx", reference=reference)
    name = "<b>&|*x*\x01[a](b).onnx"
    result = replace(result, exports=(replace(result.exports[0], path=Path(name)),))
    assert ElementTree.fromstring(to_junit(result)).find(".//testcase").get("name") == name.replace("\x01", "\ufffd")
    assert "| \\<b\\>\\&\\|\\*x\\*\x01\\[a\\](b).onnx | onnx |" in to_markdown(result)


def test_the_stock_tools_files_are_judged_against_their_source(stripes, tmp_path):
    calibration = stripes.calibration / np.float32(255)
    floats = stock.to_float_onnx(stripes.model, tmp_path / "float.onnx")
    tflite = stock.to_int8_tflite(stripes.model, calibration, tmp_path / "int8.tflite")
    checks = edgecnn.check_parity([floats, tflite], stripes.path, stripes.data).exports
    assert [(check.verdict, check.quantization) for check in checks] == [("pass", "none"), ("pass", "int8")]
    assert edgecnn.evaluate(tflite, stripes.data).accuracy == checks[1].accuracy
