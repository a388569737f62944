"""Something that answers pictures: an original, one of our files, or another tool's."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgecnn.data import Split
from edgecnn.data.split import Pixels
from edgecnn.metrics.predictions import Predictions
from edgecnn_converters.conventions import CONVENTIONS, InputConvention
from edgecnn_converters.io_spec import IOSpec
from edgecnn_runtime.card import Preprocessing


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """What a model does not say about itself stays open until `identify` has measured it."""

    name: str
    io: IOSpec
    conventions: tuple[InputConvention, ...] = CONVENTIONS
    """Those that it may want."""
    labels: tuple[str, ...] = ()
    preprocessing: Preprocessing | None = None
    resizes_arrays: bool = False
    """Whether arrays of another shape are resized, as picture files always are. Otherwise they are a mistake."""

    @property
    def convention(self) -> InputConvention:
        (only,) = self.conventions
        return only

    @abstractmethod
    def predict(self, images: Pixels) -> NDArray[np.float32]:
        """Probabilities, for images of the model's own shape."""

    def read(self, pictures: Split) -> Pixels:
        return pictures.pixels(self.io.shape, self.preprocessing or "resize", adapt=self.resizes_arrays)

    def answer(self, pictures: Split) -> Predictions:
        images = self.read(pictures)
        return Predictions(self.labels, pictures, images, self.predict(images))
