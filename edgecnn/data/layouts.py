"""The one way in: finds which layout a source has, and reads it."""

import os
from collections.abc import Callable
from pathlib import Path

from edgecnn.data.dataset import Dataset
from edgecnn.data.idx import holds_idx, read_idx
from edgecnn.data.named import NAMED
from edgecnn.data.npz import is_npz, read_npz
from edgecnn.data.parts import Contents, assemble
from edgecnn.errors import DataError

# How to recognize each layout, and how to read it. The first that fits is used.
LAYOUTS: tuple[tuple[Callable[[Path], bool], Callable[[Path], Contents]], ...] = (
    (is_npz, read_npz),
    (holds_idx, read_idx),
)


def open_data(source: str | os.PathLike[str]) -> Dataset:
    if isinstance(source, str) and source in NAMED:
        return assemble(source, NAMED[source]())
    path = Path(source).expanduser().resolve()
    for fits, read in LAYOUTS:
        if fits(path):
            return assemble(str(path), read(path))
    raise DataError(f"{source} is no data set.")
