"""Small data sets to write in each layout."""

import gzip
import struct

import numpy as np
import pytest
from PIL import Image

from edgecnn.data import open_data
from edgecnn.errors import DataError

SHAPE = (4, 4, 1)
LABELS = np.array([2, 10, 1, 2, 10, 1], np.uint8)
IMAGES = np.random.default_rng(0).integers(0, 256, (6, 4, 4), np.uint8)
IMAGES[:, [0, -1]] = 0  # A margin, as digits have.


def assert_is_specimen(dataset, split=None):
    split = split or dataset.held_out
    assert dataset.classes == ("1", "2", "10")
    assert [dataset.classes[label] for label in split.labels] == [str(label) for label in LABELS]
    np.testing.assert_array_equal(split.pixels(SHAPE), IMAGES[..., None])


def error_of(source, label_column=None):
    with pytest.raises(DataError) as raised:
        open_data(source, label_column)
    assert "\n" not in str(raised.value)
    return str(raised.value)


def labels_in(dataset):
    splits = {"train": dataset.train, "validation": dataset.validation, "test": dataset.test}
    return {
        name: {split.name(at): dataset.classes[label] for at, label in enumerate(split.labels)}
        for name, split in splits.items()
        if split
    }


def write_idx(path, array):
    content = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def write_npz(folder, **arrays):
    np.savez(folder / "data.npz", **arrays)
    return folder / "data.npz"


def write_pictures(folder, *names, size=(4, 4), mode="L"):
    """Plain pictures, the first of grey level 10, the second of 20, and so on."""
    for number, name in enumerate(names, 1):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", size, 10 * number).convert(mode).save(folder / name)
    return folder
