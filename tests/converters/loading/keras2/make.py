"""Writes this folder's tiny untrained models with Keras 2, and the answers that Keras 2 gives with them.

Run it in an environment of its own, with Python 3.11: pip install tensorflow tf-keras
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

SHAPE = (8, 8, 3)


def transfer_learning():
    """A half-frozen base inside a model, behind augmentation and bare TensorFlow operations."""
    inner = keras.Input(SHAPE)
    x = layers.Conv2D(3, 1, name="stem/conv")(inner)
    x = layers.BatchNormalization()(x)
    x = layers.Conv2D(3, 1)(layers.ReLU(6.0)(x))
    x = layers.DepthwiseConv2D(3, padding="same")(x) * 0.5 + x
    base = keras.Model(inner, layers.BatchNormalization()(x))
    base.layers[1].trainable = base.layers[2].trainable = False

    image = keras.Input(SHAPE)
    x = keras.Sequential([layers.RandomFlip(), layers.RandomRotation(0.1)])(image)
    x = 1.0 - tf.nn.bias_add(x[:, :, :, ::-1], [-104.0, -117.0, -124.0]) / 127.5
    x = tf.concat([base(x, training=False), base(-x, training=False)[:, :, :, :2]], axis=-1)
    x = tf.reshape(tf.reduce_mean(x, axis=[1, 2], keepdims=True), (-1, 5))
    return keras.Model(image, layers.Dense(4, activation=tf.nn.softmax)(x))


def changed_meanings():
    """Layers and settings that Keras 3 dropped, renamed or computes differently."""
    return keras.Sequential(
        [
            layers.Rescaling(1 / 255),
            layers.RandomCrop(6, 6),
            layers.Normalization(),
            layers.SeparableConv2D(4, 3, activation="hard_sigmoid", depthwise_regularizer="l2"),
            layers.Conv2D(4, 1, activation=layers.LeakyReLU(0.05)),
            layers.ThresholdedReLU(0.1),
            layers.Flatten(),
            layers.Dense(4),
        ]
    )


def mixed_precision():
    pool = layers.AveragePooling2D(4, dtype="mixed_float16", input_shape=SHAPE)
    return keras.Sequential([pool, layers.Rescaling(1 / 255), layers.Flatten(), layers.Dense(4, dtype="mixed_float16")])


def with_lambda():
    scale = layers.Lambda(lambda x: tf.square(x / 255.0), name="squared", input_shape=SHAPE)
    return keras.Sequential([scale, layers.GlobalAveragePooling2D(), layers.Dense(4)])


def main():
    random = np.random.default_rng(0)
    answers = {"images": random.integers(0, 256, (3, *SHAPE)).astype(np.float32)}
    for make in (transfer_learning, changed_meanings, mixed_precision, with_lambda):
        model = make()
        model(answers["images"])
        for weight in model.weights:
            low = 0.5 if "variance" in weight.name else -1
            weight.assign(random.uniform(low, 1, weight.shape).astype(weight.dtype.as_numpy_dtype))
        for layer in model.layers:
            layer.finalize_state()
        answers[make.__name__] = model.predict(answers["images"], verbose=0)
        for suffix in (".h5", ".keras"):
            model.save(Path(__file__).with_name(make.__name__ + suffix))
    np.savez_compressed(Path(__file__).with_name("answers.npz"), **answers)


if __name__ == "__main__":
    main()
