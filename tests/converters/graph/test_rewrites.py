"""Each rewrite keeps what Keras itself computes, and removes what it is there to remove."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from edgecnn_converters.fused.execution import predict
from edgecnn_converters.io_spec import synthetic_pictures
from specimens import source_of, with_random_weights

FIRST = {"data_format": "channels_first"}


def source(shape, body, scale="0..1", units=3):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input(shape), *body, layers.Flatten(), layers.Dense(units)])
    return source_of(with_random_weights(model), scale)


def fused_ops(source):
    """Those between the pixels and the last dense layer, once the graph is known to answer as Keras does."""
    pictures, graph = synthetic_pictures(source.card.input_shape, 5), source.fused
    for answers in (source.graph.function()(pictures.astype(np.float32)), predict(graph, pictures)):
        np.testing.assert_allclose(np.log(answers + 1e-30), np.log(source.predict(pictures) + 1e-30), atol=1e-4)
    return " ".join(op.kind for op in graph.ops()[2:-2] if op.kind != "reshape")


def conv(filters=4, kernel=3, **options):
    return layers.Conv2D(filters, kernel, **options)


def norm(**options):
    return layers.BatchNormalization(**options)


def flip():
    return layers.Lambda(lambda x: tf.reverse(x, [-1]))


@pytest.mark.parametrize(
    ("shape", "body", "scale", "left"),
    [
        ((9, 9, 3), [conv(), norm(), layers.ReLU()], "-1..1", "conv"),
        ((9, 9, 3), [conv(padding="same"), norm()], "9,80,70/50,60,70", "shift conv"),
        ((9, 9, 1), [conv(activation="relu"), norm(), conv()], "0..1", "conv conv"),
        ((9, 9, 1), [conv(activation="relu"), norm(), conv(padding="same")], "0..1", "conv conv conv"),
        ((9, 9, 1), [conv(), layers.MaxPool2D(), norm(scale=False)], "0..1", "conv max_pool"),
        ((9, 9, 1), [conv(), layers.MaxPool2D(), norm(), layers.ReLU()], "0..1", "conv max_pool conv"),
        ((9, 9, 3), [layers.DepthwiseConv2D(3, depth_multiplier=2), norm()], "-1..1", "conv"),
        ((9, 9, 3), [layers.ZeroPadding2D(), conv(), layers.AveragePooling2D(9)], "0..1", "conv mean"),
        ((81,), [layers.Dense(9, "relu"), norm(), layers.Dropout(0.5)], "-1..1", "dense"),
        ((9, 9, 3), [layers.RandomFlip(), layers.RandomRotation(0.3), conv()], "0..1", "conv"),
        ((3, 9, 9), [conv(**FIRST), norm(axis=1), layers.ReLU(), layers.MaxPool2D(**FIRST)], "0..1", "conv max_pool"),
        ((9, 9, 3), [conv(), norm(), layers.Activation("hard_swish"), conv()], "0..1", "conv hard_swish conv"),
        ((9, 9, 3), [layers.DepthwiseConv2D(3, padding="same", dilation_rate=2), norm()], "0..255", "conv"),
        ((9, 9, 3), [conv(activation="swish")], "0..1", "conv swish"),
        (
            (9, 9, 3),
            [conv(), layers.Dense(5, "relu"), layers.Reshape((49, 5)), layers.Dense(2)],
            "0..1",
            "conv conv conv",
        ),
        ((9, 9, 3), [flip(), layers.Normalization(-1, [1, 2, 3], [4, 5, 6]), conv()], "0..1", "conv"),
        ((9, 9, 3), [flip(), layers.ZeroPadding2D(), conv()], "9,80,70/50,60,70", "shift conv"),
    ],
)
def test_the_simplified_graph_answers_as_keras_does(shape, body, scale, left):
    assert fused_ops(source(shape, body, scale)).removesuffix(" transpose") == left


def test_a_hard_sigmoid_gate_is_its_layers_relu6():
    image = keras.Input((9, 9, 3))
    values = conv(activation="relu")(image)
    gate = conv(kernel=1, activation="hard_sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(values))
    model = keras.Model(image, layers.Dense(3)(layers.Flatten()(conv()(values * gate))))
    assert fused_ops(source_of(with_random_weights(model))) == "conv mean conv mul conv"
