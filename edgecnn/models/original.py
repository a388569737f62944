"""The Keras or TensorFlow model that exports are made from, and held to."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.split import Pixels
from edgecnn.models.model import Model
from edgecnn_converters.batches import in_batches
from edgecnn_converters.fused.fusion import fuse
from edgecnn_converters.fused.ops import FusedGraph
from edgecnn_converters.graph.ir import Graph
from edgecnn_converters.loading import LoadedModel
from edgecnn_converters.source import trace
from edgecnn_runtime.card import ModelCard


@dataclass(frozen=True, eq=False, kw_only=True)
class Original(Model):
    loaded: LoadedModel
    credit: str = ""

    def predict(self, images: Pixels) -> NDArray[np.float32]:
        """From Keras's own predict and not from the trace, which is under test too."""

        def run(batch: Pixels) -> Any:
            given = self.io.model_input(batch.astype(np.float32), self.convention).astype(self.loaded.input_dtype)
            return self.io.probabilities(np.asarray(self.loaded.predict(given), np.float32))

        return in_batches(run, images)

    @property
    def card(self) -> ModelCard:
        return ModelCard(
            self.labels,
            self.io.shape,
            self.preprocessing or "resize",
            source=self.loaded.fingerprint,
            output=self.io.output,
            unsure_below=self.unsure_below,
            credit=self.credit,
        )

    @cached_property
    def graph(self) -> Graph:
        return trace(self.loaded, self.io, self.convention)

    @cached_property
    def fused(self) -> FusedGraph:
        """Shared by parity and all converters, so whoever changes it takes a copy."""
        return fuse(self.graph)
