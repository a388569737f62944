"""Layers that change a picture's size, which tf2onnx alone gets wrong."""

import keras
import numpy as np
import pytest
from keras import layers

from edgecnn_converters.converter import Plan
from edgecnn_converters.formats import CONVERTERS
from edgecnn_runtime import Classifier
from edgecnn_runtime.precision import FLOAT
from specimens import source_of


def source_with(layer, size):
    keras.utils.set_random_seed(0)
    body = [layers.Conv2D(2, 3), layers.Flatten(), layers.Dense(3)]
    return source_of(keras.Sequential([keras.Input((*size, 3)), layer, *body]))


def assert_same_answers(source):
    noise = np.random.default_rng(0).integers(0, 256, (3, *source.io.shape), np.uint8)
    for converter in CONVERTERS.values():
        answers = Classifier(converter(source).convert(Plan(FLOAT), source.card)).run(noise)
        np.testing.assert_allclose(answers, source.predict(noise), atol=2e-5)


@pytest.mark.parametrize("interpolation", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize(("before", "after"), [((224, 224), (180, 180)), ((28, 56), (23, 45)), ((7, 22), (21, 30))])
def test_resizing_gives_keras_answers(before, after, interpolation):
    source = source_with(layers.Resizing(*after, interpolation), before)
    assert_same_answers(source)


@pytest.mark.parametrize("padding", ["same", "valid"])
@pytest.mark.parametrize(("kernel", "strides"), [(2, 3), (1, 4), (3, 2), ((1, 3), (3, 2))])
def test_a_transposed_convolution_may_stride_past_its_kernel(kernel, strides, padding):
    source = source_with(layers.Conv2DTranspose(2, kernel, strides, padding, bias_initializer="ones"), (5, 4))
    assert_same_answers(source)


@pytest.mark.parametrize("settings", [{"interpolation": "area"}, {"interpolation": "lanczos3"}, {"antialias": True}])
def test_a_filter_that_the_formats_lack_is_spelled_out(settings):
    assert_same_answers(source_with(layers.Resizing(6, 17, **settings), (10, 13)))
