"""A folder of IDX files, as MNIST is published."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.parts import Parts, array_part, by_split
from edgecnn.data.storage import open_file, read_array
from edgecnn.errors import DataError

# train-images-idx3-ubyte.gz as published; train-images.idx3-ubyte as Windows unzips it.
_NAME = re.compile(r"(?!\.)(?P<set>.+)[-_.](?P<kind>images|labels)[-_.]idx\d[-_.]\w+(\.gz)?", re.IGNORECASE)
_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(path: Path) -> bool:
    return bool(_NAME.fullmatch(path.name)) and path.is_file()


def holds_idx(path: Path) -> bool:
    return path.is_dir() and bool(_files_in(path))


def read_idx(folder: Path, set_name: str = "") -> Parts:
    """All the IDX files in a folder, or those whose names begin with `set_name`."""
    files = {key: path for key, path in _files_in(folder).items() if key[0].startswith(set_name)}
    parts = {}
    for split, name in by_split({name for name, _ in files}, folder).items():
        images, labels = files.get((name, "images")), files.get((name, "labels"))
        if images is None or labels is None:
            lacking = f"{name}-images-idx3-ubyte" if images is None else f"{name}-labels-idx1-ubyte"
            raise DataError(
                f"{folder} lacks {lacking}, zipped or not. Put it beside {(images or labels or folder).name}."
            )
        parts[split] = array_part(_read_file(images), _read_file(labels), str(images), f"{split} image")
    return Parts(parts)


def _files_in(folder: Path) -> dict[tuple[str, str], Path]:
    """The files by set and kind. Where one is there both zipped and not, the unzipped one is the quicker to read."""
    paths = sorted(folder.iterdir(), key=lambda path: path.suffix != ".gz")
    named = ((_NAME.fullmatch(path.name), path) for path in paths)
    return {(name["set"].lower(), name["kind"].lower()): path for name, path in named if name and path.is_file()}


def _read_file(path: Path) -> NDArray[Any]:
    with open_file(path) as stream:
        magic = stream.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _TYPES or not magic[3]:
            raise ValueError("it does not begin as an IDX file does")
        if len(sizes := stream.read(4 * magic[3])) < 4 * magic[3]:
            raise EOFError("it ends within its header")
        return read_array(stream, tuple(np.frombuffer(sizes, ">u4").tolist()), np.dtype(_TYPES[magic[2]]))
