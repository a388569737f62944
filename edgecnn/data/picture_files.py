"""Images held in picture files, decoded by the runtime's own code so that training and serving cannot differ."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

from edgecnn.data.cache import remembered
from edgecnn.data.split import Digests, Indices, Pixels, digests_of
from edgecnn.errors import DataError
from edgecnn_runtime.card import Preprocessing, Shape
from edgecnn_runtime.errors import PictureError
from edgecnn_runtime.parallel import default_workers, is_large_file, map_in_order
from edgecnn_runtime.pictures import picture_shape
from edgecnn_runtime.preprocessing import prepare

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class PictureFiles:
    folder: Path
    names: Sequence[str]
    """Paths within the folder."""
    _hashes: dict[int, bytes] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.names)

    def name(self, index: int) -> str:
        return self.names[index]

    def shapes(self, indices: Indices) -> Iterator[Shape]:
        return (self._open(picture_shape, index) for index in indices)

    def read(self, indices: Indices, shape: Shape, preprocessing: Preprocessing, adapt: bool) -> Pixels:
        def decode(index: int) -> Pixels:
            return self._open(lambda path: prepare(path, shape, preprocessing), index)

        def decoded(rows: Indices) -> Pixels:
            return np.stack(list(map_in_order(decode, indices[rows], default_workers() if is_large_file(first) else 1)))

        first = self.folder / self.names[indices[0]]
        # A file that is smaller than its pixels is decoded as quickly as it would be looked up.
        if not is_large_file(first, math.prod(shape)):
            return decoded(np.arange(len(indices)))
        return remembered(f"{preprocessing} {shape}", self.digests(indices), np.uint8, decoded).reshape(-1, *shape)

    def digests(self, indices: Indices) -> Digests:
        return digests_of(map(self._hash, indices.tolist()))

    def content(self) -> Iterator[bytes]:
        return map(self._hash, range(len(self)))

    def _hash(self, index: int) -> bytes:
        if index not in self._hashes:
            self._hashes[index] = hashlib.sha256(self._open(Path.read_bytes, index)).digest()
        return self._hashes[index]

    def _open(self, read: Callable[[Path], Result], index: int) -> Result:
        path = self.folder / self.names[index]
        try:
            return read(path)
        except PictureError as error:
            raise DataError(str(error)) from error
        except OSError as error:
            raise DataError(f"{path} cannot be read: {error.strerror}. Restore it, or remove it.") from error
