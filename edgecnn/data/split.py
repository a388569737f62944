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
    group_ids: Digests | None = None
    """From `groups.find_groups`, once near-duplicates have been looked for."""

    def __len__(self) -> int:
        return len(self.indices)

    def name(self, position: int) -> str:
        """What lets the user find an image: its path within the data folder, or its number."""
        return self.images.name(int(self.indices[position]))

    def take(self, positions: Sequence[int] | NDArray[np.integer[Any]]) -> Self:
        chosen = np.asarray(positions, np.int64)
        labels = None if self.labels is None else self.labels[chosen]
        group_ids = None if self.group_ids is None else self.group_ids[chosen]
        return replace(self, indices=self.indices[chosen], labels=labels, group_ids=group_ids)

    @property
    def classes(self) -> Indices:
        """The labels. Unlabelled pictures count as one class."""
        return np.zeros(len(self), np.int64) if self.labels is None else self.labels

    @property
    def groups(self) -> Digests:
        """Near-duplicates share a value."""
        return self.digests if self.group_ids is None else self.group_ids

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
        labels, sizes = self.classes, np.bincount(self.classes)
        return np.asarray(np.argsort(np.argsort(labels, kind="stable")) - (np.cumsum(sizes) - sizes)[labels])

    def balanced_sample(self, count: int, seed: int = 0) -> Self:
        """Up to `count` images in random order, as many of each class as the classes allow."""
        random = np.random.default_rng(seed)
        order = random.permutation(len(self))
        return self.take(
            random.permutation(order[np.argsort(self.take(order).ranks_in_class(), kind="stable")[:count]])
        )

    def pixels(self, shape: Shape, preprocessing: Preprocessing = "resize", *, adapt: bool = False) -> Pixels:
        """The images as a model of this shape takes them, NHWC. A large result is a read-only memory map.

        They are prepared as the runtime prepares them. Arrays of another shape are an error, unless `adapt` allows it.
        """
        chunks = chunks_of(len(self), shape)
        read = (self.images.read(self.indices[chunk], shape, preprocessing, adapt) for chunk in chunks)
        return collect(read, shape, np.dtype(np.uint8))


def digests_of(contents: Iterable[bytes]) -> Digests:
    """From the SHA-256 of each picture."""
    return np.fromiter((int.from_bytes(content[:8]) for content in contents), np.uint64)


def pixel_digests(chunks: Iterable[Pixels]) -> Digests:
    return digests_of(hashlib.sha256(image.tobytes()).digest() for chunk in chunks for image in chunk)


def first_copies(digests: Digests) -> NDArray[np.intp]:
    return np.sort(np.unique(digests, return_index=True)[1])
