"""IDX folders and .npz files."""

import numpy as np
import pytest

from data.data_specimens import IMAGES, LABELS, SHAPE, assert_is_specimen, error_of, write_idx, write_npz
from edgecnn.data import open_data, storage
from edgecnn.errors import DataError


@pytest.mark.parametrize("spelling", ["{}-idx{}-ubyte", "{}-idx{}-ubyte.gz", "{}.idx{}-ubyte", "raw/{}-idx{}-ubyte"])
def test_idx_is_read_under_each_usual_name(tmp_path, spelling):
    for name, part in (("train", slice(3)), ("t10k", slice(None))):
        write_idx(tmp_path / spelling.format(f"{name}-images", 3), IMAGES[part])
        write_idx(tmp_path / spelling.format(f"{name}-labels", 1), LABELS[part])
    dataset = open_data(tmp_path)
    assert_is_specimen(dataset, dataset.test)
    assert (len(dataset.train), dataset.validation, dataset.test.name(4)) == (3, None, "test image 4")


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize(
    "damage",
    [lambda content: content[:-5], lambda content: content[:6], lambda content: content + b"x", lambda _: b"<html>"],
    ids=["cut", "cut in header", "too long", "web page"],
)
def test_damaged_idx_file_is_named(tmp_path, suffix, damage):
    write_idx(tmp_path / "train-labels-idx1-ubyte", LABELS)
    images = write_idx(tmp_path / f"train-images-idx3-ubyte{suffix}", IMAGES)
    images.write_bytes(damage(images.read_bytes()))
    assert f"{images} is damaged" in error_of(tmp_path)


def test_idx_header_that_declares_vast_images_is_refused_unread(tmp_path):
    write_idx(tmp_path / "train-labels-idx1-ubyte", LABELS)
    (tmp_path / "train-images-idx3-ubyte").write_bytes(b"\0\0\x08\x03" + b"\xff" * 12)
    assert "declares images of shape" in error_of(tmp_path)


def test_idx_without_its_labels_or_with_two_sets_is_refused(tmp_path):
    write_idx(tmp_path / "digits-train-images-idx3-ubyte", IMAGES)
    assert "lacks digits-train-labels-idx1-ubyte" in error_of(tmp_path)
    write_idx(tmp_path / "letters-train-images-idx3-ubyte", IMAGES)
    assert "both 'digits-train' and 'letters-train'" in error_of(tmp_path)


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        (IMAGES[..., None], LABELS[:, None]),
        (IMAGES[:, None], LABELS.astype(str)),
        (IMAGES.reshape(6, 16), LABELS.astype(bytes)),
        (IMAGES / 255, LABELS.astype(float)),
        ((IMAGES / 255).astype(np.float16), np.eye(11)[LABELS]),
        (IMAGES.astype(np.float32), np.eye(11, dtype=bool)[LABELS]),
        (np.asfortranarray(IMAGES.astype(">i4")), LABELS),
    ],
)
def test_npz_in_any_usual_form_gives_the_clean_files_data_and_fingerprint(tmp_path, images, labels):
    clean = open_data(write_npz(tmp_path, x_train=IMAGES, y_train=LABELS)).fingerprint
    dataset = open_data(write_npz(tmp_path, x_train=images, y_train=labels))
    assert_is_specimen(dataset)
    assert dataset.fingerprint == clean


@pytest.mark.parametrize(
    ("images", "labels", "split"),
    [("X_test", "Y_test", "test"), ("val_images", "val_labels", "validation"), ("x", "y", "train")],
)
def test_npz_arrays_are_found_under_usual_names(tmp_path, images, labels, split):
    dataset = open_data(write_npz(tmp_path, **{images: IMAGES, labels: LABELS}))
    assert dataset.held_out is getattr(dataset, split)
    assert_is_specimen(dataset)


def test_channels_first_colour_is_turned_channels_last(tmp_path):
    colour = np.stack([IMAGES, IMAGES // 2, IMAGES // 3], axis=1)
    pixels = open_data(write_npz(tmp_path, x=colour)).held_out.pixels((4, 4, 3))
    np.testing.assert_array_equal(pixels[..., 1], IMAGES // 2)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": IMAGES / 127.5 - 1}, "pixels from -1 to"),
        ({"x": IMAGES / 100}, "pixels from 0 to 2."),
        ({"x": IMAGES * 257.0}, "Save them as 0..255 or 0..1"),
        ({"x": np.where(IMAGES, IMAGES, np.nan)}, "NaN"),
        ({"x": np.zeros((6, 48))}, "48 values for each image"),
        ({"x": np.zeros((6, 4, 4, 4))}, "shape 6x4x4x4"),
        ({"x": IMAGES[:0]}, "holds no images"),
        ({"x": IMAGES, "y": LABELS[:5]}, "6 images but 5 labels"),
        ({"x": IMAGES, "y": LABELS / 4}, "label 0.5"),
        ({"x": IMAGES, "y": np.ones((6, 3))}, "not one-hot"),
        ({"x": IMAGES, "y": LABELS.astype(object)}, "pickled"),
        ({"arr_0": IMAGES, "arr_1": LABELS}, "has the arrays arr_0, arr_1"),
    ],
)
def test_npz_that_could_be_misread_is_refused(tmp_path, arrays, cause):
    assert cause in error_of(write_npz(tmp_path, **arrays))


def test_npz_with_a_changed_byte_is_called_damaged(tmp_path):
    path = write_npz(tmp_path, x=IMAGES)
    path.write_bytes(path.read_bytes().replace(IMAGES[0].tobytes(), bytes(16)))
    assert "is damaged" in error_of(path)


def test_array_of_another_shape_is_resized_only_on_request(tmp_path):
    split = open_data(write_npz(tmp_path, x=np.full((2, 4, 4), 70))).held_out
    with pytest.raises(DataError, match="holds 4x4x1 images, and the model takes 8x8x3"):
        split.pixels((8, 8, 3))
    np.testing.assert_array_equal(split.pixels((8, 8, 3), adapt=True), np.full((2, 8, 8, 3), 70))


def test_data_past_the_memory_limit_is_mapped_from_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "IN_MEMORY_BYTES", 50)
    monkeypatch.setattr(storage, "CHUNK_VALUES", 40)
    dataset = open_data(write_npz(tmp_path, x=IMAGES / 255, y=LABELS))
    assert isinstance(dataset.held_out.images.values, np.memmap)
    assert isinstance(dataset.held_out.pixels(SHAPE), np.memmap)
    assert_is_specimen(dataset)
