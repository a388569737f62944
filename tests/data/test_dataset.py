"""Splitting, sampling and matching labels, whatever the layout."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data.data_specimens import IMAGES, LABELS, write_npz
from edgecnn.data import open_data
from edgecnn.data.parts import Parts, array_part, assemble
from edgecnn.errors import DataError, UsageError


def with_class_sizes(*sizes, split="train"):
    labels = np.repeat(range(len(sizes)), sizes)
    images = np.arange(2, len(labels) + 2, dtype=np.uint32).view(np.uint8).reshape(-1, 2, 2)
    return assemble("made", Parts({split: array_part(images, labels, "made", "image")}))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.integers(1, 60), max_size=6))
def test_made_splits_share_out_every_image_in_proportion(sizes):
    sizes = np.array([10, *sizes])
    dataset = with_class_sizes(*sizes).with_splits()
    together = np.concatenate([split.indices for split in (dataset.train, dataset.validation, dataset.test)])
    assert sorted(together) == list(range(sizes.sum()))
    assert set(dataset.train.labels) == set(range(len(sizes)))
    assert np.abs(np.bincount(dataset.test.labels, minlength=len(sizes)) - 0.2 * sizes).max() <= 1.5


def test_made_splits_are_the_same_every_time():
    first, second = (with_class_sizes(50, 50).with_splits() for _ in range(2))
    assert first.test.indices.tolist() == second.test.indices.tolist()
    assert (len(first.train), len(first.validation), len(first.test)) == (72, 8, 20)
    assert first.with_splits().test is first.test
    assert first.fingerprint == with_class_sizes(50, 50).fingerprint


def test_validation_takes_at_most_5000_images():
    assert len(with_class_sizes(37_500, 37_500).with_splits().validation) == 5_000


def test_data_that_cannot_be_trained_on_is_refused(tmp_path):
    unseen = write_npz(tmp_path, x_train=IMAGES[:2], y_train=LABELS[:2], x_test=IMAGES, y_test=LABELS)
    for dataset, cause in [
        (with_class_sizes(1, 1), "too few images"),
        (with_class_sizes(9, 9, split="test"), "no training images"),
        (open_data(unseen), "no training image of the class '1'"),
    ]:
        with pytest.raises(DataError, match=cause):
            dataset.with_splits()


def test_labels_are_matched_by_name(tmp_path):
    dataset = open_data(write_npz(tmp_path, x=IMAGES, y=LABELS))
    assert dataset.renumber(dataset.held_out, ["1", "10", "2", "3"]).labels.tolist() == [2, 1, 0, 2, 1, 0]
    with pytest.raises(DataError, match=r"has a class '10' that the model lacks\. Its labels are: 1, 2, ten\."):
        dataset.class_numbers(["1", "2", "ten"])


def test_balanced_sample_evens_out_classes_as_far_as_they_allow():
    split = with_class_sizes(100, 20, 2).train
    sample = split.balanced_sample(22)
    assert np.bincount(sample.labels).tolist() == [10, 10, 2]
    assert sample.labels.tolist() != sorted(sample.labels)
    assert sample.indices.tolist() == split.balanced_sample(22).indices.tolist()
    assert sample.indices.tolist() != split.balanced_sample(22, seed=1).indices.tolist()
    assert sorted(split.balanced_sample(500).indices) == list(range(122))


def test_selection_of_a_selection_keeps_names_and_pixels(tmp_path):
    split = open_data(write_npz(tmp_path, x=IMAGES, y=LABELS)).train.take([5, 3, 1]).take([1])
    assert split.name(0) == "image 3"
    np.testing.assert_array_equal(split.pixels((4, 4, 1))[0, ..., 0], IMAGES[3])
    assert split.take([]).pixels((4, 4, 1)).shape == (0, 4, 4, 1)


@pytest.mark.parametrize("size", [0, 100_000])
def test_image_size_out_of_range_is_refused(size):
    with pytest.raises(UsageError, match="--image-size"):
        with_class_sizes(2).input_shape(size)
