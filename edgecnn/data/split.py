"""A selection of images with their labels. No pixel is read until it is asked for."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.storage import chunks_of, collect
from edgecnn_runtime.card import Preprocessing, Shape

Pixels = NDArray[np.uint8]
Indices = NDArray[np.int64]
Digests = NDArray[np.uint64]
"""Pictures by their content: the first 8 bytes of the SHA-256 of a file, or of an array's pixels."""


class Images(Protocol):
    """Where images are held: in an array, or in picture files."""

    def __len__(self) -> int: ...

    def name(self, index: int) -> str: ...

    def shapes(self, indices: Indices) -> Iterator[Shape]: ...

    def read(self, indices: Indices, shape: Shape, preprocessing: Preprocessing, adapt: bool) -> Pixels: ...

    def digests(self, indices: Indices) -> Digests: ...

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

    @property
    def digests(self) -> Digests:
        return self.images.digests(self.indices)

    def among(self, digests: Digests) -> Self:
        return self.take(np.flatnonzero(np.isin(self.digests, digests)))

    def without(self, digests: Digests) -> Self:
        return self.take(np.flatnonzero(~np.isin(self.digests, digests)))

    def distinct(self) -> Self:
        """The first of each picture's copies."""
        return self.take(first_copies(self.digests))

    def ranks_in_class(self) -> Indices:
        """For each picture, how many of its class stand before it."""
        labels = np.zeros(len(self), np.int64) if self.labels is None else self.labels
        sizes = np.bincount(labels)
        return np.asarray(np.argsort(np.argsort(labels, kind="stable")) - (np.cumsum(sizes) - sizes)[labels])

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

        They are prepared as the runtime prepares them. Arrays of another shape are an error, unless `adapt` allows it.
        """
        chunks = chunks_of(len(self), shape)
        read = (self.images.read(self.indices[chunk], shape, preprocessing, adapt) for chunk in chunks)
        return collect(read, shape, np.dtype(np.uint8))

    def _shuffle_within_classes(self, random: np.random.Generator) -> tuple[Indices, Indices, Indices]:
        """A random order of the positions and, for each in that order, its rank in its class and the class's size."""
        order = random.permutation(len(self))
        labels = np.zeros(len(self), np.int64) if self.labels is None else self.labels[order]
        return order, self.take(order).ranks_in_class(), np.bincount(labels)[labels]


def digests_of(contents: Iterable[bytes]) -> Digests:
    """From the SHA-256 of each picture."""
    return np.fromiter((int.from_bytes(content[:8]) for content in contents), np.uint64)


def pixel_digests(chunks: Iterable[Pixels]) -> Digests:
    return digests_of(hashlib.sha256(image.tobytes()).digest() for chunk in chunks for image in chunk)


def first_copies(digests: Digests) -> NDArray[np.intp]:
    return np.sort(np.unique(digests, return_index=True)[1])
