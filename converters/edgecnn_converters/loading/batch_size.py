"""Makes a model take any batch size: one that was written for a single size, or would be traced again for each."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf

Call = Callable[[Any], Any]


def traced_once(call: Call, dtype: Any) -> Call:
    """Once for each size of picture. Keras traces again for a new batch size, which takes seconds on a MobileNet."""

    @cache
    def trace(shape: tuple[int, ...]) -> Any:
        return tf.function(call).get_concrete_function(tf.TensorSpec((None, *shape), dtype))

    return lambda batch: np.asarray(trace(tuple(batch.shape[1:]))(tf.cast(batch, dtype)))


def for_any_batch(exact: Call, lowered: Call, image: Any) -> Call:
    """`exact` takes the batch of the specification `image`. `lowered` may take others, and is tried on one."""
    size, *shape = image.shape.as_list()
    if None not in shape:
        batch = tf.cast(tf.random.stateless_uniform([size, *shape], seed=(0, 0), maxval=2), image.dtype)
        with suppress(ValueError, tf.errors.OpError):  # A shape that is fixed by other means than a reshape.
            free = tf.function(lowered, autograph=False).get_concrete_function(tf.TensorSpec([None, *shape]))
            expected, found = exact(batch), free(tf.cast(tf.concat([batch[:1] * 0, batch], 0), tf.float32))[1:]
            if found.shape == expected.shape and np.allclose(found, expected, rtol=1e-3, atol=1e-4):
                return lowered

    def call_one(picture: Any) -> Any:
        return tf.cast(exact(tf.stack([picture] * size))[0], tf.float32)

    return lambda batch: tf.map_fn(call_one, batch, fn_output_signature=tf.float32)


def in_fixed_batches(exact: Call, size: int, batch: Any) -> Any:
    """The answers of a function that takes `size` pictures at a time, no more and no fewer."""
    filled = np.resize(batch, (-(-len(batch) // size) * size, *batch.shape[1:]))
    return np.concatenate([exact(part) for part in np.split(filled, len(filled) // size)])[: len(batch)]
