"""Near-duplicates stay together, and splits hold still."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import edgecnn
from edgecnn.data import open_data
from edgecnn.data.parts import Parts, array_part, assemble
from edgecnn.data.split_policy import TRAINING, SeenPictures, split_data
from edgecnn.training.overview import overview
from specimens import STRIPE_CLASSES, command, json_of, striped_pictures, write_folders


def bursts_of(*classes):
    """Each class is the sizes of its bursts. Returns the data, and each picture's burst."""
    sizes = np.concatenate(classes)
    bursts, labels = np.repeat(range(len(sizes)), sizes), np.repeat(range(len(classes)), list(map(sum, classes)))
    images = np.arange(2, len(labels) + 2, dtype=np.uint32).view(np.uint8).reshape(-1, 2, 2)
    neighbours = np.flatnonzero(bursts[1:] == bursts[:-1])
    dataset = assemble("made", Parts({"train": array_part(images, labels, "made", "image")}))
    return dataset.grouped(links=[(neighbours + 1, neighbours)]), bursts


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.lists(st.integers(1, 8), min_size=8, max_size=20), min_size=2, max_size=4))
def test_no_burst_straddles_a_split_and_every_class_is_trained_on(classes):
    dataset, bursts = bursts_of(*classes)
    splits = split_data(dataset, TRAINING)
    for first, second in combinations((splits.train, splits.validation, splits.test), 2):
        assert not set(bursts[first.indices]) & set(bursts[second.indices])
    assert (set(splits.train.labels), splits.held_out) == (set(range(len(classes))), True)
    assert 0.1 < len(splits.test) / len(bursts) < 0.36


def test_nine_in_ten_test_pictures_stay_when_a_class_and_a_tenth_more_are_added():
    random = np.random.default_rng(0)
    later, bursts = bursts_of(*random.geometric(0.7, (6, 300)))
    kept = later.train.take(np.flatnonzero((later.train.labels < 5) & (random.random(len(bursts)) < 1 / 1.1)))
    neighbours = np.flatnonzero(np.diff(bursts[kept.indices]) == 0)
    earlier = replace(later, classes=later.classes[:5], train=kept).grouped(links=[(neighbours, neighbours + 1)])
    before, after = (split_data(dataset, TRAINING).test.indices for dataset in (earlier, later))
    assert np.isin(before, after).mean() > 0.9


def test_a_class_of_one_burst_is_trained_on_and_named_as_untested():
    dataset, _ = bursts_of([1] * 30, [2] * 15, [30])
    splits = split_data(dataset, TRAINING)
    assert (np.sum(splits.train.labels == 2), splits.held_out) == (30, True)
    assert "The accuracy leaves out '2'" in " ".join(overview(dataset, splits))


def test_data_that_is_all_bursts_can_be_trained_on_but_is_not_called_held_out():
    splits = split_data(bursts_of([50], [50])[0], TRAINING)
    assert (len(splits.test), splits.held_out) == (20, False)


def write_roboflow(folder, photos, seed):
    """Three noisy copies of each photo, under Roboflow's names."""
    pictures, truth = striped_pictures(photos, seed)
    random = np.random.default_rng(len(folder))
    for number, (picture, label) in enumerate(zip(pictures, truth, strict=True)):
        copies = (picture + random.normal(0, 3, (3, *picture.shape))).clip(0, 255)
        write_folders(folder, copies, [STRIPE_CLASSES[label]] * 3, prefix=f"{seed}-{number // 4}_jpg.rf.{folder[-1]}")


@pytest.mark.usefixtures("workspace")
def test_roboflows_copies_stay_on_one_side_without_a_backbone():
    write_roboflow("export", 80, seed=0)
    originals = [
        {split.name(position).partition(".rf.")[0] for position in range(len(split))}
        for split in open_data("export").with_splits().splits()
    ]
    assert (sum(map(len, originals)), len(set().union(*originals))) == (80, 80)
    assert "80 distinct pictures" in command("train", "--data", "export", "--recipe", "softmax", "--steps", 1).stderr


@pytest.mark.usefixtures("workspace")
def test_a_leaky_test_split_is_named_and_scored_without_the_leak_too():
    write_roboflow("data/train", 80, seed=0)
    write_roboflow("data/val", 8, seed=2)
    write_roboflow("data/test", 8, seed=0)
    write_roboflow("data/test", 20, seed=1)
    run, result = edgecnn.build("data", "quick", steps=30)
    predictions = edgecnn.evaluate(run.folder).predictions
    is_new = np.array(["/1-" in predictions.pictures.name(position) for position in range(84)])
    expected = {
        "images": 24,
        "other_images": 60,
        "other_accuracy": predictions.correct(predictions.truth)[is_new].mean(),
    }
    assert result.to_json()["near_duplicates"] == json_of("eval", run.folder)["near_duplicates"] == expected
    assert "24 of the test images have near-duplicates" in (run.folder / "report.html").read_text()
    assert len(SeenPictures.read(run.folder / "pictures.npz").alike) == 24


def test_a_version_1_run_is_given_the_split_that_it_was_trained_with():
    dataset, _ = bursts_of([1] * 11, [1] * 19)
    seen = SeenPictures.of_version_1(dataset)
    assert dataset.train.without(seen.all).indices.tolist() == [2, 10, 11, 21, 26, 28]
    assert dataset.train.among(seen.validation).indices.tolist() == [5, 22]
