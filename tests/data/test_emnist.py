"""EMNIST's files, made here from the MNIST sample."""

import numpy as np
import pytest

from data.data_specimens import error_of, write_idx
from edgecnn.data import open_data
from edgecnn.data.named import SAMPLE_PATH

with np.load(SAMPLE_PATH) as sample:
    UPRIGHT, VALUES = sample["x_test"][:200], sample["y_test"][:200]
STORED = UPRIGHT.swapaxes(1, 2)


def write_set(folder, name, images=STORED, labels=VALUES, form="idx"):
    for split in ("train", "test"):
        if form == "idx":
            write_idx(folder / f"{name}{split}-images-idx3-ubyte.gz", images)
            write_idx(folder / f"{name}{split}-labels-idx1-ubyte.gz", labels)
        else:
            rows = np.column_stack([labels, images.reshape(len(images), -1)])
            np.savetxt(folder / f"{name}{split}.csv", rows, "%d", ",")
    return folder


def assert_upright(split):
    np.testing.assert_array_equal(split.pixels((28, 28, 1))[..., 0], UPRIGHT)


@pytest.mark.parametrize(("name", "form"), [("emnist-digits-", "idx"), ("emnist-mnist-", "csv"), ("", "idx")])
@pytest.mark.parametrize("transposed", [True, False])
def test_digits_come_upright_however_they_are_stored_and_named(tmp_path, name, form, transposed):
    dataset = open_data(write_set(tmp_path, name, STORED if transposed else UPRIGHT, form=form))
    assert_upright(dataset.train)
    assert_upright(dataset.test)
    assert dataset.with_splits().stored_transposed is transposed
    assert [dataset.classes[label] for label in dataset.test.labels] == list(map(str, VALUES))


def test_other_pictures_under_mnists_names_are_left_as_they_are(tmp_path):
    assert not open_data(write_set(tmp_path, "", STORED[:, ::-1])).stored_transposed


@pytest.mark.parametrize(
    ("name", "first", "mapping", "classes"),
    [
        ("letters", 1, None, "ABCDEFGHIJ"),
        ("letters", 17, "".join(f"{n} {64 + n} {96 + n}\r\n" for n in range(1, 27)), "QRSTUVWXYZ"),
        ("letters", 0, "".join(f"{n} {97 + n}\n" for n in range(26)), "abcdefghij"),
        ("balanced", 37, None, "bdefghnqrt"),
        ("byclass", 31, None, "VWXYZabcde"),
    ],
)
def test_classes_are_named_as_their_characters(tmp_path, name, first, mapping, classes):
    if mapping:
        (tmp_path / f"emnist-{name}-mapping.txt").write_bytes(mapping.encode())
    dataset = open_data(write_set(tmp_path, f"emnist-{name}-", labels=VALUES + first))
    assert (dataset.classes, dataset.test.labels.tolist()) == (tuple(classes), VALUES.tolist())
    assert_upright(dataset.test)


@pytest.mark.parametrize("form", ["idx", "csv"])
def test_one_of_several_sets_is_chosen_as_the_refusal_says(tmp_path, form):
    write_set(tmp_path, "emnist-digits-", form=form)
    write_set(tmp_path, "emnist-letters-", labels=VALUES + 1, form=form)
    refusal = error_of(tmp_path)
    assert "emnist-digits, emnist-letters" in refusal
    dataset = open_data(refusal.partition("--data ")[2].removesuffix("."))
    assert (dataset.classes[0], open_data(dataset.source).fingerprint) == ("0", dataset.fingerprint)
    assert_upright(dataset.test)
    assert open_data(max(tmp_path.iterdir())).classes[0] == "A"


def test_labels_outside_the_mapping_and_a_broken_mapping_are_refused(tmp_path):
    assert "has the label 0, and this set of EMNIST has 1 to 26" in error_of(write_set(tmp_path, "emnist-letters-"))
    (tmp_path / "emnist-letters-mapping.txt").write_text("<html>")
    assert "is not a label and a character's code" in error_of(tmp_path)
