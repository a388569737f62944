"""Pictures in class folders."""

import shutil

import numpy as np
import pytest
from PIL import Image

from data.data_specimens import SHAPE, error_of, write_pictures
from edgecnn.data import open_data
from edgecnn.errors import DataError
from edgecnn_runtime.preprocessing import prepare


def classes_in(dataset):
    splits = {"train": dataset.train, "validation": dataset.validation, "test": dataset.test}
    return {name: [dataset.classes[label] for label in split.labels] for name, split in splits.items() if split}


@pytest.mark.parametrize(
    ("pictures", "expected"),
    [
        ("cat/1.png dog/1.png dog/2024/2.JPG", {"train": ["cat", "dog", "dog"]}),
        ("bus/1.png train/1.png", {"train": ["bus", "train"]}),
        ("a/p1/1.png a/p2/1.png b/images/1.png", {"train": ["a", "a", "b"]}),
        ("a/train/1.png a/test/1.png b/train/1.png", {"train": ["a", "a", "b"]}),
        ("negative_test/1.png positive_test/1.png", {"train": ["negative_test", "positive_test"]}),
        ("no_test/2024/1.png test/2024/1.png", {"train": ["no_test", "test"]}),
        ("crash_test/1.png toy_train/1.png", {"train": ["crash_test", "toy_train"]}),
        ("bus/1.png test_tube/1.png train/1.png", {"train": ["bus", "test_tube", "train"]}),
        ("zip/train/a_test/1.png zip/train/b_test/1.png", {"train": ["a_test", "b_test"]}),
        (".22/.22_1.png .NET/1.png .NET/.NET_2.png .NET/._1.png 9mm/1.png", {"train": [".22", ".NET", ".NET", "9mm"]}),
        ("gloves/1.png masks/1.png no_mask/1.png", {"train": ["gloves", "masks", "no_mask"]}),
        ("face/1.png face_mask/1.png", {"train": ["face", "face_mask"]}),
        ("cat/1.avif dog/1.pgm", {"train": ["cat", "dog"]}),
        ("cat/1.png", {"train": ["cat"]}),
        ("unzipped/pets/cat/1.png unzipped/pets/dog/1.png", {"train": ["cat", "dog"]}),
        ("Train/a/1.png Train/b/1.png valid/b/1.png", {"train": ["a", "b"], "validation": ["b"]}),
        ("test/a/1.png test/b/1.png", {"test": ["a", "b"]}),
        ("training/train/a/1.png training/test/a/1.png", {"train": ["a"], "test": ["a"]}),
        ("seg_train/seg_train/a/1.png seg_test/seg_test/a/1.png seg_pred/1.png", {"train": ["a"], "test": ["a"]}),
        ("train/a/1.png train/b/1.png test/1.png", {"train": ["a", "b"]}),
    ],
)
def test_splits_and_classes_are_told_apart(tmp_path, pictures, expected):
    assert classes_in(open_data(write_pictures(tmp_path, *pictures.split()))) == expected


@pytest.mark.parametrize(
    ("pictures", "cause"),
    [
        ("train/a/1.png extra/1.png", "both 'train', which looks like a split, and 'extra'"),
        ("train/1.png eval/1.png", "both 'train', which looks like a split, and 'eval'"),
        ("1.png 2.png thumbnails/1.png", "both in folders, such as 'thumbnails', and beside them"),
        ("train/a/1.png val/a/1.png dev/a/1.png", "both 'dev' and 'val'"),
        ("animals/cat/1.png animals/dog/1.png vehicles/car/1.png", "animals has folders of its own, such as 'cat' and"),
        ("train/site_a/cat/1.png train/site_a/dog/1.png train/site_b/cat/1.png", "either level could be the classes"),
        ("p1/0/1.png p1/1/1.png p2/0/1.png p3/1/1.png", "such as '0' and '1'"),
        ("images/1.png depth/1.png", "has 'depth' beside 'images'"),
        ("a/images/1.png a/masks/m1.png b/images/1.png", "has 'masks' beside 'images'"),
        ("train/Cat/1.png test/cat/1.png", "both 'Cat' and 'cat'"),
    ],
)
def test_ambiguous_folder_is_refused(tmp_path, pictures, cause):
    assert cause in error_of(write_pictures(tmp_path, *pictures.split()))


@pytest.mark.parametrize(
    ("picture", "mask"),
    [
        ("{}/images/1.jpg", "{}/masks/1.png"),
        ("{}/scan.png", "{}/scan_mask.png"),
        ("{}/scan (1).png", "{}/scan (1)_mask_2.png"),
        ("{}/image_1.png", "{}/Mask_1.png"),
        ("images/{}/1.png", "ground_truth/{}/1_gt.png"),
    ],
)
def test_masks_are_left_out_and_named(tmp_path, picture, mask):
    dataset = open_data(write_pictures(tmp_path, *(form.format(name) for form in (picture, mask) for name in "ab")))
    assert classes_in(dataset) == {"train": ["a", "b"]}
    assert [dataset.train.name(at) for at in (0, 1)] == [picture.format(name) for name in "ab"]
    assert mask.format("a") in dataset.notes[0]


def test_numbered_classes_are_in_numeric_order_with_their_own_pictures(tmp_path):
    dataset = open_data(write_pictures(tmp_path, "10/a.png", "2/a.png"))
    assert (dataset.classes, dataset.train.name(0), dataset.train.labels.tolist()) == (("2", "10"), "10/a.png", [1, 0])
    assert dataset.train.pixels(SHAPE)[:, 0, 0, 0].tolist() == [10, 20]


@pytest.mark.parametrize("pictures", ["train/1.png test1/1.png", "train_images/1.png test_images/1.png extra/1.png"])
def test_flat_splits_are_unlabelled(tmp_path, pictures):
    dataset = open_data(write_pictures(tmp_path, *pictures.split()))
    assert (dataset.classes, len(dataset.train), len(dataset.test)) == ((), 1, 1)


def test_flat_folder_is_unlabelled(tmp_path):
    dataset = open_data(write_pictures(tmp_path, "a.png", "b.png"))
    assert (dataset.classes, dataset.held_out.labels, len(dataset.held_out)) == ((), None, 2)
    assert dataset.renumber(dataset.held_out, ["cat", "dog"]).labels is None


def test_what_systems_leave_changes_nothing(tmp_path):
    clean = open_data(write_pictures(tmp_path / "clean", "big dog/1.png", "caf\u00e9/1.png", "猫/1.png"))
    junk = ["__MACOSX/猫/._1.png", "猫/._1.png", ".ipynb_checkpoints/1.png", ".git/1.png", ".Trash-1000/1.png"]
    write_pictures(tmp_path / "mac", "big dog/1.png", "cafe\u0301/1.png", "猫/1.png", *junk)
    for name in (".DS_Store", "猫/Thumbs.db", "猫/desktop.ini"):
        (tmp_path / "mac" / name).write_bytes(b"junk")
    dataset = open_data(tmp_path / "mac")
    assert (dataset.classes, dataset.fingerprint, dataset.notes) == (clean.classes, clean.fingerprint, ())


def test_everything_else_that_is_left_out_is_named(tmp_path):
    write_pictures(tmp_path, "a/1.png", "b/1.png", "b/2.tga", "cover.png", ".com/1.png")
    (tmp_path / "empty").mkdir()
    notes = " ".join(open_data(tmp_path).notes)
    assert all(name in notes for name in ("b/2.tga", "cover.png", ".com/1.png", "empty holds no pictures"))


def test_unreadable_picture_is_named_when_it_is_decoded(tmp_path):
    write_pictures(tmp_path, "a/1.png", "b/1.png")
    (tmp_path / "b" / "1.png").write_bytes(b"not a picture")
    split = open_data(tmp_path).train
    assert split.take([0]).pixels(SHAPE).shape == (1, *SHAPE)
    with pytest.raises(DataError, match=r"b.1\.png is not a picture"):
        split.pixels(SHAPE)


def test_thermal_picture_is_named_and_not_read_as_a_flat_grey(tmp_path):
    Image.fromarray(29_500 + 100 * np.eye(4, dtype=np.uint16)).save(tmp_path / "warm.png")
    with pytest.raises(DataError, match=r"warm\.png is a 16-bit picture that uses only 29,500 to 29,600"):
        open_data(tmp_path).train.pixels(SHAPE)


@pytest.mark.parametrize("preprocessing", ["resize", "ink"])
def test_pictures_are_decoded_exactly_as_the_runtime_decodes_them(tmp_path, preprocessing):
    random = np.random.default_rng(0)
    paths = [tmp_path / f"{number}.png" for number in range(5)]
    for path in paths:  # Large enough to be shared among threads.
        Image.fromarray(random.integers(0, 256, (120, 90, 3), np.uint8)).save(path)
    expected = [prepare(path, (28, 28, 1), preprocessing) for path in paths]
    np.testing.assert_array_equal(open_data(tmp_path).train.pixels((28, 28, 1), preprocessing), expected)


@pytest.mark.parametrize(
    ("first", "second", "mode", "image_size", "expected"),
    [
        ((128, 20), (128, 20), "L", None, (20, 128, 1)),
        ((129, 20), (129, 20), "L", None, (96, 96, 1)),
        ((20, 20), (20, 21), "L", None, (96, 96, 1)),
        ((20, 20), (20, 20), "RGBA", None, (20, 20, 3)),
        ((20, 20), (20, 20), "L", 48, (48, 48, 1)),
    ],
)
def test_input_shape_is_the_pictures_own_where_uniform_and_small(tmp_path, first, second, mode, image_size, expected):
    write_pictures(tmp_path, "train/a/1.png", size=first)
    write_pictures(tmp_path, "test/a/1.png", size=second, mode=mode)
    assert open_data(tmp_path).input_shape(image_size) == expected


def test_fingerprint_follows_content_and_not_place(tmp_path):
    original = open_data(write_pictures(tmp_path / "one", "a/1.png", "b/1.png")).fingerprint
    copy = shutil.copytree(tmp_path / "one", tmp_path / "two", copy_function=shutil.copy)
    assert open_data(copy).fingerprint == original
    assert open_data(write_pictures(copy, "b/1.png", "a/1.png")).fingerprint != original
