"""Each mistake gets one line that names its cause, exit code 2, and no files."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from specimens import EDGECNN, ROOT, command

MISTAKES = {
    "train --recipe egde": "The recipes are: edge",
    "train --data nowhere": "nowhere",
    "train --data junk.npz": "junk.npz",
    "train --label-column kind": "Give --data",
    **{
        f"{start} --data wide.npz --label-column kind": "no columns"
        for start in ("train", "build", "export run", "eval run", "shrink run", "parity model.onnx --source run")
    },
    "train --epochs 0": "--epochs",
    "train --seed -1": "--seed",
    "train --resume": "no unfinished training",
    "train --out junk.npz/run": "Cannot write",
    "build --max-drop 0.5": "such as 0.5%",
    "build --format onnx --c-array": "--format tflite",
    "build --resume": "no unfinished training",
    "export": "edgecnn train",
    "export nowhere.keras": "does not exist",
    "export junk.keras --scale 0..1": "junk.keras",
    "export junk.keras --scale wide": "--scale",
    "export junk.keras --labels junk.npz": "junk.npz",
    "export run --data wide.npz": "28",
    "export run --format onnx --c-array": "--format tflite",
    "export run --report run/model.keras": "would replace it",
    "export model.onnx --scale 0..1": "model.onnx",
    "parity model.onnx": "--source",
    "parity model.onnx --reference nowhere.npz": "nowhere.npz",
    "parity nowhere.onnx --source run": "nowhere.onnx",
    "eval model.onnx": "--data",
    "eval junk.onnx --data mnist-sample": "junk.onnx",
    "eval model.onnx --data wide.npz": "28",
    "shrink junk.keras": "--data",
    "bench junk.tflite": "junk.tflite",
    "bench model.onnx --batch-size 0": "--batch-size",
    "inspect junk.onnx": "junk.onnx",
    "inspect empty.tflite": "empty.tflite",
    "predict run junk.npz": "run",
    "serve junk.onnx": "junk.onnx",
}


@pytest.fixture(autouse=True)
def files(workspace):
    for suffix in ("npz", "keras", "onnx", "tflite"):
        Path(f"junk.{suffix}").write_bytes(b"\xff not what it says " * 9)
    Path("empty.tflite").touch()
    np.savez("wide.npz", x=np.zeros((20, 28, 40), np.uint8), y=np.arange(20) % 10)
    shutil.copytree(ROOT / "tests/formats/v1", "run")
    shutil.copy("run/model.onnx", ".")


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_is_named(line):
    before = set(Path().rglob("*"))
    result = command(*line.split())
    (error,) = (text for text in result.stderr.splitlines() if text.startswith("Error: "))
    assert (result.exit_code, result.stdout) == (2, "")
    assert MISTAKES[line] in error
    assert "unexpected" not in error
    assert set(Path().rglob("*")) == before


def test_a_missing_extra_is_named():
    program = "import sys; sys.modules['tensorflow'] = None; import edgecnn.cli; edgecnn.cli.main()"
    done = subprocess.run([sys.executable, "-c", program, "train"], capture_output=True, text=True)
    assert (done.returncode, "'train' extra" in done.stderr) == (2, True)


def test_help_imports_no_heavy_library():
    done = subprocess.run([sys.executable, "-X", "importtime", EDGECNN, "--help"], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"numpy", "tensorflow", "onnxruntime", "PIL", "fastapi"})
