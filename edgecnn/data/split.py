"""A selection of images with their labels. No pixel is read until it is asked for."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.storage import chunks_of, collect, in_chunks
from edgecnn_runtime.card import Preprocessing, Shape

Pixels = NDArray[np.uint8]
Indices = NDArray[np.int64]


class Images(Protocol):
    """Where images are held: in an array, or in picture files."""

    def __len__(self) -> int: ...

    def name(self, index: int) -> str: ...

    def shapes(self, indices: Indices) -> Iterator[Shape]: ...

    def read(self, indices: Indices, shape: Shape, preprocessing: Preprocessing, adapt: bool) -> Pixels: ...

    def content(self) -> Iterator[bytes]:
        """Bytes that differ if any image does."""


@dataclass(frozen=True, eq=False)
class Split:
    images: Images
    indices: Indices
    """Which of the images belong to this split."""
    labels: NDArray[np.int64] | None
    """Positions in the data set's classes, or None for unlabelled data."""

    def __len__(self) -> int:
        return len(self.indices)

    def name(self, position: int) -> str:
        """What lets the user find an image: its path within the data folder, or its number."""
        return self.images.name(int(self.indices[position]))

    def take(self, positions: Sequence[int] | NDArray[np.integer[Any]]) -> Self:
        chosen = np.asarray(positions, np.int64)
        return replace(self, indices=self.indices[chosen], labels=None if self.labels is None else self.labels[chosen])

    def balanced_sample(self, count: int, seed: int = 0) -> Self:
        """Up to `count` images in random order, as many of each class as the classes allow."""
        random = np.random.default_rng(seed)
        order, rank, _ = self._shuffle_within_classes(random)
        return self.take(random.permutation(order[np.argsort(rank, kind="stable")[:count]]))

    def divide(self, count: int, seed: int) -> tuple[Self, Self]:
        """The rest, and up to `count` images in the classes' proportions. Each class keeps an image in the rest."""
        order, rank, class_size = self._shuffle_within_classes(np.random.default_rng(seed))
        spare = rank < class_size - 1
        chosen = order[spare][np.argsort(((rank + 0.5) / class_size)[spare], kind="stable")[:count]]
        return self.take(np.setdiff1d(order, chosen)), self.take(np.sort(chosen))

    def pixels(self, shape: Shape, preprocessing: Preprocessing = "resize", *, adapt: bool = False) -> Pixels:
        """The images as a model of this shape takes them, NHWC. A large result is a read-only memory map.

        Picture files are always prepared as the runtime prepares them. Arrays of the right shape go in as they are;
        those of another shape are an error, unless `adapt` allows preparing them too.
        """
        chunks = chunks_of(len(self), shape)
        read = (self.images.read(self.indices[chunk], shape, preprocessing, adapt) for chunk in chunks)
        return collect(read, shape, np.dtype(np.uint8))

    def _shuffle_within_classes(self, random: np.random.Generator) -> tuple[Indices, Indices, Indices]:
        """A random order of the positions and, for each in that order, its rank in its class and the class's size."""
        order = random.permutation(len(self))
        labels = np.zeros(len(self), np.int64) if self.labels is None else self.labels[order]
        sizes = np.bincount(labels)
        rank = np.argsort(np.argsort(labels, kind="stable")) - (np.cumsum(sizes) - sizes)[labels]
        return order, rank, sizes[labels]


def count_shared(train_pixels: Pixels, test_pixels: Pixels) -> int:
    """How many of the test images also stand, pixel for pixel, among the training images."""
    return int(np.isin(_hashes(test_pixels), _hashes(train_pixels)).sum())


def _hashes(pixels: Pixels) -> NDArray[np.uint64]:
    digests = (hashlib.sha256(image.tobytes()).digest()[:8] for chunk in in_chunks(pixels) for image in chunk)
    return np.fromiter(map(int.from_bytes, digests), np.uint64, len(pixels))
