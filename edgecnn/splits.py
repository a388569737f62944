"""Data divided by its use: to learn from, to choose by, and to be judged on."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.data import Dataset, Split, rows_of


class Examples(NamedTuple):
    images: NDArray[np.uint8]
    labels: NDArray[np.int64]
    targets: NDArray[np.float32] | None = None
    """Probabilities to learn in place of the labels."""

    def take(self, positions: NDArray[np.int64]) -> "Examples":
        targets = None if self.targets is None else self.targets[positions]
        return Examples(rows_of(self.images, positions), self.labels[positions], targets)


class Splits(NamedTuple):
    train: Split
    validation: Split
    test: Split

    @classmethod
    def of(cls, whole: Dataset) -> Self:
        """From what `Dataset.with_splits` returned."""
        assert whole.train is not None and whole.validation is not None and whole.test is not None
        return cls(whole.train, whole.validation, whole.test)
