"""The one thing that converters know: a traced function with a model card."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edgecnn_converters.batches import in_batches
from edgecnn_converters.contract import Contract
from edgecnn_converters.errors import ConversionError
from edgecnn_converters.graph import Graph
from edgecnn_converters.loading import LoadedModel
from edgecnn_converters.rewrites import simplify
from edgecnn_converters.scaling import Scale
from edgecnn_runtime.card import ModelCard
from edgecnn_runtime.errors import first_line


@dataclass(frozen=True)
class SourceModel:
    loaded: LoadedModel
    contract: Contract
    scale: Scale
    card: ModelCard

    def predict(self, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        """The original's answers, from Keras's own predict and not from the trace, which is under test too."""
        return predict_with(self.loaded, self.contract, self.scale, images)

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

    def _forward(self, pixels: Any) -> Any:
        # Keras wraps channels-first and grouped convolutions in an XLA call, which no format has. This unwraps them.
        tf.config.run_functions_eagerly(True)
        batch = tf.cast(self.contract.model_input(pixels, self.scale, keras.ops), self.loaded.input_dtype)
        return self.contract.probabilities(tf.cast(self.loaded.call(batch), tf.float32), keras.ops)


def find_contract(loaded: LoadedModel, data_shape: tuple[int, int, int] | None) -> Contract:
    return Contract.find(
        loaded.name, loaded.input_shape, lambda batch: loaded.predict(batch.astype(loaded.input_dtype)), data_shape
    )


def predict_with(
    loaded: LoadedModel, contract: Contract, scale: Scale, images: NDArray[np.uint8]
) -> NDArray[np.float32]:
    def run(batch: NDArray[np.uint8]) -> Any:
        scores = loaded.predict(contract.model_input(batch.astype(np.float32), scale).astype(loaded.input_dtype))
        return contract.probabilities(np.asarray(scores, np.float32))

    return in_batches(run, images)
