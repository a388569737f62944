"""Several splits as one, and pictures found again by their content."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.split import Digests, Indices, Pixels, Split
from edgecnn_runtime.card import Preprocessing, Shape


@dataclass(frozen=True, eq=False)
class _JoinedImages:
    parts: Sequence[Split]

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def name(self, index: int) -> str:
        for part in self.parts:
            if index < len(part):
                break
            index -= len(part)
        return part.name(index)

    def shapes(self, indices: Indices) -> Iterator[Shape]:
        return chain.from_iterable(part.images.shapes(part.indices) for _, part in self._spread(indices))

    def read(self, indices: Indices, shape: Shape, preprocessing: Preprocessing, adapt: bool) -> Pixels:
        pixels = np.empty((len(indices), *shape), np.uint8)
        for places, part in self._spread(indices):
            pixels[places] = part.images.read(part.indices, shape, preprocessing, adapt)
        return pixels

    def digests(self, indices: Indices) -> Digests:
        digests = np.empty(len(indices), np.uint64)
        for places, part in self._spread(indices):
            digests[places] = part.digests
        return digests

    def content(self) -> Iterator[bytes]:
        return (part.digests.tobytes() for part in self.parts)

    def _spread(self, indices: Indices) -> Iterator[tuple[Indices, Split]]:
        """For each part that has some of these pictures: their places in `indices`, and the pictures."""
        start = 0
        for part in self.parts:
            if len(places := np.flatnonzero((indices >= start) & (indices < start + len(part)))):
                yield places, part.take(indices[places] - start)
            start += len(part)


def join(*parts: Split) -> Split:
    def joined(arrays: list[NDArray[Any] | None]) -> NDArray[Any] | None:
        present = [array for array in arrays if array is not None]
        return np.concatenate(present) if len(present) == len(parts) else None

    labels, group_ids = joined([part.labels for part in parts]), joined([part.group_ids for part in parts])
    return Split(images := _JoinedImages(parts), np.arange(len(images)), labels, group_ids)


def locate(splits: Sequence[Split], wanted: Digests) -> tuple[Indices, Split]:
    """The positions in `wanted` of the pictures that the splits have, under any name; and those."""
    parts: list[Split] = []
    # Held-out pictures first, which usually spares reading the training pictures.
    for split in reversed(splits):
        parts.append(split.among(wanted))
        if np.isin(wanted, join(*parts).digests).all():
            break
    found = join(*parts).distinct()
    positions, order = np.flatnonzero(np.isin(wanted, found.digests)), np.argsort(found.digests)
    return positions, found.take(order[np.searchsorted(found.digests[order], wanted[positions])])
