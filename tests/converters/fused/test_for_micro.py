"""The file for a microcontroller has the plain file's answers, in less memory and on faster kernels."""

from functools import partial

import keras
import numpy as np
import pytest
from keras import layers

from edgecnn_converters import converter
from edgecnn_converters.converter import Plan
from edgecnn_converters.file_summary import summarize
from edgecnn_converters.formats import CONVERTERS
from edgecnn_converters.io_spec import synthetic_pictures
from edgecnn_converters.quantization import gates
from edgecnn_converters.tflite.micro import has_micro, run_on_micro
from edgecnn_runtime import Classifier
from edgecnn_runtime.precision import INT8
from specimens import source_of, with_random_weights


def converters_of(shape, *body):
    """Functions that give the plain file and the one for a microcontroller; and pictures."""
    source = source_of(with_random_weights(keras.Sequential([keras.Input(shape), *body, layers.Dense(3)])))
    pictures = synthetic_pictures(shape, 8)
    plain = CONVERTERS["tflite"](source, pictures)
    micro = CONVERTERS["tflite"](source, plain.quantizer, for_micro=True)
    return *(partial(converter.convert, Plan(INT8), source.card) for converter in (plain, micro)), pictures


@pytest.fixture(autouse=True)
def seeded():
    keras.utils.set_random_seed(0)


def padded(kind, size, **options):
    """As PyTorch pads."""
    return layers.ZeroPadding2D(size // 2), kind(kernel_size=size, strides=2, **options)


STEMS = {
    "padded by hand": lambda: (
        *padded(layers.Conv2D, 3, filters=32, activation="hard_swish"),
        *padded(layers.DepthwiseConv2D, 5),
    ),
    "same": lambda: (
        layers.Conv2D(16, 3, padding="same", activation="relu"),
        layers.DepthwiseConv2D(3, padding="same", dilation_rate=2, activation="relu"),
        layers.DepthwiseConv2D(3, 2, "same"),
    ),
    "valid": lambda: (layers.Conv2D(16, 3, activation="swish"), layers.DepthwiseConv2D(3, 3)),
}


@pytest.mark.parametrize("stem", STEMS)
def test_bands_shrink_the_arena_and_change_no_value(stem, monkeypatch):
    _, micro, pictures = converters_of((61, 64, 3), *STEMS[stem](), layers.Flatten())
    banded = micro()
    monkeypatch.setattr(converter, "split_into_bands", lambda graph: None)
    whole = micro()
    assert summarize(banded).footprint.arena < 0.7 * summarize(whole).footprint.arena
    run = (lambda file: run_on_micro(file, pictures)[0]) if has_micro() else lambda file: Classifier(file).run(pictures)
    expected = run(whole)
    assert len(np.unique(expected, axis=0)) > len(pictures) / 2
    np.testing.assert_array_equal(run(banded), expected)


def test_a_tensor_that_a_later_layer_needs_whole_is_not_split():
    image = keras.Input((48, 48, 3))
    wide = layers.Conv2D(32, 3, activation="relu")(image)
    pooled = [layers.GlobalMaxPooling2D()(part) for part in (wide, layers.DepthwiseConv2D(3, 2)(wide))]
    _, micro, _ = converters_of((48, 48, 3), keras.Model(image, layers.Add()(pooled)))
    assert "SLICE" not in {use.name for use in summarize(micro()).ops}


def test_no_mean_and_no_broadcast_sum_is_left(monkeypatch):
    monkeypatch.setattr(gates, "_HARMLESS_NOISE", np.inf)
    body = layers.Conv2D(16, 3, activation="hard_swish"), layers.GlobalAveragePooling2D()
    *converters, pictures = converters_of((6, 6, 3), *body)
    plain, micro = (convert() for convert in converters)
    slow = [{use.name for use in summarize(file).ops} & {"MEAN", "ADD", "HARD_SWISH"} for file in (plain, micro)]
    assert slow == [{"MEAN", "ADD"}, set()]
    np.testing.assert_allclose(Classifier(micro).run(pictures), Classifier(plain).run(pictures), atol=0.02)
