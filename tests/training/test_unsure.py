"""Pictures of nothing known, from training through to `predict`. The pretrained recipes' are with their own tests."""

import csv
import io
import json

import keras
import numpy as np
import pytest
from PIL import Image

import edgecnn
from conftest import FASHION
from edgecnn.data import open_data
from edgecnn_runtime import Classifier
from specimens import command, json_of


@pytest.fixture(scope="module")
def digits():
    return open_data("mnist-sample").test.balanced_sample(400).pixels((28, 28, 1))[..., 0]


def unsure_share(file, pictures):
    return np.mean([answer.unsure for answer in Classifier(file).predict_many(pictures)])


@pytest.mark.parametrize("name", ["model.onnx", "model.photo.tflite"])
def test_two_digits_are_unsure_and_one_is_not(digit_exports, digits, name):
    """The net is trained only briefly. benchmarks/unsure.py measures a whole training."""
    assert unsure_share(digit_exports / name, digits) < 0.04
    assert unsure_share(digit_exports / name, np.concatenate([digits[::2], digits[1::2]], axis=2)) > 0.75


def test_clothes_are_no_digits(workspace):
    """They are less like the made-up pictures than two digits are, so this takes a longer training."""
    if not FASHION.is_dir():
        pytest.skip("Debian's dataset-fashion-mnist is not installed")
    clothes = open_data(FASHION).test.balanced_sample(200).pixels((28, 28, 1))
    (check,) = edgecnn.export(edgecnn.train(steps=600).folder, "onnx", input="tensor").exports
    assert unsure_share(check.path, clothes) > 0.6


def test_the_threshold_reaches_the_card_the_note_and_eval(digit_run, digit_exports):
    threshold, file = digit_run.unsure_below, digit_exports / "model.onnx"
    assert 0.2 < threshold == Classifier(file).card.unsure_below
    assert f"below {threshold}" in (digit_exports / "model.onnx.md").read_text()
    (point,) = (p for p in json_of("eval", file, "--data", "mnist-sample")["coverage"] if p["threshold"] == threshold)
    assert 0.96 < point["kept"] < 1
    assert point["accuracy"] > edgecnn.evaluate(file, "mnist-sample").accuracy


def test_predict_says_unsure_in_every_form_and_keeps_the_guess(digit_exports, digits, workspace):
    Image.fromarray(digits[0]).save("a.png")
    Image.fromarray(np.concatenate(digits[:3], axis=1)).save("b.png")
    arguments = "predict", digit_exports / "model.onnx", "a.png", "b.png"
    rows = [json.loads(line) for line in command(*arguments, "--json").stdout.splitlines()]
    assert [(row["unsure"], row["label"].isdigit()) for row in rows] == [(False, True), (True, True)]
    table = csv.DictReader(io.StringIO(command(*arguments, "--csv").stdout))
    assert [row["unsure"] for row in table] == ["false", "true"]
    assert ["unsure" in line for line in command(*arguments).stdout.splitlines()] == [False, True]


def test_a_model_from_elsewhere_keeps_its_outputs_and_gets_a_threshold(stripes, tmp_path):
    (check,) = edgecnn.export(stripes.path, "onnx", quantize="none", data=stripes.data, out=tmp_path).exports
    classifier = Classifier(check.path)
    np.testing.assert_allclose(classifier.run(stripes.calibration), stripes.model(stripes.calibration / 255), atol=1e-4)
    assert 0.002 < check.predictions.unsure.mean() < 0.03


def test_a_model_that_has_learned_its_validation_pictures_is_not_unsure_of_all_others(workspace):
    random = np.random.default_rng(0)
    labels = np.arange(600) % 2
    pictures = (random.normal(120, 40, (600, 24, 24)) + 5 * labels[:, None, None]).clip(0, 255).astype(np.uint8)
    np.savez("data.npz", x_train=pictures[:200], y_train=labels[:200], x_test=pictures[200:], y_test=labels[200:])
    keras.utils.set_random_seed(0)
    body = [keras.layers.Rescaling(1 / 40, -3.06), keras.layers.Flatten(), keras.layers.Dense(2, "softmax")]
    model = keras.Sequential([keras.Input((24, 24, 1)), *body])
    model.compile(keras.optimizers.SGD(0.5), "sparse_categorical_crossentropy")
    model.fit(pictures[:200], labels[:200], epochs=30, batch_size=200, verbose=0)
    options = {"quantize": "none", "scale": "0..255", "preprocess": "resize"}
    (check,) = edgecnn.export(model, "onnx", data="data.npz", **options).exports
    assert 0 < check.predictions.unsure.mean() <= 0.02
