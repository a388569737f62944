"""Each rewrite keeps what Keras itself computes, and removes what it is there to remove."""

import keras
import numpy as np
import pytest
from keras import layers

from edgecnn_converters.graph.rewrites.thin_convolutions import thicken_thin_convolutions
from edgecnn_converters.io_spec import synthetic_pictures
from edgecnn_converters.quantization.gptq import round_with_gptq, steps_of
from specimens import source_of, with_random_weights

FIRST = {"data_format": "channels_first"}
ARITHMETIC = {"Mul", "Sub", "RealDiv", "AddV2", "FusedBatchNormV3", "DepthwiseConv2dNative"}


def source(shape, body, scale="0..1", units=3):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input(shape), *body, layers.Flatten(), layers.Dense(units)])
    return source_of(with_random_weights(model), scale)


def assert_same_answers(source, graph):
    pictures = synthetic_pictures(source.card.input_shape, 5)
    answers = graph.function()(pictures.astype(np.float32))
    np.testing.assert_allclose(np.log(answers), np.log(source.predict(pictures)), atol=1e-4)


def conv(filters=4, kernel=3, **options):
    return layers.Conv2D(filters, kernel, **options)


@pytest.mark.parametrize(
    ("shape", "body", "scale", "gone"),
    [
        ((9, 9, 3), [conv(), layers.BatchNormalization(), layers.ReLU()], "-1..1", {*ARITHMETIC, "Shape", "Pack"}),
        ((9, 9, 3), [conv(padding="same"), layers.BatchNormalization()], "9,80,70/50,60,70", {"FusedBatchNormV3"}),
        ((9, 9, 1), [conv(activation="relu"), layers.BatchNormalization(), conv()], "0..1", ARITHMETIC),
        ((9, 9, 1), [conv(activation="relu"), layers.BatchNormalization(), conv(padding="same")], "0..1", {"Mul"}),
        ((9, 9, 1), [conv(), layers.MaxPool2D(), layers.BatchNormalization(scale=False)], "0..1", ARITHMETIC),
        ((9, 9, 1), [conv(), layers.MaxPool2D(), layers.BatchNormalization(), layers.ReLU()], "0..1", {"Mul"}),
        ((9, 9, 3), [layers.DepthwiseConv2D(3, depth_multiplier=2), layers.BatchNormalization()], "-1..1", {"Mul"}),
        ((9, 9, 3), [layers.ZeroPadding2D(), conv(), layers.AveragePooling2D(9)], "0..1", {"Mul", "AvgPool"}),
        ((81,), [layers.Dense(9, "relu"), layers.BatchNormalization(), layers.Dropout(0.5)], "-1..1", ARITHMETIC),
        ((9, 9, 3), [layers.RandomFlip(), layers.RandomRotation(0.3), conv()], "0..1", {"ReverseV2", "Cos"}),
        ((3, 9, 9), [conv(**FIRST), layers.BatchNormalization(axis=1), layers.MaxPool2D(**FIRST)], "0..1", set()),
    ],
)
def test_the_simplified_graph_answers_as_keras_does(shape, body, scale, gone):
    made = source(shape, body, scale)
    assert_same_answers(made, made.graph)
    assert gone.isdisjoint(node.op for node in made.graph.nodes())
    assert all(node.channels_last for node in made.graph.nodes())


@pytest.mark.parametrize("padding", ["same", "valid"])
@pytest.mark.parametrize(("channels", "kernel", "stride"), [(1, 3, 1), (1, 5, 2), (1, 6, 2), (3, 3, 1), (3, 4, 2)])
def test_a_thickened_convolution_answers_as_the_thin_one(channels, kernel, stride, padding):
    made = source((11, 12, channels), [conv(2, kernel, strides=stride, padding=padding, activation="relu")], units=300)
    graph = made.graph.copy()
    thicken_thin_convolutions(graph, (1, 3))
    assert next(node for node in graph.nodes() if node.op == "Conv2D").kernel.shape[2] == 4 * channels
    assert_same_answers(made, graph)


def test_compensated_rounding_is_on_the_grid_and_beats_rounding_to_the_nearest():
    made, pictures = source((14, 14, 1), [], units=10), synthetic_pictures((14, 14, 1), 300)
    exact, rounded = (
        next(node for node in graph.nodes() if node.op == "MatMul")
        for graph in (made.graph, round_with_gptq(made.graph, pictures, 63, dense_per_tensor=False))
    )
    steps = steps_of(exact, 63, dense_per_tensor=False)
    np.testing.assert_allclose(rounded.kernel / steps, np.rint(rounded.kernel / steps), atol=1e-3)
    nearest, gptq = (
        np.std(pictures.reshape(300, -1) @ (kernel - exact.kernel))
        for kernel in (np.rint(exact.kernel / steps) * steps, rounded.kernel)
    )
    assert gptq < 0.7 * nearest
