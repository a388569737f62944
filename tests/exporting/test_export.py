"""What `export` ships, what it refuses, and what it leaves on the disk."""

import errno
from pathlib import Path

import numpy as np
import pytest

import edgecnn
from edgecnn.errors import DataError, OutputError, UsageError
from edgecnn.files import locked
from edgecnn_converters.converter import Converter
from edgecnn_converters.fused import fusion
from edgecnn_runtime import Classifier
from specimens import STRIPE_CLASSES, command, striped_pictures

pytestmark = pytest.mark.usefixtures("workspace")


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def few_stripes(count=60, name="few.npz", labels=None):
    pictures, truth = striped_pictures(count, seed=3)
    np.savez(name, x_train=pictures, y_train=truth, x_test=pictures, y_test=truth if labels is None else labels)
    return name


def test_a_strangers_model_needs_only_its_data(stripes):
    result = command("export", stripes.path, "--data", stripes.data)
    assert result.exit_code == 0, result.output
    assert "Input scaling: 0..1" in result.stderr
    assert "0 = blue across, 1 = blue down" in result.stderr
    for format in ("onnx", "tflite"):
        card = Classifier(f"exports/stripes/model.{format}").card
        assert (card.labels, card.quantization, card.preprocessing) == (STRIPE_CLASSES, "int8", "resize")


def test_classes_in_keras_alphabetical_order_are_found_by_accuracy(stripes):
    pictures, truth = striped_pictures(400, seed=3)
    np.savez("numbers.npz", x=pictures, y=np.array([1, 10, 2, 3])[truth])
    edgecnn.export(stripes.model, "onnx", quantize="none", data="numbers.npz", out="out")
    assert Classifier("out/model.onnx").card.labels == ("1", "10", "2", "3")


def test_without_data_a_float_file_is_checked_on_synthetic_pictures(stripes):
    Path("labels.txt").write_text("0 a b\r\n1 猫\r\n2 c\r\n3 d\r\n", "utf-8-sig")
    with pytest.raises(UsageError, match="--scale"):
        edgecnn.export(stripes.path)
    with pytest.raises(UsageError, match="--data"):
        edgecnn.export(stripes.path, quantize="int8", scale="0..1")
    result = edgecnn.export(stripes.path, "tflite", scale="0..1", labels="labels.txt")
    (check,) = result.exports
    assert (result.synthetic, check.verdict, check.quantization) == (True, "pass", "fp16")
    assert "synthetic" in check.reason
    assert Classifier(check.path).card.labels == ("a b", "猫", "c", "d")


def test_an_original_near_chance_is_an_error_and_never_a_pass(stripes):
    data = few_stripes(400, labels=np.random.default_rng(0).integers(0, 4, 400))
    with pytest.raises(DataError, match="near chance"):
        edgecnn.export(stripes.path, "onnx", data=data, scale="0..1")
    assert not Path("exports").exists()


@pytest.fixture
def export_again(stripes, workspace):
    """Repeats an export that has succeeded once, into `out`."""
    options = ("export", stripes.path, "--format", "onnx", "--data", stripes.data, "--scale", "0..1", "--out", "out")
    assert command(*options, "--quantize", "none").exit_code == 0
    return lambda *more: command(*options, *more)


def test_a_failed_export_exits_1_and_leaves_the_good_one(export_again, monkeypatch):
    before, coefficients = snapshot("out"), fusion.coefficients
    monkeypatch.setattr(fusion, "coefficients", lambda node: (coefficients(node)[0], coefficients(node)[1] + 1))
    result = export_again("--quantize", "fp16")
    assert (result.exit_code, "not written" in result.stdout) == (1, True)
    assert snapshot("out") == before


def test_a_full_disk_leaves_every_earlier_file_and_no_draft(export_again, monkeypatch):
    before, write = snapshot("out"), Path.write_bytes

    def fill_up(path, content):
        write(path, content[:10] if path.suffix == ".md" else content)
        if path.suffix == ".md":
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    result = export_again("--quantize", "fp16")
    assert (result.exit_code, "No space left" in result.stderr) == (2, True)
    assert snapshot("out") == before


def test_an_interrupted_export_changes_nothing(export_again, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    before = snapshot("out")
    monkeypatch.setattr(Converter, "convert", interrupt)
    assert export_again().exit_code == 130
    assert snapshot("out") == before


def test_two_commands_cannot_write_into_one_folder(export_again):
    with locked(Path("out")):
        assert "Another edgecnn command" in export_again("--quantize", "fp16").stderr


@pytest.mark.usefixtures("export_again")
def test_the_export_of_another_model_is_replaced_only_by_force(digit_run):
    with pytest.raises(OutputError, match="--force"):
        edgecnn.export(digit_run.folder, "onnx", out="out")
    edgecnn.export(digit_run.folder, "onnx", quantize="none", input="tensor", out="out", force=True)
    assert Classifier("out/model.onnx").card.input_shape == (28, 28, 1)


def test_a_grey_resize_models_photo_file_takes_rgb_at_its_own_size(digit_run):
    result = edgecnn.export(digit_run.folder, quantize="none", input="photo", preprocess="resize", out="out")
    assert [(check.path.name, check.verdict) for check in result.exports] == [
        ("model.photo.tflite", "pass"),
        ("model.photo.onnx", "pass"),
    ]
    assert Classifier("out/model.photo.onnx").card.input_shape == (28, 28, 3)


def test_data_that_changed_since_training_is_not_used_in_silence():
    edgecnn.train(few_stripes(), "softmax", steps=2)
    few_stripes(120)
    with pytest.raises(DataError, match="has changed"):
        edgecnn.export()
