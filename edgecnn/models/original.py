"""The Keras or TensorFlow model that exports are made from, and held to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.split import Pixels
from edgecnn.models.model import Model
from edgecnn_converters.loading import LoadedModel
from edgecnn_converters.source import SourceModel, predict_with
from edgecnn_runtime.card import ModelCard


@dataclass(frozen=True, eq=False, kw_only=True)
class Original(Model):
    loaded: LoadedModel
    credit: str = ""

    def predict(self, images: Pixels) -> NDArray[np.float32]:
        return predict_with(self.loaded, self.io, self.convention, images)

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
    def source(self) -> SourceModel:
        """What the converters take."""
        return SourceModel(self.loaded, self.io, self.convention, self.card)
