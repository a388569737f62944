"""Small models and data for the tests of export and parity, and a way to call the command line."""

import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import layers
from PIL import Image
from typer.testing import CliRunner

from edgecnn.cli import app
from edgecnn.data.arrays import split_of
from edgecnn.metrics.predictions import Predictions
from edgecnn.models.original import Original
from edgecnn_converters.conventions import InputConvention
from edgecnn_converters.formats import CONVERTERS
from edgecnn_converters.loading import load_model
from edgecnn_converters.source import find_io_spec
from edgecnn_runtime import Classifier
from edgecnn_runtime.pixels import array_to_image

ROOT = Path(__file__).parents[1]
EDGECNN = Path(sys.executable).with_name("edgecnn")
needs_weights = pytest.mark.skipif("EDGECNN_TEST_WEIGHTS" not in os.environ, reason="EDGECNN_TEST_WEIGHTS is not set")
STRIPE_CLASSES = ("blue across", "blue down", "red across", "red down")


def command(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def json_of(*arguments, exit_code=0):
    result = command(*arguments, "--json")
    assert result.exit_code == exit_code, result.output
    return json.loads(result.stdout)


def source_of(model, scale="0..1", labels=None):
    loaded = load_model(model)
    io = find_io_spec(loaded, None)
    labels = labels or tuple(map(str, range(io.classes)))
    return Original(name=loaded.name, io=io, conventions=(InputConvention.parse(scale),), labels=labels, loaded=loaded)


def file_of(format, source, plan, calibration=None):
    return CONVERTERS[format](source, calibration).convert(plan, source.card)


def predictions_of(probabilities, truth=None, labels=None):
    """On pictures that all differ."""
    count, classes = probabilities.shape
    images = np.arange(count, dtype=np.uint32).view(np.uint8).reshape(count, 2, 2, 1)
    labels = labels or tuple(map(str, range(classes)))
    return Predictions(labels, split_of(images, truth), images, probabilities.astype(np.float32), np.zeros(count, bool))


def wiring_check_of(file):
    """The note's picture, its probabilities and its tolerance."""
    note, picture = Path(f"{file}.md").read_text(), np.atleast_3d(Image.open(f"{file}.png"))
    listed = np.array(re.findall(r"\| (\d\.\d{4}) \|", note), float)
    return picture, listed, float(re.search(r"to within ([\d.]*\d)", note)[1])


def mistakes_shown(file):
    """Those that miss the note's probabilities by three times its tolerance."""
    picture, listed, tolerance = wiring_check_of(file)
    wrong = {
        "BGR": picture[..., ::-1],
        "transposed": np.swapaxes(picture, 0, 1),
        "upside-down": np.flipud(picture),
        "planar": np.moveaxis(picture, 2, 0),
        "scaled": picture / 255,
    }
    outputs = Classifier(file).run(np.stack([given.reshape(picture.shape) for given in wrong.values()]).astype("u1"))
    return {name for name, output in zip(wrong, outputs, strict=True) if np.abs(output - listed).max() >= 3 * tolerance}


def with_random_weights(model):
    """Fresh BatchNorm and biases do nothing, which would hide a mistake in folding them."""
    random = np.random.default_rng(0)
    for weight in model.weights:
        if weight.name == "moving_variance":
            weight.assign(random.uniform(0.5, 2, weight.shape))
        elif weight.name in ("bias", "beta", "gamma", "moving_mean"):
            weight.assign(random.normal(0, 0.7 if weight.name == "gamma" else 0.2, weight.shape))
    return model


def striped_pictures(count, seed):
    """12x12 and noisy. The class lies in the colour and the direction, so BGR and transposing both change it."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % 4
    waves = (np.arange(12) + random.integers(0, 4, (count, 1))) // 2 % 2
    pattern = np.where(labels[:, None, None] % 2, waves[:, None, :], waves[:, :, None])
    colour = np.eye(3)[np.where(labels < 2, 2, 0)] * random.uniform(10, 200, (count, 1))
    pictures = pattern[..., None] * colour[:, None, None] + random.normal(30, 22, (count, 12, 12, 3))
    return pictures.clip(0, 255).astype(np.uint8), labels


def write_folders(folder, images, labels, prefix=""):
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        Path(folder, str(label)).mkdir(parents=True, exist_ok=True)
        array_to_image(image.astype(np.uint8)).save(Path(folder, str(label), f"{prefix}{number}.png"))


def train_on_stripes(seed):
    keras.utils.set_random_seed(seed)
    body = [layers.Conv2D(12, 3, activation="relu"), layers.MaxPool2D(), layers.Conv2D(16, 3, activation="relu")]
    model = keras.Sequential([keras.Input((12, 12, 3)), *body, layers.Flatten(), layers.Dense(4, "softmax")])
    model.compile(keras.optimizers.Adam(0.004), "sparse_categorical_crossentropy")
    pictures, labels = striped_pictures(2_000, seed=0)
    model.fit(pictures / 255, labels, epochs=8, batch_size=50, verbose=0)
    return model


@dataclass(frozen=True)
class Stripes:
    """A model that wants pixels of 0..1 and does not know its labels."""

    model: keras.Model
    path: Path
    data: Path
    calibration: np.ndarray

    @classmethod
    def make(cls, folder):
        model, names = train_on_stripes(seed=0), np.array(STRIPE_CLASSES)
        model.save(folder / "stripes.keras")
        (x_train, y_train), (x_test, y_test) = striped_pictures(2_000, seed=0), striped_pictures(4_000, seed=1)
        np.savez(folder / "data.npz", x_train=x_train, y_train=names[y_train], x_test=x_test, y_test=names[y_test])
        return cls(model, folder / "stripes.keras", folder / "data.npz", x_train[:300])
