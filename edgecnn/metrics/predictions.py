"""A model's outputs on a set of pictures."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.examples import Examples


@dataclass(frozen=True, eq=False)
class Predictions(Examples):
    probabilities: NDArray[np.float32]

    @property
    def answers(self) -> NDArray[np.intp]:
        return np.asarray(self.probabilities.argmax(axis=1))

    @property
    def accuracy(self) -> float | None:
        """None without labels."""
        return None if self.truth is None else float(np.mean(self.answers == self.truth))

    @property
    def targets(self) -> NDArray[np.float32]:
        """A net that trains on predictions is distilled from them."""
        return self.probabilities
