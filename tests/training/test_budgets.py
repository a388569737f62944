"""`micro`, and the search under --max-size and --max-ram."""

import re
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest

import edgecnn
from edgecnn.data import open_data
from edgecnn.errors import TrainingError
from edgecnn.training.recipes import RECIPES
from edgecnn_converters.file_summary import summarize
from edgecnn_runtime import Classifier
from specimens import command, needs_weights, write_folders

pytestmark = pytest.mark.usefixtures("workspace")


def write_colours(count=60, channels=3):
    random, truth = np.random.default_rng(0), np.arange(3 * count) % 3
    tints = 100 * np.eye(3)[truth] if channels == 3 else 60 * truth[:, None]
    pictures = random.normal(60, 15, (len(truth), 64, 64, channels)) + tints[:, None, None]
    write_folders("photos", pictures.clip(0, 255), np.array(["a", "b", "c"])[truth])
    return "photos"


@pytest.mark.parametrize("channels", [1, 3])
def test_micro_is_integer_throughout_without_being_asked(weights_folder, channels):
    options = {"weights": weights_folder, "steps": 10, "image_size": 64, "format": "tflite", "max_drop": "5%"}
    run, result = edgecnn.build(write_colours(100, channels), "micro", **options)
    (check,) = result.exports
    assert (check.verdict, check.accuracy > 0.9, run.input_shape) == ("pass", True, (64, 64, channels))
    assert all(layer.integer_arithmetic for layer in summarize(Path(check.path).read_bytes()).layers)
    assert "mobilenetv3_small_100" in Classifier(check.path).card.credit


def test_a_budget_that_nothing_fits_names_one_that_a_net_does_fit(weights_folder):
    options = ("--data", write_colours(), "--weights", weights_folder, "--steps", 5)
    refused = command("build", *options, "--max-ram", 9_000)
    assert (refused.exit_code, Path("runs").exists()) == (2, False)
    size, ram = (int(re.search(rf"--max-{name}\s+(\d+)", refused.stderr)[1]) for name in ("size", "ram"))
    _, result = edgecnn.build(
        "photos", weights=weights_folder, steps=5, max_size=size, max_ram=ram, c_array=True, quantize="int8"
    )
    assert 0.9 * size < max(check.bytes for check in result.exports) <= size
    assert 0.9 * ram < result.exports[0].footprint.most_arena <= ram


def test_more_ram_buys_a_larger_input(weights_folder):
    options = {"weights": weights_folder, "steps": 1, "backbone": "mobilenet-v3-pico"}
    small, large = (edgecnn.train(write_colours(8), "micro", max_ram=ram, **options) for ram in (60_000, 120_000))
    assert small.input_shape[0] < large.input_shape[0]


def test_a_digit_net_is_narrowed_to_its_size_and_no_export_outgrows_that():
    run = edgecnn.train(steps=20, max_size=20_000)
    sizes = [check.bytes for check in edgecnn.export(quantize="int8", input="tensor", max_drop="5%").exports]
    assert 14_000 < max(sizes) <= 20_000
    replace(run, recipe=replace(run.recipe, max_size=9_000)).save()
    with pytest.raises(edgecnn.EdgecnnError, match="over the run's --max-size of 9,000"):
        edgecnn.export(run.folder, out="smaller", input="tensor")


@pytest.mark.parametrize(("budget", "recipe"), [({"max_size": 10**6}, "mobile"), ({"max_ram": 70_000}, "micro")])
def test_a_photo_model_shrinks_into_a_pretrained_net(weights_folder, monkeypatch, budget, recipe):
    monkeypatch.setitem(RECIPES, "mobile", replace(RECIPES["mobile"], image_size=64))
    monkeypatch.setattr("edgecnn.training.budgets._SIDES", (64,) if recipe == "mobile" else (160, 48))
    if recipe == "micro":
        monkeypatch.setitem(RECIPES, "mobile", replace(RECIPES["mobile"], image_size=32))
    body = [keras.layers.AveragePooling2D(8), keras.layers.Flatten(), keras.layers.Dense(6_000, "relu")]
    teacher = keras.Sequential([keras.Input((64, 64, 3)), *body, keras.layers.Dense(3, "softmax")])
    pictures = open_data(write_colours(30)).train
    teacher.compile("adam", "sparse_categorical_crossentropy")
    teacher.fit(pictures.pixels((64, 64, 3)) / 255, pictures.labels, epochs=10, verbose=0)
    options = {"scale": "0..1", "channels": "rgb", "weights": weights_folder, "epochs": 15}
    result = edgecnn.shrink(teacher, "photos", **options, **budget)
    assert (result.run.recipe.name, result.accuracy > 0.9) == (recipe, True)
    assert result.run.input_shape[0] == result.run.recipe.image_size


def test_a_folder_without_the_small_nets_weights_says_where_they_belong(weights, tmp_path):
    (tmp_path / weights.parent.name).symlink_to(weights.parent)
    with pytest.raises(TrainingError, match=r"no file .*mobilenetv3_small_100\.lamb_in1k/model\.safetensors"):
        edgecnn.train(write_colours(5), "micro", weights=tmp_path)


@needs_weights
def test_a_short_micro_run_on_real_photos_suits_a_microcontroller(outside):
    options = {"steps": 60, "format": "tflite", "c_array": True, "quantize": "int8"}
    (check,) = edgecnn.build(outside / "photos/ants-bees", "micro", **options)[1].exports
    assert (check.accuracy > 0.75, check.bytes < 450_000) == (True, True)
    assert (check.footprint.arena < 200_000, check.footprint.multiply_adds < 14e6) == (True, True)
