"""Runs a Keras net, or the first part of one, on pixels."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edgecnn.data.split import Pixels
from edgecnn_converters.batches import in_batches

Outputs = NDArray[np.float32]

# A traced net is twice as quick on 32 photos at once as on 5.
_PIXELS_AT_ONCE = 32 * 192 * 192


def inference_of(net: Any) -> Callable[[Pixels], Outputs]:
    traced = tf.function(
        lambda images: net(tf.cast(images, tf.float32), training=False),
        input_signature=[tf.TensorSpec(net.input_shape, tf.uint8)],
        autograph=False,
    )
    return partial(in_batches, traced, pixels=_PIXELS_AT_ONCE)


def vectors_inside(net: Any, tensors: Sequence[Any]) -> Callable[[Pixels], list[Outputs]]:
    """A function from pictures to the values of each of these vectors."""
    body = inference_of(keras.Model(net.input, keras.ops.concatenate(tensors, axis=1)))
    ends = np.cumsum([tensor.shape[1] for tensor in tensors])
    return lambda images: np.split(body(images), ends[:-1], axis=1)
