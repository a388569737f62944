"""An export folder is always one consistent set."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import edgecnn
from edgecnn.errors import DataError, OutputError
from edgecnn.parity.reference_file import ReferenceFile
from edgecnn_runtime import Classifier
from specimens import ROOT, striped_pictures

pytestmark = pytest.mark.usefixtures("workspace")
REFERENCE = "out/parity/reference.npz"


def names_in(folder):
    return {path.name for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock"}


def gate():
    files = [path for path in Path("out").iterdir() if path.suffix in (".onnx", ".tflite")]
    result = edgecnn.check_parity(files, reference=REFERENCE)
    assert result.verdict == "pass"
    return {check.path.name: check.images for check in result.exports}


def numbered_stripes(name, count, seed=3):
    np.savez(name, **dict(zip("xy", striped_pictures(count, seed), strict=True)))
    return name


@pytest.fixture
def export(stripes):
    return lambda format="all", **options: edgecnn.export(stripes.path, format, quantize="none", out="out", **options)


def test_training_anew_removes_what_was_exported_from_the_model_before():
    edgecnn.build(numbered_stripes("first.npz", 400), "quick", "run", quantize="none", steps=40, tensorboard=True)
    Path("run/notes.txt").write_text("mine")
    edgecnn.train(numbered_stripes("second.npz", 400, seed=4), "softmax", "run", steps=2, force=True)
    assert names_in("run") == {"model.keras", "run.json", "pictures.npz", "notes.txt"}


def test_forcing_one_format_of_another_model_removes_the_other_formats_files(export, stripes, digit_run):
    export(data=stripes.data, c_array=True)
    edgecnn.export(digit_run.folder, "onnx", quantize="none", input="tensor", out="out", force=True)
    assert names_in("out") == {"model.onnx", "model.onnx.md", "model.onnx.png", "model.onnx.json", "reference.npz"}
    assert gate() == {"model.onnx": 2_000}


def test_a_file_that_edgecnn_did_not_write_is_never_removed(export, stripes):
    Path("out").mkdir()
    Path("out/model.tflite").write_text("mine")
    export("onnx", data=stripes.data, force=True)
    assert Path("out/model.tflite").read_text() == "mine"


@pytest.mark.parametrize("data", ["data.npz", None])
def test_corrected_labels_leave_no_file_with_the_old_ones(export, data):
    export(data=numbered_stripes("data.npz", 400), labels=list("abcd"))
    export("onnx", data=data, labels=list("abcx"))
    assert gate() == {"model.onnx": 280}
    assert Classifier("out/model.onnx").card.labels == tuple("abcx")


def test_one_format_again_keeps_the_other(export, stripes):
    export(data=numbered_stripes("data.npz", 400))
    export("onnx", data=numbered_stripes("more.npz", 1_000, seed=4))
    assert gate() == {"model.onnx": 700, "model.tflite": 700}


def test_the_tensor_file_again_keeps_the_photo_files_provable(digit_run, digit_exports):
    shutil.copytree(digit_exports, "out")
    edgecnn.export(digit_run.folder, "onnx", quantize="none", input="tensor", out="out")
    assert len(gate()) == 4


def test_a_real_reference_is_not_replaced_by_a_weaker_one(export):
    export(data=numbered_stripes("data.npz", 400))
    assert not export("onnx", scale="0..1").synthetic
    with pytest.raises(OutputError, match="280 labelled test pictures"):
        export("onnx", data=numbered_stripes("few.npz", 100, seed=4))
    Path("data.npz").rename("moved.npz")
    with pytest.raises(DataError, match="Give --data"):
        export("onnx", scale="0..1", force=True)
    Path("moved.npz").rename("data.npz")
    assert gate() == {"model.onnx": 280, "model.tflite": 280}


def test_a_reference_that_holds_its_pictures_serves_later_exports(export):
    export("onnx", data=numbered_stripes("data.npz", 400), embed_pictures=True)
    export("onnx", data="data.npz")
    Path("data.npz").unlink()
    export("tflite")
    assert gate() == {"model.onnx": 280, "model.tflite": 280}


def test_exporting_again_takes_the_pictures_out_of_a_version_1_reference():
    shutil.copytree(ROOT / "tests/formats/v1", "out")
    edgecnn.export("out", "onnx", quantize="none", input="tensor")
    assert not ReferenceFile.read(REFERENCE).holds_pictures
    assert gate() == {"model.onnx": 2_000, "model.tflite": 2_000}


def test_ctrl_c_among_the_renames_still_leaves_one_set(export, monkeypatch):
    export(data=numbered_stripes("data.npz", 400), labels=list("abcd"))
    rename, calls = Path.replace, iter(range(100))

    def interrupted(draft, path):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return rename(draft, path)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        export(data="data.npz", labels=list("wxyz"))
    assert len(gate()) == 2
    assert Classifier("out/model.onnx").card.labels == tuple("wxyz")
