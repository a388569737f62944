"""The reference holds no pictures, and still gives export's verdict wherever the data has gone."""

import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import layers
from PIL import Image

import edgecnn
from edgecnn.data import open_data, picture_files
from edgecnn.errors import DataError
from specimens import STRIPE_CLASSES, command, json_of, striped_pictures, write_folders

pytestmark = pytest.mark.usefixtures("workspace")
GATE = ("parity", "project/out/model.onnx", "--reference", "project/out/parity/reference.npz")


@pytest.fixture
def export(stripes):
    for split, count, seed in (("train", 200, 5), ("test", 120, 6)):
        pictures, truth = striped_pictures(count, seed)
        write_folders(f"project/pictures/{split}", pictures, np.array(STRIPE_CLASSES)[truth], prefix="private-")
    options = ("--format", "onnx", "--quantize", "fp16", "--data", "project/pictures", "--out", "project/out")
    return lambda *more: json_of("export", stripes.path, *options, *more)["exports"][0]


def figures(check):
    return {key: check[key] for key in ("verdict", "reason", "images", "other_images", "accuracy", "distance")}


def test_it_holds_no_picture_and_no_name_and_gives_exports_verdict(export):
    exported = export()
    with np.load(GATE[-1]) as stored:
        assert max(stored[name].ndim for name in stored) == 2
        assert not any("private" in str(stored[name].tolist()) for name in stored)
    assert (exported["images"], exported["other_images"]) == (120, 200)
    assert figures(json_of(*GATE)["exports"][0]) == figures(exported)


def test_the_pictures_are_found_after_the_project_or_the_data_has_moved(export, monkeypatch):
    exported = export()
    Path("checkout").mkdir()
    shutil.move("project", "checkout")
    monkeypatch.chdir("checkout")
    assert figures(json_of(*GATE)["exports"][0]) == figures(exported)

    Path("heap").mkdir()
    for number, path in enumerate(list(Path("project/pictures").rglob("*.png"))):
        path.rename(f"heap/{number}.png")
    result = command(*GATE)
    assert (result.exit_code, "--data" in result.stderr) == (2, True)
    assert figures(json_of(*GATE, "--data", "heap")["exports"][0]) == figures(exported)


def test_a_changed_test_picture_is_an_error_and_missing_other_pictures_are_not(export):
    export()
    shutil.rmtree("project/pictures/train")
    (check,) = json_of(*GATE)["exports"]
    assert (check["verdict"], check["other_images"]) == ("pass", 0)
    Image.new("RGB", (12, 12)).save(next(Path("project/pictures/test").rglob("*.png")))
    assert "lacks 1 of the 120 test pictures" in command(*GATE).stderr


def test_with_embedded_pictures_it_needs_no_data(export):
    exported = export("--embed-pictures")
    shutil.rmtree("project/pictures")
    assert figures(json_of(*GATE)["exports"][0]) == figures(exported)


def test_a_decoder_that_is_a_grey_level_off_fails_no_file(export, monkeypatch):
    export("--quantize", "none")
    prepare = picture_files.prepare
    monkeypatch.setattr(picture_files, "prepare", lambda *given: prepare(*given) ^ (prepare(*given) % 3 == 0))
    (check,) = json_of(*GATE)["exports"]
    assert (check["verdict"], "decoded" in check["notes"][0]) == ("pass", True)


def test_copies_of_a_picture_count_once(stripes):
    pictures, truth = striped_pictures(60, seed=5)
    np.savez("copies.npz", x=np.tile(pictures, (40, 1, 1, 1)), y=np.tile(truth, 40))
    (check,) = edgecnn.export(
        stripes.model, "onnx", quantize="int8", data="copies.npz", scale="0..1", out="out"
    ).exports
    assert (check.images + check.other_images, check.verdict) == (60, "unproven")


@pytest.fixture(scope="module")
def production(stripes, tmp_path_factory):
    """A folder with a worse model than `stripes.model`, and its export."""
    folder, model = tmp_path_factory.mktemp("production"), keras.models.clone_model(stripes.model)
    random = np.random.default_rng(0)
    model.set_weights([weights * random.normal(1, 0.4, weights.shape) for weights in stripes.model.get_weights()])
    model.save(folder / "old.keras")
    edgecnn.export(folder / "old.keras", "onnx", quantize="none", data=stripes.data, scale="0..1", out=folder)
    return folder


def new_version(stripes, bias=0.0):
    """It takes larger pictures, and has its labels in another order."""
    model = keras.models.clone_model(stripes.model)
    *body, kernel, biases = stripes.model.get_weights()
    model.set_weights([*body, kernel[:, ::-1], (biases + bias)[::-1]])
    larger = keras.Sequential([keras.Input((36, 36, 3)), layers.Cropping2D(1), layers.MaxPool2D(1, 3), model])
    labels = STRIPE_CLASSES[::-1]
    return edgecnn.export(larger, "onnx", quantize="none", scale="0..1", labels=labels, out="new").exports[0].path


def test_a_retrained_model_is_judged_by_its_accuracy_alone(stripes, production):
    new, reference = new_version(stripes), production / "parity/reference.npz"
    with pytest.raises(DataError, match="--retrained"):
        edgecnn.check_parity(new, reference=reference)
    for old in (
        ("--reference", reference),
        ("--source", production / "model.onnx", "--data", stripes.data),
        ("--source", production / "old.keras", "--data", stripes.data, "--scale", "0..1"),
    ):
        (check,) = json_of("parity", new, "--retrained", "--max-drop", "3%", *old)["exports"]
        assert (check["evidence"], check["images"], check["gained"] > check["lost"]) == ("count", 4_000, True)
    (backwards,) = edgecnn.check_parity(production / "model.onnx", new, stripes.data, retrained=True).exports
    assert (backwards.verdict, backwards.evidence) == ("fail", "count")


def test_a_retrained_model_fails_for_one_class_though_it_is_better_overall(stripes, production):
    new = new_version(stripes, bias=np.array([0, 0, -2.5, 0]))
    (check,) = edgecnn.check_parity(new, reference=production / "parity/reference.npz", retrained=True).exports
    assert (check.verdict, check.evidence, check.accuracy > check.source_accuracy) == ("fail", "class", True)
    assert "'red across'" in check.reason


def test_wide_pictures_reach_a_photo_file_as_they_did_at_export(digit_run):
    sample = open_data("mnist-sample").test.balanced_sample(100)
    wide = np.pad(255 - sample.pixels((28, 28, 1)), ((0, 0), (2, 2), (25, 25), (0, 0)), constant_values=255)
    write_folders("wide", wide, sample.labels)
    (exported,) = edgecnn.export(
        digit_run.folder, "onnx", input="photo", quantize="none", data="wide", out="out"
    ).exports
    (gated,) = edgecnn.check_parity(exported.path, reference="out/parity/reference.npz").exports
    assert (gated.verdict, gated.distance, gated.notes) == ("pass", exported.distance, ())
