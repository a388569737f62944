"""The installed command, in a folder whose name has a space and Chinese characters."""

import json
import re
import subprocess

import numpy as np
import pytest
from PIL import Image

from specimens import EDGECNN, ROOT, json_of, striped_pictures


@pytest.fixture
def run(tmp_path):
    (folder := tmp_path / "我的 项目").mkdir()

    def run(*arguments):
        done = subprocess.run([EDGECNN, *map(str, arguments)], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert not re.search(r"tensorflow|absl|WARNING|INFO|oneDNN|Traceback", done.stdout + done.stderr)
        return done

    run.folder = folder
    return run


def test_train_and_then_export_find_each_other(run):
    trained = run("train", "--recipe", "quick", "--steps", 60)
    assert "sample" in trained.stderr
    assert re.search(r"a net of [\d,]+ parameters", trained.stderr)
    assert "Dense" not in trained.stderr
    exported = run("export", "--format", "tflite")
    assert "Using the last finished training" in exported.stderr
    assert sorted(path.name for path in run.folder.glob("runs/*/*.tflite")) == ["model.photo.tflite", "model.tflite"]
    assert json.loads(run("eval", "--json").stdout)["accuracy"] > 0.9


def test_a_few_colour_pictures_get_through_and_are_told_how_little_they_prove(run):
    for number, (pixels, label) in enumerate(zip(*striped_pictures(160, seed=4), strict=True)):
        if label < 3:
            (folder := run.folder / "照片" / ("猫", "a dog", "<b>")[label]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.kron(pixels, np.ones((2, 2, 1), np.uint8))).save(folder / f"{number}.PNG")
    done = run("build", "--data", "照片", "--out", "运行 1", "--json")
    result = json.loads(done.stdout)
    assert [(check["format"], check["images"]) for check in result["exports"]] == [("tflite", 24), ("onnx", 24)]
    assert result["verdict"] == "pass"
    assert "at least 50 test images" in done.stderr
    assert "anywhere from" in done.stderr
    assert (run.folder / "运行 1/report.html").exists()
    assert json.loads(run("predict", "运行 1/model.tflite", "照片/猫/4.PNG", "--json").stdout)["label"] == "猫"


def test_bench_gives_each_figure_for_each_file():
    files = [ROOT / "tests/formats/v1" / name for name in ("model.onnx", "model.tflite")]
    for file, timing in zip(files, json_of("bench", *files, "--seconds", 0.01, "--threads", 1), strict=True):
        assert timing["bytes"] == file.stat().st_size
        assert 0 < timing["median_latency"] <= timing["p99_latency"]
        assert [(rate["batch_size"], rate["threads"]) for rate in timing["throughput"]] == [(1, 1), (64, 1)]
        assert min(timing["load_seconds"], timing["memory_bytes"]) > 0
