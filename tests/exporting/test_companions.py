"""What goes with an export: the note, the C array and the standard metadata; and `inspect`."""

import re
import shutil
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import layers
from other_runtimes import FILES

import edgecnn
from edgecnn.errors import OutputError, UsageError
from edgecnn_converters.tflite.flatbuffer import unpack
from specimens import command, json_of, mistakes_shown, striped_pictures, wiring_check_of

LABELS = ['say "hi" \\', "??/ */ `x` | <b>", "猫1", "two\nlines"]


@pytest.fixture(scope="module")
def export_for_micro(stripes, tmp_path_factory):
    data = tmp_path_factory.mktemp("numbered") / "data.npz"
    np.savez(data, **dict(zip("xy", striped_pictures(60, seed=3), strict=True)))
    return lambda folder, **options: edgecnn.export(
        stripes.path, "tflite", data=data, scale="0..1", labels=LABELS, out=folder, **options
    )


@pytest.fixture(scope="module")
def micro_folder(export_for_micro, tmp_path_factory):
    export_for_micro(folder := tmp_path_factory.mktemp("micro"), quantize="int8", c_array=True)
    return folder


@pytest.mark.parametrize("name", FILES)
def test_the_notes_code_gives_the_notes_figures_and_wrong_wiring_does_not(digit_exports, name, monkeypatch):
    monkeypatch.chdir(digit_exports)
    note, variables = Path(f"{name}.md").read_text(), {}
    exec(re.search(r"```python\n(.*?)```", note, re.S)[1], variables)
    np.testing.assert_allclose(variables["probabilities"], wiring_check_of(name)[1], atol=1e-3)
    assert mistakes_shown(name) >= {"transposed", "upside-down", "scaled"}


def test_a_colour_models_wiring_check_shows_every_mistake(micro_folder):
    assert len(mistakes_shown(micro_folder / "model.tflite")) == 5


def test_a_note_does_not_claim_a_mistake_that_no_picture_shows(tmp_path):
    """The model reads the mean colour alone."""
    model = keras.Sequential([keras.Input((8, 12, 3)), layers.GlobalAveragePooling2D(), layers.Dense(3, "softmax")])
    model.layers[-1].set_weights([5 * np.eye(3), np.zeros(3)])
    (check,) = edgecnn.export(model, "onnx", quantize="none", scale="0..1", out=tmp_path).exports
    note = Path(f"{check.path}.md").read_text()
    assert mistakes_shown(check.path) == {"BGR", "planar", "scaled"}
    assert "look for BGR, or planar channels (CHW), or values scaled to 0..1." in note
    assert "cannot detect a transposed picture, or an upside-down picture," in note


def test_a_later_export_renews_the_c_array_and_never_takes_fp16(export_for_micro, micro_folder, tmp_path):
    shutil.copytree(micro_folder, tmp_path / "out")
    (check,) = export_for_micro(tmp_path / "out", quantize="none").exports
    assert f"kModelBytes = {check.bytes};" in (tmp_path / "out/model.h").read_text()
    with pytest.raises(UsageError, match="fp16"):
        export_for_micro(tmp_path / "out", quantize="fp16")


def test_an_unproven_int8_file_is_not_written_for_a_c_array_and_float_does_not_stand_in(export_for_micro, tmp_path):
    (check,) = export_for_micro(tmp_path, c_array=True).exports
    assert (check.quantization, check.verdict, check.shipped) == ("int8", "unproven", False)
    assert "int8 in every layer, and that is not proven" in check.notes[-1]
    assert not list(tmp_path.glob("model.*"))


def test_the_users_own_header_is_not_replaced(export_for_micro, tmp_path):
    (tmp_path / "model.h").write_text("int mine;")
    with pytest.raises(OutputError, match=r"model\.h was not written by edgecnn"):
        export_for_micro(tmp_path, c_array=True)


def test_labels_stay_one_line_each_in_the_zip_and_the_note(micro_folder):
    with zipfile.ZipFile(micro_folder / "model.tflite") as archive:
        assert archive.read("labels.txt").decode().splitlines() == [*LABELS[:3], "two lines"]
    assert r"| 1 | ??/ \*/ \`x\` \| \<b\> |" in (micro_folder / "model.tflite.md").read_text()


def test_constants_are_aligned_for_kernels_that_read_them_in_place(digit_exports):
    content = (digit_exports / "model.photo.tflite").read_bytes()
    start = np.frombuffer(content, np.uint8).ctypes.data
    assert {(b.data.ctypes.data - start) % 16 for b in unpack(content).buffers if b.data is not None} == {0}


@pytest.mark.parametrize(("name", "runtime"), [("model.onnx", "onnxruntime 1.12"), ("model.tflite", "TFLite 1.14")])
def test_inspect_accounts_for_every_byte(digit_exports, name, runtime):
    found = json_of("inspect", digit_exports / name)
    assert found["labels"] == list("0123456789")
    assert found["oldest_runtime"].startswith(runtime)
    assert [layer["precision"] for layer in found["layers"]] == ["int8"] * 5
    assert found["layers"][-1]["bytes"] == 576 * 10
    assert (found["plan"]["precision"], found["plan"]["float_layers"]) == ("int8", [])
    assert sum(found["bytes_by_use"].values()) == (digit_exports / name).stat().st_size


def test_inspect_reads_a_strangers_model_without_data_or_scaling(stripes):
    result = command("inspect", stripes.path)
    assert "N x 12 x 12 x 3" in result.stdout
    assert re.search(r"3 x 3 x 12 x 16 +float32 +6,912", result.stdout)
