"""Pictures that have been read, as one model takes them."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.split import Digests, Pixels, Split, pixel_digests
from edgecnn.data.storage import in_chunks, rows_of


@dataclass(frozen=True, eq=False)
class Examples:
    labels: tuple[str, ...]
    """The names of the classes, in the model's order."""
    pictures: Split
    images: Pixels

    def __len__(self) -> int:
        return len(self.pictures)

    @property
    def truth(self) -> NDArray[np.int64] | None:
        return self.pictures.labels

    @property
    def targets(self) -> NDArray[np.float32]:
        """The outputs that a net should learn to give."""
        assert self.truth is not None
        return np.asarray(self.truth[:, np.newaxis] == np.arange(len(self.labels)), np.float32)

    @cached_property
    def pixel_digests(self) -> Digests:
        """These also tell the copies of a picture that were saved anew."""
        return pixel_digests(in_chunks(self.images))

    def balanced_sample(self, count: int) -> Self:
        return self.take(self.balanced_positions(count))

    def balanced_positions(self, count: int) -> NDArray[np.int64]:
        return replace(self.pictures, indices=np.arange(len(self))).balanced_sample(count).indices

    def take(self, positions: NDArray[np.integer[Any]]) -> Self:
        arrays: dict[str, Any] = {
            field.name: rows_of(value, positions)
            for field in fields(self)
            if isinstance(value := getattr(self, field.name), np.ndarray)
        }
        return replace(self, pictures=self.pictures.take(positions), **arrays)
