"""The `mobile` recipes: on a made-up backbone in timm's layout, and with EDGECNN_TEST_WEIGHTS on the real ones."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

import edgecnn
from edgecnn.data import open_data
from edgecnn.data.examples import Examples
from edgecnn.errors import TrainingError, UsageError
from edgecnn.listener import Listener
from edgecnn.models.backbones import BACKBONES
from edgecnn.training import loop, trainer
from edgecnn.training.architectures import build_net
from edgecnn.training.budgets import Search
from edgecnn.training.optimizers import RelativeAdam
from edgecnn.training.pretrained import choice
from edgecnn.training.pretrained import weights as weights_module
from edgecnn.training.pretrained.head import leave_one_out
from edgecnn.training.pretrained.layers import _Builder
from edgecnn.training.pretrained.trimming import trim_block
from edgecnn.training.recipes import RECIPES
from edgecnn.training.task import Task, holds_photos
from edgecnn_runtime import Classifier
from edgecnn_runtime.preprocessing import prepare
from specimens import EDGECNN, ROOT, command, mistakes_shown, needs_weights, write_folders

pytestmark = pytest.mark.usefixtures("workspace")
SMALL = {"image_size": 64, "steps": 8, "batch_size": 8}


def write_photos(sizes=(10, 10, 10), folder="photos", misleading=100):
    """Wide pictures whose class is the colour of their centre. Their sides have another class's."""
    random, truth = np.random.default_rng(0), np.repeat(range(3), sizes)
    pictures = (
        random.normal(80, 20, (len(truth), 70, 140, 3)) + misleading * np.eye(3)[random.permutation(truth), None, None]
    )
    pictures[:, :, 35:105] = random.normal(80, 20, (len(truth), 70, 70, 3)) + 100 * np.eye(3)[truth, None, None]
    write_folders(folder, pictures.clip(0, 255), np.array(["red", "green", "blue"])[truth])
    return folder


def test_ten_photos_a_class_build_a_pretrained_model_by_default(weights):
    options = ("--image-size", 64, "--steps", 8, "--weights", weights, "--out", "run", "--preprocess", "crop")
    result = command("build", "--data", write_photos(), *options, "--verbose")
    assert result.exit_code == 0, result.output
    assert "Pretrained, tuned" in result.stderr
    assert "3 classes: blue (10), green (10), red (10)." in result.stderr
    assert keras.saving.load_model("run/model.keras").input_shape == (None, 64, 64, 3)
    assert "centre" in Path("run/model.tflite.md").read_text()
    for format in ("onnx", "tflite"):
        classifier = Classifier(f"run/model.{format}")
        assert classifier.card.preprocessing == "crop"
        assert [classifier.predict(path).label for path in Path("photos/red").iterdir()] == ["red"] * 10


def test_filters_of_any_size_move_by_the_same_share():
    sizes = np.array([1e-3, 0.1, 10], np.float32)
    plain, depthwise = (
        keras.Variable(np.ones(shape, np.float32) * each)
        for shape, each in (((1, 1, 4, 3), sizes), ((3, 3, 3, 1), sizes[:, None]))
    )
    RelativeAdam(1e-3).apply([keras.ops.ones_like(plain), keras.ops.ones_like(depthwise)], [plain, depthwise])
    np.testing.assert_allclose(plain.numpy() / sizes, 0.99, rtol=1e-4)
    np.testing.assert_allclose(depthwise.numpy() / sizes[:, None], 0.99, rtol=1e-4)


@pytest.mark.parametrize("gated", [False, True])
def test_trimming_constant_and_repeated_channels_leaves_a_blocks_output_as_it_was(gated):
    random, tensors = np.random.default_rng(0), {}
    shapes = {"conv_pw": (72, 8, 1, 1), "conv_dw": (72, 1, 3, 3), "conv_pwl": (8, 72, 1, 1)}
    for number, (name, shape) in enumerate(shapes.items(), 1):
        tensors[f"b.{name}.weight"] = random.normal(0, 0.3, shape)
        for part in ("weight", "bias", "running_mean", "running_var"):
            tensors[f"b.bn{number}.{part}"] = random.uniform(0.5, 1.5, shape[0])
    tensors["b.bn2.weight"][3::18] = 0
    if gated:
        tensors |= {
            "b.se.conv_reduce.weight": random.normal(0, 0.1, (4, 72, 1, 1)),
            "b.se.conv_reduce.bias": np.ones(4),
        }
        tensors |= {"b.se.conv_expand.weight": random.normal(0, 1, (72, 4, 1, 1)), "b.se.conv_expand.bias": np.ones(72)}
        tensors["b.se.conv_expand.weight"][3::18] = tensors["b.se.conv_reduce.weight"][:, [0, 1, 18, 19]] = 0
        tensors["b.se.conv_reduce.weight"][:, [36, 37, 54, 55]] = 0
    for tensor in (tensor for tensor in tensors.values() if len(tensor) == 72):
        tensor[1::18] = tensor[::18]

    def block(weights):
        return keras.Model(image := keras.Input((5, 5, 8)), _Builder(weights, False).block(image, "b", 1, "relu"))

    whole, source = block(tensors), random.normal(0, 1, (400, 5, 5, 8)).astype(np.float32)
    inside = keras.Model(whole.input, [whole.get_layer("b_conv_pwl").input, whole.get_layer("b_conv_dw").output])
    trimmed = trim_block(tensors, "b", 64, *(np.reshape(values, (-1, 72)) for values in inside(source)))
    assert len(trimmed["b.conv_dw.weight"]) == 64
    assert np.std(block(trimmed)(source) - whole(source)) < 0.01 * np.std(whole(source))


def test_leaving_one_out_gives_what_heads_fitted_without_each_picture_do():
    random, truth = np.random.default_rng(0), np.arange(60) % 3
    targets = np.eye(3, dtype=np.float32)[truth]
    features = (targets @ random.normal(0, 0.3, (3, 80)) + random.normal(2, 1, (60, 80))).astype(np.float32)
    damping, expected = np.square(features - features.mean(axis=0)).sum() / 60, []
    for number, row in enumerate(features):
        x, y = (np.delete(values, number, 0) for values in (features, targets))
        centred = x - x.mean(axis=0)
        kernel = np.linalg.solve(centred.T @ centred + damping * np.eye(80), centred.T @ y)
        expected.append((row - x.mean(axis=0)) @ kernel + y.mean(axis=0))
    np.testing.assert_allclose(leave_one_out(features, targets), 6 * np.array(expected), atol=1e-3)


def test_the_better_backbone_brings_its_input_size_unless_one_is_named(weights, monkeypatch):
    monkeypatch.setattr(choice._Probe, "short_backbone_suffices", lambda probe, run: False)
    run = edgecnn.train(write_photos(), weights=weights, steps=1, batch_size=2)
    assert (run.recipe.architecture, run.input_shape) == ("mobilenet-v3-large", (256, 256, 3))
    options = ("--image-size", 64, "--steps", 1, "--weights", weights, "--out", "run")
    assert command("train", "--data", write_photos(), "--backbone", "mobilenet-v3-short", *options).exit_code == 0
    assert '"mobilenet-v3-short"' in Path("run/run.json").read_text()
    with pytest.raises(UsageError, match="mobilenet-v3-large"):
        edgecnn.train("photos", backbone="resnet")
    with pytest.raises(UsageError, match="from scratch"):
        edgecnn.train(backbone="mobilenet-v3-short")


def write_surfaces():
    """Grey and all but plain, with a grain that is fine or coarse."""
    random = np.random.default_rng(0)
    grains = [random.normal(120, 12, (side, side)).astype(np.uint8) for side in (96, 24) * 12]
    write_folders("surfaces", [np.array(Image.fromarray(x).resize((96, 96))) for x in grains], ["fine", "coarse"] * 12)
    return "surfaces"


def test_thumbnails_and_grey_handwriting_of_any_size_are_no_photos_but_grey_surfaces_are(stripes):
    digits = open_data("mnist-sample").test.balanced_sample(30)
    shade = np.linspace(0, 25, 120)[:, None, None]
    write_folders("scans", 240 - 0.8 * digits.pixels((120, 120, 1), adapt=True) - shade, digits.labels)
    sources = (write_photos(), write_surfaces(), stripes.data, "mnist-sample", "scans")
    assert [holds_photos(open_data(source)) for source in sources] == [True, True, False, False, False]
    assert not holds_photos(open_data("photos"), image_size=32)


def test_grey_photos_get_a_pretrained_model_that_ignores_colour(weights):
    run, result = edgecnn.build(write_surfaces(), weights=weights, **SMALL)
    assert (run.recipe.name, run.input_shape, run.preprocessing) == ("mobile", (64, 64, 1), "resize")
    assert [check.shipped for check in result.exports] == [True, True]


@pytest.mark.parametrize(("folder", "is_learned"), [("train", True), ("val", False)])
def test_a_scene_that_was_held_out_for_validation_is_learned_in_the_end(weights, monkeypatch, folder, is_learned):
    """Class b is green, but for one purple scene. Class a is red, and so nearer to purple."""
    random = np.random.default_rng(0)

    def write(where, colour, label, count):
        pictures = random.normal(60, 15, (count, 64, 64, 3)) + colour
        write_folders(f"photos/{where}", pictures.clip(0, 255), [label] * count, prefix=f"{colour[0]}-")

    write("train", (120, 0, 0), "a", 30)
    write("train", (0, 120, 0), "b", 30)
    for where in (folder, "test"):
        write(where, (130, 0, 130), "b", 8)

    def hold_out_the_purple(pictures, share):
        purple = np.array(["130-" in pictures.name(number) for number in range(len(pictures))])
        return pictures.take(np.flatnonzero(~purple)), pictures.take(np.flatnonzero(purple))

    monkeypatch.setattr("edgecnn.data.dataset.divide", hold_out_the_purple)
    run = edgecnn.train("photos", weights=weights, **SMALL)
    assert (run.validation_accuracy < 0.6, edgecnn.evaluate(run.folder).accuracy > 0.9) == (True, is_learned)


def test_crop_takes_the_centre_unstretched():
    picture = np.random.default_rng(0).integers(0, 256, (30, 50, 3), np.uint8)
    np.testing.assert_array_equal(prepare(picture, (30, 30, 3), "crop"), picture[:, 10:40])
    np.testing.assert_array_equal(prepare(Image.fromarray(picture), (10, 50, 3), "crop"), picture[10:20])


def test_a_small_class_is_not_sunk(weights):
    run = edgecnn.train(write_photos((150, 150, 8)), weights=weights, preprocess="crop", **SMALL | {"steps": 30})
    score = edgecnn.evaluate(run.folder, write_photos(folder="new"))
    assert {entry.label: entry.accuracy for entry in score.classes}["blue"] == 1


def test_a_very_small_class_does_not_take_the_large_ones_pictures(weights):
    run = edgecnn.train(write_photos((300, 300, 5)), weights=weights, preprocess="crop", **SMALL | {"steps": 60})
    assert edgecnn.evaluate(run.folder).accuracy > 0.8


def test_an_interrupted_run_resumes_to_the_model_of_an_unbroken_one(weights, monkeypatch):
    class Interrupter(Listener):
        def stepped(self, step, loss):
            if step == 5:
                raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    with pytest.raises(KeyboardInterrupt):
        edgecnn.train(write_photos(), weights=weights, listener=Interrupter(), tensorboard=True, **SMALL)
    runs = edgecnn.train(resume=True), edgecnn.train("photos", weights=weights, **SMALL)
    resumed, unbroken = (keras.saving.load_model(run.model_path).get_weights() for run in runs)
    assert all(map(np.array_equal, resumed, unbroken))


def test_a_batch_in_parts_takes_the_step_of_the_whole(monkeypatch):
    sample = open_data("mnist-sample").train.balanced_sample(12)
    batch, steps = Examples(tuple("0123456789"), sample, sample.pixels((28, 28, 1))), []
    for pixels in (1 << 20, 4 * 28 * 28):
        monkeypatch.setattr(trainer, "_PIXELS_AT_ONCE", pixels)
        learner = trainer.Trainer(RECIPES["softmax"], Task.of(batch), seed=0)
        steps.append((learner.step(batch.images, batch.targets, 0.5), learner.net.get_weights()[0]))
    assert steps[0][0] == pytest.approx(steps[1][0])
    np.testing.assert_allclose(steps[0][1], steps[1][1], atol=1e-6)


def test_offline_the_error_names_both_ways_out(tmp_path):
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    done = subprocess.run([EDGECNN, "train", "--data", write_photos()], env=environment, capture_output=True, text=True)
    assert (done.returncode, "--weights PATH" in done.stderr, "--recipe edge" in done.stderr) == (2, True, True)
    assert not Path("runs").exists()


def test_weights_that_are_not_the_backbones_are_refused(weights):
    Path("junk.safetensors").write_text("junk")
    save_file({"other": np.zeros(3)}, "other.safetensors")
    for path, cause in (
        ("none", "is no file"),
        ("junk.safetensors", "cannot be read"),
        ("other.safetensors", "another"),
    ):
        with pytest.raises(TrainingError, match=cause):
            edgecnn.train(write_photos(), weights=path, **SMALL)
    with pytest.raises(UsageError, match="from scratch"):
        edgecnn.train(recipe="edge", weights=weights)


@needs_weights
def test_the_whole_backbone_with_its_own_classifier_knows_imagenets_ants_and_bees(outside):
    """Any wrong stride, activation or padding would cost ImageNet's own head most of its answers."""
    tensors = weights_module.read_weights(BACKBONES["mobilenet-v3-large"], None)
    net = build_net(replace(RECIPES["mobile-best"], dropout=0.0), Task((224, 224, 3), 2, strokes=False))
    pictures = open_data(outside / "photos/ants-bees").test.balanced_sample(60)
    features = keras.Model(net.input, net.layers[-1].input)(pictures.pixels((224, 224, 3), "crop").astype("float32"))
    hidden = keras.ops.hard_swish(features @ tensors["conv_head.weight"][..., 0, 0].T + tensors["conv_head.bias"])
    answers = np.argmax(hidden @ tensors["classifier.weight"].T + tensors["classifier.bias"], axis=1)
    assert np.mean(answers == np.array([310, 309])[pictures.labels]) > 0.65


@needs_weights
def test_the_short_backbone_fits_into_two_megabytes_as_int8():
    card = replace(Classifier(ROOT / "examples/mnist/model.onnx").card, input_shape=(64, 64, 3), preprocessing="crop")
    assert Search(Task((64, 64, 3), 10, strokes=False), card).cost(replace(RECIPES["mobile"], image_size=64)).size < 2e6


@needs_weights
def test_a_short_run_on_real_photos_ships_an_accurate_8_bit_file(outside):
    run, result = edgecnn.build(outside / "photos/ants-bees", steps=10)
    confident = edgecnn.evaluate(run.folder).predictions.confidence > 0.9
    for check in result.exports:
        assert (check.verdict, check.accuracy > 0.88, check.bytes < 4e6) == ("pass", True, True)
        assert Classifier(check.path).predict(np.zeros((300, 400, 3), np.uint8)).unsure
        assert not check.predictions.unsure[confident].any()
        # The note's made-up picture is a stranger, and must still show a mistake in the wiring.
        assert len(mistakes_shown(check.path)) == 5
