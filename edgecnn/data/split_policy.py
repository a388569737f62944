"""Which pictures serve to learn from, to choose by, and to be judged on. Pictures are known by their content."""

import io
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from edgecnn.data.dataset import SPLIT_SEED, Dataset
from edgecnn.data.examples import Examples
from edgecnn.data.split import Digests, Split
from edgecnn.data.storage import open_file
from edgecnn.errors import DataError


@dataclass(frozen=True, eq=False)
class SeenPictures:
    """What a model was trained and validated on."""

    train: Digests
    validation: Digests

    @classmethod
    def of(cls, train: Examples, validation: Examples) -> Self:
        """Each picture is known both as a file and by its pixels, so that it is recognized when saved anew."""
        return cls(*(np.union1d(part.pictures.digests, part.pixel_digests) for part in (train, validation)))

    @classmethod
    def read(cls, path: Path) -> Self:
        with open_file(path) as file, np.load(file) as stored:
            return cls(stored["train"], stored["validation"])

    def to_bytes(self) -> bytes:
        np.savez(file := io.BytesIO(), train=self.train, validation=self.validation)
        return file.getvalue()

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
    """False where the model may have been trained on the test pictures."""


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
        rest, borrowed = test.divide(len(test) // 3, SPLIT_SEED)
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
    return Splits(train or validation, validation or train, test)
