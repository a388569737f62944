"""The one thing that converters know: a traced function with a model card."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edgecnn_converters.batches import in_batches
from edgecnn_converters.conventions import InputConvention
from edgecnn_converters.errors import ConversionError
from edgecnn_converters.graph.ir import Graph
from edgecnn_converters.graph.rewrites import simplify
from edgecnn_converters.io_spec import IOSpec
from edgecnn_converters.loading import LoadedModel
from edgecnn_converters.loading.losses import kind_by_loss
from edgecnn_runtime.card import ModelCard
from edgecnn_runtime.errors import first_line


@dataclass(frozen=True)
class SourceModel:
    loaded: LoadedModel
    io: IOSpec
    convention: InputConvention
    card: ModelCard

    def predict(self, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        """The original's answers, from Keras's own predict and not from the trace, which is under test too."""
        return predict_with(self.loaded, self.io, self.convention, images)

    @cached_property
    def graph(self) -> Graph:
        """Shared by all converters, so a converter that rewrites it takes a copy."""
        was_eager = tf.config.functions_run_eagerly()
        try:
            return simplify(Graph.trace(self._forward, self.card.input_shape))
        except (TypeError, ValueError, RuntimeError, tf.errors.OpError) as error:
            raise ConversionError(f"{self.loaded.name} cannot be traced into a graph: {first_line(error)}") from error
        finally:
            tf.config.run_functions_eagerly(was_eager)

    def with_card(self, card: ModelCard) -> Self:
        """For a card of the same input shape. The graph is not traced again."""
        other = replace(self, card=card)
        vars(other)["graph"] = self.graph
        return other

    def _forward(self, pixels: Any) -> Any:
        # Keras wraps channels-first and grouped convolutions in an XLA call, which no format has. This unwraps them.
        tf.config.run_functions_eagerly(True)
        batch = tf.cast(self.io.model_input(pixels, self.convention, keras.ops), self.loaded.input_dtype)
        return self.io.probabilities(tf.cast(self.loaded.call(batch), tf.float32), keras.ops)


def find_io_spec(loaded: LoadedModel, data_shape: tuple[int, int, int] | None) -> IOSpec:
    io = IOSpec.find(
        loaded.name, loaded.input_shape, lambda batch: loaded.predict(batch.astype(loaded.input_dtype)), data_shape
    )
    # A tanh unit changes class at 0 whatever its loss, as a logit does.
    is_linear = loaded.activation == "linear" or (io.output_kind == "logits" and loaded.activation != "tanh")
    return replace(io, output_kind=kind) if is_linear and (kind := kind_by_loss(loaded.loss, io.outputs)) else io


def predict_with(
    loaded: LoadedModel, io: IOSpec, convention: InputConvention, images: NDArray[np.uint8]
) -> NDArray[np.float32]:
    def run(batch: NDArray[np.uint8]) -> Any:
        scores = loaded.predict(io.model_input(batch.astype(np.float32), convention).astype(loaded.input_dtype))
        return io.probabilities(np.asarray(scores, np.float32))

    return in_batches(run, images)
