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
from edgecnn.training import loop, trainer
from edgecnn.training.architectures import build_net
from edgecnn.training.optimizers import RelativeAdam
from edgecnn.training.pretrained import choice
from edgecnn.training.pretrained import weights as weights_module
from edgecnn.training.pretrained.backbones import BACKBONES
from edgecnn.training.pretrained.familiarity import Familiarity, least_threshold, with_doubt
from edgecnn.training.pretrained.head import cross_validated_loss, ridge_head
from edgecnn.training.pretrained.layers import _Builder
from edgecnn.training.pretrained.scenes import made_up_scenes
from edgecnn.training.pretrained.trimming import trim_block
from edgecnn.training.recipes import RECIPES
from edgecnn.training.shrinking.students import int8_bytes
from edgecnn.training.task import Task, holds_photos
from edgecnn.training.temperature import fit_temperature
from edgecnn_runtime import Classifier
from edgecnn_runtime.preprocessing import prepare
from specimens import EDGECNN, ROOT, command, mistakes_shown, write_folders

pytestmark = pytest.mark.usefixtures("workspace")
needs_weights = pytest.mark.skipif("EDGECNN_TEST_WEIGHTS" not in os.environ, reason="EDGECNN_TEST_WEIGHTS is not set")
SMALL = {"image_size": 64, "steps": 8, "batch_size": 8}


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    random, tensors = np.random.default_rng(0), {}

    def add(conv, norm, filters, inputs, size):
        tensors[f"{conv}.weight"] = random.normal(0, 1.4 / size / inputs**0.5, (filters, inputs, size, size))
        for part, value in (("weight", 1), ("bias", 0.1), ("running_mean", 0), ("running_var", 1)):
            tensors[f"{norm}.{part}"] = np.full(filters, value)

    add("conv_stem", "bn1", 16, 3, 3)
    for stage in range(6):
        add(f"blocks.{stage}.0.conv_dw", f"blocks.{stage}.0.bn1", 16, 1, 3)
        add(f"blocks.{stage}.0.conv_pw", f"blocks.{stage}.0.bn2", 16, 16, 1)
    add("blocks.6.0.conv", "blocks.6.0.bn1", 32, 16, 1)
    path = tmp_path_factory.mktemp("weights") / "model.safetensors"
    save_file({name: values.astype(np.float32) for name, values in tensors.items()}, path)
    return path


def write_photos(sizes=(10, 10, 10), folder="photos"):
    """Wide pictures whose class is the colour of their centre. Their sides have another class's."""
    random, truth = np.random.default_rng(0), np.repeat(range(3), sizes)
    pictures = random.normal(80, 20, (len(truth), 70, 140, 3)) + 100 * np.eye(3)[random.permutation(truth), None, None]
    pictures[:, :, 35:105] = random.normal(80, 20, (len(truth), 70, 70, 3)) + 100 * np.eye(3)[truth, None, None]
    write_folders(folder, pictures.clip(0, 255), np.array(["red", "green", "blue"])[truth])
    return folder


def test_ten_photos_a_class_build_a_cropping_model_by_default(weights):
    options = ("--image-size", 64, "--steps", 8, "--weights", weights, "--out", "run")
    result = command("build", "--data", write_photos(), *options)
    assert result.exit_code == 0, result.output
    assert "Pretrained, tuned" in result.stderr
    assert keras.saving.load_model("run/model.keras").input_shape == (None, 64, 64, 3)
    assert "centre" in Path("run/model.tflite.md").read_text()
    for format in ("onnx", "tflite"):
        classifier = Classifier(f"run/model.{format}")
        assert classifier.card.preprocessing == "crop"
        assert [classifier.predict(path).label for path in Path("photos/red").iterdir()] == ["red"] * 10


def test_strange_pictures_get_flat_probabilities_inside_the_file():
    """The features are the pixels of 4x4 pictures, and the known ones are mixtures of three patterns."""
    random, shape = np.random.default_rng(0), (4, 4, 3)
    patterns, truth = random.uniform(-1, 1, (3, 48)), np.arange(900) % 3
    mixtures = np.eye(3)[truth] + random.uniform(0, 0.3, (900, 3))
    known = (128 + 70 * mixtures @ patterns + random.normal(0, 4, (900, 48))).clip(0, 255).astype(np.uint8)
    image, head = keras.Input(shape), keras.layers.Dense(3)
    centred = keras.layers.Reshape((1, 1, 48))(keras.layers.Rescaling(1, -128)(image))
    net = keras.Model(image, head(keras.layers.GlobalAveragePooling2D(name="features")(centred)))
    head.set_weights([patterns.T / 200, np.zeros(3)])
    parts = known[:500], known[500:600], made_up_scenes(shape, 48).reshape(-1, 48)
    model = with_doubt(net, shape, ["features"], Familiarity.fit(*([part - np.float32(128)] for part in parts)))
    known = known.reshape(-1, *shape)
    np.savez("data.npz", x_train=known[:600], y_train=truth[:600], x_test=known[600:], y_test=truth[600:])
    strange = np.concatenate([random.integers(0, 256, (20, *shape), np.uint8), np.zeros((1, *shape), np.uint8)])
    for check in edgecnn.export(model, quantize="int8", scale="0..255", channels="rgb", data="data.npz").exports:
        assert (check.accuracy, np.mean(check.predictions.confidence > 0.9) > 0.95) == (1, True)
        probabilities = Classifier(check.path).run(strange)
        assert probabilities.max() < least_threshold(3)
        np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-4)
        assert np.mean(probabilities.argmax(axis=1) == np.argmax(net(strange), axis=1)) > 0.9


def test_a_scene_that_lies_among_the_known_pictures_is_told_by_its_likeness_to_made_up_ones():
    """Known pictures vary along the one feature that scenes have, so their own subspace holds scenes too."""
    random = np.random.default_rng(0)
    known = random.normal(0, np.r_[1.5, np.full(11, 1.0), np.full(24, 0.02)], (700, 36)).astype(np.float32)
    scenes = random.normal(np.r_[5, np.zeros(35)], np.r_[1, np.full(11, 0.02), np.full(24, 0.2)], (80, 36))
    familiarity = Familiarity.fit([known[:400]], [known[400:500]], [scenes[:40].astype(np.float32)])
    doubts = (
        keras.ops.convert_to_numpy(familiarity.doubt([part.astype(np.float32)])) for part in (known[500:], scenes[40:])
    )
    assert [np.mean(doubt > 0.9) for doubt in doubts] == [pytest.approx(0.02, abs=0.02), 1]


@pytest.mark.parametrize("count", [40, 240])
def test_one_odd_validation_picture_does_not_make_strangers_familiar(count):
    random = np.random.default_rng(0)
    known, strange = (
        random.normal(mean, 0.5, (count + 200, 60)).astype(np.float32) for mean in random.normal(0, 1, (2, 60))
    )
    validation = np.concatenate([known[count : count + 9], strange[:1]])
    familiarity = Familiarity.fit([known[:count]], [validation], [strange[1:40]])
    doubts = [keras.ops.convert_to_numpy(familiarity.doubt([part[-190:]])) for part in (known, strange)]
    assert [np.mean(doubt > 0.9) for doubt in doubts] == [pytest.approx(0.01, abs=0.02), 1]


def test_a_varied_class_among_uniform_ones_stays_familiar():
    random = np.random.default_rng(0)
    noise = np.where(np.arange(1_000) % 7 == 0, 1.0, 0.1)[:, None] * random.normal(0, 1, (1_000, 60))
    known, scenes = (random.normal(0, 1, 60) + noise).astype(np.float32), random.normal(0, 1, (40, 60))
    familiarity = Familiarity.fit([known[:500]], [known[500:600]], [scenes.astype(np.float32)])
    assert np.mean(keras.ops.convert_to_numpy(familiarity.doubt([known[600:]])) > 0.9) < 0.04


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
def test_trimming_constant_channels_leaves_a_blocks_output_as_it_was(gated):
    random, tensors = np.random.default_rng(0), {}
    shapes = {"conv_pw": (72, 8, 1, 1), "conv_dw": (72, 1, 3, 3), "conv_pwl": (8, 72, 1, 1)}
    for number, (name, shape) in enumerate(shapes.items(), 1):
        tensors[f"b.{name}.weight"] = random.normal(0, 0.3, shape)
        for part in ("weight", "bias", "running_mean", "running_var"):
            tensors[f"b.bn{number}.{part}"] = random.uniform(0.5, 1.5, shape[0])
    tensors["b.bn2.weight"][3::9] = 0
    if gated:
        tensors |= {
            "b.se.conv_reduce.weight": random.normal(0, 0.1, (4, 72, 1, 1)),
            "b.se.conv_reduce.bias": np.ones(4),
        }
        tensors |= {"b.se.conv_expand.weight": random.normal(0, 1, (72, 4, 1, 1)), "b.se.conv_expand.bias": np.ones(72)}
        tensors["b.se.conv_expand.weight"][3::9] = 0
    trimmed, source = trim_block(tensors, "b", "relu", 1e-6), random.normal(0, 1, (2, 5, 5, 8)).astype(np.float32)
    assert len(trimmed["b.conv_dw.weight"]) == 64
    outputs = (
        _Builder(each, False).block(image := keras.Input((5, 5, 8)), "b", 1, "relu") for each in (tensors, trimmed)
    )
    np.testing.assert_allclose(*(keras.Model(image, output)(source) for output in outputs), atol=1e-4)


def test_the_cross_validated_loss_is_that_of_heads_fitted_without_each_picture():
    random, truth = np.random.default_rng(0), np.arange(60) % 3
    targets = np.eye(3, dtype=np.float32)[truth]
    features = (targets @ random.normal(0, 0.3, (3, 80)) + random.normal(2, 1, (60, 80))).astype(np.float32)
    heads = (ridge_head(np.delete(features, n, 0), np.delete(targets, n, 0)) for n in range(60))
    logits = np.array([row @ kernel + bias for row, (kernel, bias) in zip(features, heads, strict=True)])
    # The head leaves out how common each class is, which cross-validation fits too.
    logits += 6 * (targets.sum(axis=0) - targets) / 59
    loss = keras.losses.CategoricalCrossentropy(from_logits=True)(targets, logits / fit_temperature(logits, truth))
    assert cross_validated_loss(features, targets) == pytest.approx(float(loss), rel=0.01)


def test_the_better_backbone_brings_its_input_size_unless_one_is_named(weights, monkeypatch):
    monkeypatch.setattr(choice, "_loss_of_a_head", lambda recipe, train: "short" in recipe.architecture)
    run = edgecnn.train(write_photos(), weights=weights, steps=1, batch_size=2)
    assert (run.recipe.architecture, run.input_shape) == ("mobilenet-v3-large", (256, 256, 3))
    options = ("--image-size", 64, "--steps", 1, "--weights", weights, "--out", "run")
    assert command("train", "--data", write_photos(), "--backbone", "mobilenet-v3-short", *options).exit_code == 0
    assert '"mobilenet-v3-short"' in Path("run/run.json").read_text()
    with pytest.raises(UsageError, match="mobilenet-v3-large"):
        edgecnn.train("photos", backbone="resnet")
    with pytest.raises(UsageError, match="from scratch"):
        edgecnn.train(backbone="mobilenet-v3-short")


def test_thumbnails_and_grey_pictures_are_no_photos(stripes):
    photos = open_data(write_photos())
    assert [holds_photos(data) for data in (photos, open_data(stripes.data), open_data("mnist-sample"))] == [1, 0, 0]
    assert not holds_photos(photos, image_size=32)


def test_crop_takes_the_centre_unstretched():
    picture = np.random.default_rng(0).integers(0, 256, (30, 50, 3), np.uint8)
    np.testing.assert_array_equal(prepare(picture, (30, 30, 3), "crop"), picture[:, 10:40])
    np.testing.assert_array_equal(prepare(Image.fromarray(picture), (10, 50, 3), "crop"), picture[10:20])


def test_a_small_class_is_not_sunk(weights):
    run = edgecnn.train(write_photos((150, 150, 8)), weights=weights, **SMALL | {"steps": 30})
    assert {entry.label: entry.accuracy for entry in edgecnn.evaluate(run.folder).classes}["blue"] == 1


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
        steps.append((learner.step(batch, 0.5), learner.net.get_weights()[0]))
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
@pytest.mark.parametrize(("data", "backbone"), [("ants-bees", "mobilenet-v3-large"), ("flowers", "mobilenet-v3-short")])
def test_few_pictures_get_the_whole_backbone_only_where_it_helps(outside, data, backbone):
    dataset = open_data(outside / "photos" / data)
    pictures = dataset.train.balanced_sample(240)
    train = Examples(dataset.classes, pictures, pictures.pixels((192, 192, 3), "crop"))
    assert choice.with_best_backbone(RECIPES["mobile"], train, Listener()).architecture == backbone


@needs_weights
def test_the_short_backbone_fits_into_two_megabytes_as_int8():
    card = replace(Classifier(ROOT / "examples/mnist/model.onnx").card, input_shape=(64, 64, 3), preprocessing="crop")
    assert int8_bytes(RECIPES["mobile"], Task((64, 64, 3), 10, strokes=False), card) < 2e6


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
