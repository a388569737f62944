"""Models as other people saved them, which must score what their collection lists."""

import os
import re
import tarfile
import tempfile
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from edgecnn.data import open_data
from edgecnn_converters.loading import load_model

OUTSIDE = Path(os.environ.get("EDGECNN_TEST_DATA", "")).resolve()
FASHION = Path("/usr/share/datasets/fashion-mnist")

pytestmark = pytest.mark.skipif("EDGECNN_TEST_DATA" not in os.environ, reason="EDGECNN_TEST_DATA is not set")


@cache
def first_test_images(name):
    """1,000 test images and their labels."""
    if name == "cifar10":
        return cifar10_images()
    if name == "fashion" and not FASHION.is_dir():
        pytest.skip("Debian's dataset-fashion-mnist is not installed")
    test = open_data(FASHION if name == "fashion" else OUTSIDE / "mnist").test.take(range(1000))
    return test.pixels((28, 28, 1)), test.labels


def cifar10_images():
    with tempfile.TemporaryDirectory() as folder, tarfile.open(OUTSIDE / "cifar10-jpeg.tar.gz") as archive:
        wanted = (member for member in archive if re.search(r"/test/\w+/00\d\d\.jpg", member.name))
        archive.extractall(folder, islice(wanted, 1000), filter="data")
        test = open_data(folder).held_out
        return test.pixels((32, 32, 3)), test.labels


@pytest.mark.parametrize(
    ("folder", "data", "divisor", "listed"),
    [
        ("mnist_h5_tf20", "mnist", 255, 98.6),
        ("mnist_h5_flat784", "mnist", 255, 91.4),
        ("mnist_h5_chfirst", "mnist", 255, 99.4),
        ("mnist_h5_theano_chfirst", "mnist", 255, 99.1),
        ("mnist_keras_batchnorm", "mnist", 255, 98.9),
        ("mnist_savedmodel_logits", "mnist", 255, 97.9),
        ("fashion_h5_keras3", "fashion", 255, 88.2),
        ("fashion_savedmodel", "fashion", 255, 87.4),
        ("cifar10_keras_aug_rescaling", "cifar10", 1, 66.1),
        ("mlperf_resnet8", "cifar10", 1, 75.1),
    ],
)
def test_model_scores_its_listed_accuracy(folder, data, divisor, listed):
    model = load_model(OUTSIDE / "models" / folder)
    pixels, labels = first_test_images(data)
    batch = (pixels / np.float32(divisor)).reshape(-1, *model.input_shape)
    scores = model.predict(batch)
    assert 100 * np.mean(scores.argmax(axis=1) == labels) == pytest.approx(listed, abs=2.5)
    np.testing.assert_allclose(model.call(batch[:3]), scores[:3], atol=1e-3)


def test_teachable_machine_model_gives_probabilities_of_its_three_classes():
    model = load_model(OUTSIDE / "models" / "teachable_machine" / "keras_model.h5")
    scores = np.asarray(model.call(np.zeros((1, 224, 224, 3), np.float32)))
    assert model.input_shape == (224, 224, 3)
    assert scores.shape == (1, 3)
    assert scores.sum() == pytest.approx(1)


def test_frozen_graph_of_the_softmax_tutorial_scores_its_published_91_percent():
    pixels, labels = first_test_images("mnist")
    scores = load_model(OUTSIDE / "models" / "mnist_frozen_graph").predict(pixels.reshape(-1, 784) / np.float32(255))
    assert 100 * np.mean(scores.argmax(axis=1) == labels) == pytest.approx(91, abs=2.5)
