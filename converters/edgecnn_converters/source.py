"""From a loaded model to what converters take: a graph from pixels to probabilities."""

from dataclasses import replace
from typing import Any

import keras
import tensorflow as tf

from edgecnn_converters.conventions import InputConvention
from edgecnn_converters.errors import ConversionError
from edgecnn_converters.graph.ir import Graph
from edgecnn_converters.graph.rewrites import simplify
from edgecnn_converters.io_spec import IOSpec
from edgecnn_converters.loading import LoadedModel
from edgecnn_converters.loading.losses import kind_by_loss
from edgecnn_runtime.errors import first_line


def trace(loaded: LoadedModel, io: IOSpec, convention: InputConvention) -> Graph:
    def forward(pixels: Any) -> Any:
        # Keras wraps channels-first and grouped convolutions in an XLA call, which no format has. This unwraps them.
        tf.config.run_functions_eagerly(True)
        batch = tf.cast(io.model_input(pixels, convention, keras.ops), loaded.input_dtype)
        return io.probabilities(tf.cast(loaded.call(batch), tf.float32), keras.ops)

    was_eager = tf.config.functions_run_eagerly()
    try:
        return simplify(Graph.trace(forward, io.shape))
    except (TypeError, ValueError, RuntimeError, tf.errors.OpError) as error:
        raise ConversionError(f"{loaded.name} cannot be traced into a graph: {first_line(error)}") from error
    finally:
        tf.config.run_functions_eagerly(was_eager)


def find_io_spec(loaded: LoadedModel, data_shape: tuple[int, int, int] | None) -> IOSpec:
    io = IOSpec.find(
        loaded.name, loaded.input_shape, lambda batch: loaded.predict(batch.astype(loaded.input_dtype)), data_shape
    )
    # A tanh unit changes class at 0 whatever its loss, as a logit does.
    is_linear = loaded.activation == "linear" or (io.output_kind == "logits" and loaded.activation != "tanh")
    return replace(io, output_kind=kind) if is_linear and (kind := kind_by_loss(loaded.loss, io.outputs)) else io
