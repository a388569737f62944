import csv
import io
import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from edgecnn.cli import app
from edgecnn_runtime.preprocessing import prepare
from runtime.shape_models import SHAPES, draw, onnx_file


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.onnx").write_bytes(onnx_file())
    Path("pictures").mkdir()
    for shape in SHAPES:
        draw(shape).save(f"pictures/{shape}.png")
    Image.new("L", (50, 50), 255).save("blank.png")


def run(*arguments):
    return CliRunner().invoke(app, ["predict", "model.onnx", *arguments])


def test_the_table_has_a_line_a_picture_and_blank_is_no_error():
    result = run("pictures", "blank.png")
    assert result.exit_code == 0
    assert [(line.split()[0], line.split()[-1]) for line in result.stdout.splitlines()] == [
        *((shape, f"pictures/{shape}.png") for shape in sorted(SHAPES)),
        ("(blank)", "blank.png"),
    ]


def test_bad_pictures_are_reported_and_the_rest_go_on():
    Path("pictures/damaged.png").write_bytes(b"nonsense")
    Path("empty").mkdir()
    result = run("absent.png", "empty", "pictures", "blank.png", "--json")
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.exit_code == 2
    assert [row.get("label", "error") for row in rows] == ["error", "error", "cross", "error", "ring", "zed", None]
    assert set(rows[0]) == {"input", "error"}
    assert set(rows[2]) == {"input", "label", "confidence", "unsure"}


def test_no_picture_in_a_folder_is_passed_over_without_a_word():
    Path("more").mkdir()
    for name in ("a.avif", "b.ppm", "c.jfif", "d.tga", ".e.png"):
        draw("ring").save(f"more/{name}")
    draw("ring").save("more/download", "PNG")
    result = run("more", "--json")
    rows = {row["input"]: row.get("label", "error") for row in map(json.loads, result.stdout.splitlines())}
    assert rows == {"more/a.avif": "ring", "more/b.ppm": "ring", "more/c.jfif": "ring", "more/d.tga": "error"}
    assert result.exit_code == 2
    assert "more/.e.png, more/download" in result.stderr


def test_top_k_ranks_no_more_labels_than_there_are():
    row = json.loads(run("pictures/zed.png", "--json", "--top-k", "10").stdout)
    confidences = [entry["confidence"] for entry in row["top"]]
    assert (row["top"][0]["label"], len(confidences)) == ("zed", 3)
    assert confidences == sorted(confidences, reverse=True)


def test_csv_has_even_rows_and_no_formulas():
    Path("model.onnx").write_bytes(onnx_file(labels=("=1+1", "@cross", "z,ed")))
    draw("ring").save("=SUM(A1).png")
    header, *rows = csv.reader(io.StringIO(run("=SUM(A1).png", "blank.png", "+absent", "--csv", "--top-k", "2").stdout))
    assert header == ["input", "label", "confidence", "label_2", "confidence_2", "error", "unsure"]
    assert rows[0][:2] == ["'=SUM(A1).png", "'=1+1"]
    assert rows[1] == ["blank.png", "", "", "", "", "", "true"]
    assert rows[2][5].startswith("'+absent: No such file")
    assert [len(row) for row in rows] == [7, 7, 7]


@pytest.mark.parametrize("form", [[], ["--csv"]])
def test_control_characters_and_stray_bytes_in_names_are_escaped(form):
    name = os.fsdecode(b"a\x1b[2J\n\xff.png")
    draw("ring").save(name)
    assert r"a\x1b[2J\n\udcff.png" in run(name, *form).stdout


def test_what_the_model_saw_is_shown_and_saved_without_spoiling_json():
    result = run("pictures/ring.png", "--json", "--show", "--save-input", "seen", "--provider", "auto")
    assert json.loads(result.stdout)["label"] == "ring"
    assert "Running on cpu." in result.stderr
    assert sum(line.startswith("|") for line in result.stderr.splitlines()) == 14
    expected = prepare("pictures/ring.png", (28, 28, 1), "ink")[..., 0]
    np.testing.assert_array_equal(read_png("seen/00001-ring.png"), expected)


def read_png(path):
    with Image.open(path) as image:
        return np.array(image)


def test_a_damaged_model_is_one_line_and_exit_code_2():
    Path("model.onnx").write_bytes(b"\0" + onnx_file())
    result = run("pictures")
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert "checksum" in result.stderr
