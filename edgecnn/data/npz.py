"""A NumPy archive in Keras's layout: x_train, y_train, x_test, y_test."""

import zipfile
from pathlib import Path
from typing import Any

from numpy.lib import format as npy
from numpy.typing import NDArray

from edgecnn.data.parts import Parts, array_part, by_split, words_in
from edgecnn.data.storage import open_file, read_array
from edgecnn.errors import DataError

_IMAGE_WORDS = {"x", "images", "image", "imgs", "data"}
_LABEL_WORDS = {"y", "labels", "label", "targets", "target"}


def is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz" and path.is_file()


def read_npz(path: Path) -> Parts:
    with open_file(path) as stream, zipfile.ZipFile(stream) as archive:
        keys = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        label_keys = [key for key in keys if words_in(key) & _LABEL_WORDS and "names" not in words_in(key)]
        labels = by_split(label_keys, path)
        images = by_split([key for key in keys if words_in(key) & _IMAGE_WORDS and key not in label_keys], path)
        if not images or labels.keys() - images.keys():
            raise DataError(
                f"{path} has the arrays {', '.join(keys) or '(none)'}. "
                "Name them x_train, y_train, x_test and y_test, or x and y."
            )
        parts = {
            split: array_part(
                _read_member(archive, key, path),
                _read_member(archive, labels[split], path) if split in labels else None,
                f"{path} ({key})",
                f"{split} image" if len(images) > 1 else "image",
            )
            for split, key in images.items()
        }
    unused = [key for key in keys if key not in {*images.values(), *labels.values()}]
    return Parts(parts, [f"These arrays of {path.name} are not used: {', '.join(unused)}."] if unused else [])


def _read_member(archive: zipfile.ZipFile, key: str, path: Path) -> NDArray[Any]:
    """What `np.load` gives, without needing the memory for all of it."""
    with archive.open(f"{key}.npy") as stream:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, column_major, dtype = read_header(stream)
        if dtype.hasobject:
            raise DataError(
                f"{path} holds {key} as pickled Python objects, and unpickling can run code. "
                "Save names with .astype(str), and images as one numeric array."
            )
        values = read_array(stream, shape[::-1] if column_major else shape or (1,), dtype)
        return values.T if column_major else values
