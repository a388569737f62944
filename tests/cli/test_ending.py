"""How `build` and `export` end: one table, the file to ship and the report."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

import edgecnn
from edgecnn.cli.verdicts import show_export
from edgecnn.parity.results import Attempt
from specimens import command


@pytest.fixture(scope="module")
def digits(digit_run, tmp_path_factory):
    return edgecnn.export(digit_run.folder, out=tmp_path_factory.mktemp("ending"), c_array=True, max_drop="2%")


@pytest.fixture
def ending(capsys):
    def show(result, verbose=False):
        code = show_export(result, Path("run/report.html"), True, False, verbose)
        return code, capsys.readouterr().out.strip().splitlines()

    return show


def test_a_digit_model_ends_with_one_latency_a_file_no_reasons_and_the_photo_file_for_apps(digits, ending):
    code, lines = ending(digits)
    text = "\n".join(lines)
    assert (code, lines[0].split()[0], lines[-1]) == (0, "File", f"Report: {Path('run/report.html')}")
    assert len(lines) <= 10
    assert len(re.findall(r"\d [um]s", text)) == len(digits.exports) == 4
    assert re.search(r"Ship \S+model.photo.tflite in an app", text)
    assert re.search(r"Ship \S+model.tflite .*microcontroller", text)
    assert f"{digits.exports[0].bytes / 1000:.1f} kB of flash" in text
    assert not any(check.reason in text for check in digits.exports)
    assert all(check.reason in "\n".join(ending(digits, verbose=True)[1]) for check in digits.exports)


@pytest.mark.parametrize("failing", range(5))
def test_whatever_goes_wrong_is_told_in_15_lines(digits, ending, failing):
    tried = tuple(Attempt(name, 1, "fail", f"Bad {name}.") for name in ("int8", "int8-weights", "fp16", "none"))
    checks = [replace(check, quantization="none", tried=tried, poor="It is poor.") for check in digits.exports]
    for number in range(4 - failing, 4):
        checks[number] = replace(checks[number], verdict="fail", shipped=False, reason=f"Fault {number}.")
    code, lines = ending(replace(digits, exports=tuple(checks)))
    text = "\n".join(lines)
    assert (code, len(lines) <= 15, "It is poor." in text, "Ship " in text) == (min(failing, 1), True, True, False)
    assert len(re.findall(r"fail, so not written. Fault \d", text)) == failing
    assert ("Bad int8." in text) == (not failing)
    assert ("model.tflite (as C" in text) == (failing < 4)


def test_a_colour_model_is_told_to_ship_the_plain_file(stripes, workspace):
    shown = command("export", stripes.path, "--data", stripes.data, "--out", "out", "--report", "page.html").stdout
    assert f"Ship {Path('out/model.tflite')}: it takes the picture as 12x12 RGB pixels. Only digit models" in shown
    assert "Report: page.html" in shown
    assert "arena" in command("inspect", "out/model.tflite").stdout


def test_the_table_of_layers_is_behind_verbose(workspace):
    assert re.search(r"Dense +10 +7,850", command("train", "--recipe", "softmax", "--steps", 1, "--verbose").stderr)


def test_no_onnx_file_is_offered_in_place_of_a_c_array_that_failed(digits, ending):
    checks = (replace(c, verdict="fail", shipped=False) if c.format == "tflite" else c for c in digits.exports)
    assert "Ship" not in "\n".join(ending(replace(digits, exports=tuple(checks)))[1])
