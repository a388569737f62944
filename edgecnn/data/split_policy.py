"""Which pictures serve to learn from, to choose by, and to be judged on. Pictures are known by their content."""

import io
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.dataset import MOST_VALIDATION_IMAGES, VALIDATION_SHARE, Dataset
from edgecnn.data.examples import Examples
from edgecnn.data.groups import Groups, divide
from edgecnn.data.split import Digests, Split
from edgecnn.data.storage import open_file
from edgecnn.errors import DataError


@dataclass(frozen=True, eq=False)
class SeenPictures:
    """What a model was trained and validated on."""

    train: Digests
    validation: Digests
    groups: Groups = field(default_factory=Groups)
    """Among all the pictures of its data. Runs before version 3 have none."""

    @classmethod
    def of(cls, train: Examples, validation: Examples, groups: Groups) -> Self:
        """Each picture is known both as a file and by its pixels, so that it is recognized when saved anew."""
        learned, validated = (np.union1d(part.pictures.digests, part.pixel_digests) for part in (train, validation))
        return cls(learned, validated, groups)

    @classmethod
    def of_version_1(cls, dataset: Dataset) -> Self:
        """Such a run knows its pictures only by their places, from which its splits were drawn like this."""

        def without(split: Split, count: int) -> Split:
            shuffled = split.take(np.random.default_rng(0).permutation(len(split)))
            rank, size = shuffled.ranks_in_class(), np.bincount(split.classes)[shuffled.classes]
            spare = np.flatnonzero(rank < size - 1)
            held = shuffled.indices[spare[np.argsort(((rank + 0.5) / size)[spare], kind="stable")[: max(count, 1)]]]
            return split.take(np.flatnonzero(~np.isin(split.indices, held)))

        assert dataset.train
        seen = dataset.train if dataset.test else without(dataset.train, round(len(dataset.train) * 0.2))
        if dataset.validation:
            return cls(seen.digests, dataset.validation.digests)
        train = without(seen, min(round(len(seen) * VALIDATION_SHARE), MOST_VALIDATION_IMAGES))
        return cls(train.digests, seen.without(train.digests).digests)

    @classmethod
    def read(cls, path: Path) -> Self:
        with open_file(path) as file, np.load(file) as stored:
            groups = Groups(stored["members"], stored["groups"]) if "groups" in stored else Groups()
            return cls(stored["train"], stored["validation"], groups)

    def to_bytes(self) -> bytes:
        members, groups = self.groups.members, self.groups.ids
        np.savez(file := io.BytesIO(), train=self.train, validation=self.validation, members=members, groups=groups)
        return file.getvalue()

    @property
    def alike(self) -> Digests:
        """The pictures that the model has not seen, but whose near-duplicates it has learned."""
        members, ids = self.groups.members, self.groups.ids
        return members[np.isin(ids, ids[np.isin(members, self.train)]) & ~np.isin(members, self.all)]

    @property
    def all(self) -> Digests:
        return np.concatenate([self.train, self.validation])

    def include_any_of(self, dataset: Dataset) -> bool:
        return any(split.among(self.all) for split in dataset.splits())


@dataclass(frozen=True, eq=False)
class Splits:
    train: Split
    validation: Split
    test: Split
    """Without copies, and without any picture of the other two."""
    held_out: bool = True
    """False where the model may have been trained on the test pictures, or on near-duplicates of most."""

    def are_near_duplicates(self, pictures: Split) -> NDArray[np.bool_]:
        """Whether each is in a group with a training picture."""
        return np.isin(pictures.groups, self.train.groups)


@dataclass(frozen=True)
class Purpose:
    """What a command needs of the data."""

    test_share: float
    """Of data without splits."""
    trains: bool = False
    validates_on_test: bool = False
    """Whether validation needs pictures that an earlier model has not learned."""


TRAINING = Purpose(0.2, trains=True)
DISTILLING = Purpose(0.2, trains=True, validates_on_test=True)
# A model that arrives trained needs pictures only to calibrate, so most can go to the verdict.
EXPORTING = Purpose(0.7)
JUDGING = Purpose(1.0)


def split_data(dataset: Dataset, purpose: Purpose, seen: SeenPictures | None = None) -> Splits:
    """`seen` is None for a model that is yet to be trained, or was trained elsewhere."""
    if dataset.held_out.group_ids is None:
        dataset = dataset.grouped(seen.groups if seen else None)
    splits = _divided(dataset, purpose, seen)
    return replace(splits, held_out=splits.held_out and bool(splits.are_near_duplicates(splits.test).mean() <= 0.5))


def _divided(dataset: Dataset, purpose: Purpose, seen: SeenPictures | None) -> Splits:
    if seen and seen.include_any_of(dataset):
        return _as_remembered(dataset, purpose, seen)
    if purpose.trains:
        return _with_missing_splits(dataset, purpose)
    train, test = dataset.train, dataset.held_out
    if train and train is not test and (unseen := test.without(train.digests)):
        validation = dataset.validation if dataset.test else None
        dataset = replace(dataset, validation=validation, test=unseen)
        return _with_missing_splits(dataset, purpose)
    whole = replace(dataset, train=test, validation=None, test=None)
    return replace(_with_missing_splits(whole, purpose), held_out=seen is not None or train is None)


def _with_missing_splits(dataset: Dataset, purpose: Purpose) -> Splits:
    if purpose.test_share == 1:
        judged = dataset.held_out.distinct()
        return Splits((dataset.train or judged).without(judged.digests), judged.take([]), judged)
    # A picture that stands in two splits belongs to the earlier one. A split of nothing else is as good as missing.
    known = np.zeros(0, np.uint64)
    distinct: list[Split | None] = []
    for split in (dataset.train, dataset.validation, dataset.test):
        distinct.append((split and split.distinct().without(known)) or None)
        known = np.concatenate([known, split.digests]) if split else known
    train, validation, test = distinct
    if train and not purpose.trains:
        # Calibration needs no picture of every class.
        dataset = replace(dataset, classes=())
    whole = replace(dataset, train=train, validation=validation, test=test).with_splits(purpose.test_share)
    assert dataset.train and whole.train and whole.validation and whole.test
    # Copies stay among the training pictures, where they may be meant to give a class more weight.
    splits = Splits(dataset.train.among(whole.train.digests), whole.validation, whole.test)
    if purpose.validates_on_test and test and not validation:
        rest, borrowed = divide(test, 1 / 3)
        return replace(splits, validation=borrowed or splits.validation, test=rest)
    return splits


def _as_remembered(dataset: Dataset, purpose: Purpose, seen: SeenPictures) -> Splits:
    """Whatever the model has not seen is a test picture, be it held out in training or added since."""
    places = [dataset.test] if dataset.test else [dataset.train, dataset.validation]
    test = next(filter(None, (split and split.without(seen.all).distinct() for split in places)), None)
    if not test:
        raise DataError(
            f"The model was trained or validated on every picture that {dataset.source} has to test it on. "
            "Give --data with pictures that it has not seen."
        )
    known = [split.among(seen.train) for split in dataset.splits()]
    validating = [split.among(seen.validation).distinct() for split in dataset.splits()]
    train, validation = max(known, key=len), max(validating, key=len)
    if purpose.validates_on_test and validation.among(seen.train):
        test, validation = divide(test, 1 / 3)
    return Splits(train or validation, validation or train, test)
