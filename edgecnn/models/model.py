"""Something that answers pictures: an original, one of our files, or another tool's."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgecnn.data import Split
from edgecnn.data.split import Pixels
from edgecnn.metrics.predictions import Predictions
from edgecnn_converters.batches import batches
from edgecnn_converters.conventions import InputConvention, conventions_for
from edgecnn_converters.io_spec import IOSpec
from edgecnn_runtime.card import Preprocessing
from edgecnn_runtime.preprocessing import find_blanks


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """What a model does not say about itself stays open until `identify` has measured it."""

    name: str
    io: IOSpec
    conventions: tuple[InputConvention, ...] = conventions_for()
    """Those that it may want."""
    labels: tuple[str, ...] = ()
    preprocessing: Preprocessing | None = None
    resizes_arrays: bool = False
    """Whether arrays of another shape are resized, as picture files always are. Otherwise they are a mistake."""
    unsure_below: float = 0.0

    @property
    def convention(self) -> InputConvention:
        (only,) = self.conventions
        return only

    @abstractmethod
    def predict(self, images: Pixels) -> NDArray[np.float32]:
        """Probabilities, for images of the model's own shape."""

    def read(self, pictures: Split) -> Pixels:
        return pictures.pixels(self.io.shape, self.preprocessing or "resize", adapt=self.resizes_arrays)

    def find_blanks(self, images: Pixels) -> NDArray[np.bool_]:
        return find_blanks(images, self.preprocessing)

    def answer(self, pictures: Split) -> Predictions:
        images = self.read(pictures)
        blank = np.concatenate([self.find_blanks(batch) for batch in batches(images)])
        return Predictions(self.labels, pictures, images, self.predict(images), blank, self.unsure_below)
