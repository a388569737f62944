"""Which pictures serve to learn from, to choose by, and to be judged on."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from edgecnn.data.dataset import SPLIT_SEED, Dataset
from edgecnn.data.split import Split


class Splits(NamedTuple):
    train: Split
    validation: Split
    test: Split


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


def split_data(dataset: Dataset, purpose: Purpose, trained_on_it: bool = False) -> Splits:
    """With `trained_on_it`, the splits are those that training made, whatever the purpose."""
    purpose = TRAINING if trained_on_it else purpose
    if purpose.test_share == 1:
        nothing = dataset.held_out.take([])
        return Splits(nothing, nothing, dataset.held_out)
    if not purpose.trains and dataset.train is None:
        dataset = replace(dataset, train=dataset.held_out, validation=None, test=None)
    elif not purpose.trains and dataset.test is None:
        dataset = replace(dataset, validation=None, test=dataset.validation)
    whole = dataset.with_splits(purpose.test_share)
    assert whole.train and whole.validation and whole.test
    if purpose.validates_on_test and dataset.validation is None and dataset.test:
        test, validation = whole.test.divide(len(whole.test) // 3, SPLIT_SEED)
        return Splits(whole.train, validation or whole.validation, test)
    return Splits(whole.train, whole.validation, whole.test)
