"""Runs a Keras net, or the first part of one, on pixels."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edgecnn.data.split import Pixels
from edgecnn_converters.batches import in_batches
from edgecnn_runtime.card import Shape


def inference_of(net: Any, shape: Shape) -> Any:
    return tf.function(
        lambda images: net(tf.cast(images, tf.float32), training=False),
        input_signature=[tf.TensorSpec((None, *shape), tf.uint8)],
        autograph=False,
    )


def features_of(net: Any, tensors: Sequence[Any], parts: Sequence[Pixels]) -> list[list[NDArray[np.float32]]]:
    """For each part of the pictures, the values of each of these vectors inside the net."""
    _, height, width, channels = parts[0].shape
    body = inference_of(keras.Model(net.input, keras.ops.concatenate(tensors, axis=1)), (height, width, channels))
    ends = np.cumsum([tensor.shape[1] for tensor in tensors])
    return [np.split(in_batches(body, images), ends[:-1], axis=1) for images in parts]
