"""A data set, whatever its layout was: named classes, and up to three splits."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.groups import Groups, Links, divide, find_groups
from edgecnn.data.joined import join
from edgecnn.data.split import Split
from edgecnn.errors import DataError, UsageError
from edgecnn_runtime.card import Shape

VALIDATION_SHARE = 0.1
MOST_VALIDATION_IMAGES = 5_000
LARGEST_OWN_SIZE = 128
DEFAULT_SIZE = 96
LARGEST_SIZE = 2_048


def class_name(label: object) -> str:
    """One spelling for a name: macOS may store an accented letter as two characters, where others store one."""
    return unicodedata.normalize("NFC", str(label))


def _loosely(name: str) -> str:
    """Without case, separators and a running number: '1 Green_Glass' is 'green glass'."""
    return re.sub(r"[\s_-]+", " ", re.sub(r"^\d+[\s:,;._-]+(?=\D)", "", name.casefold())).strip()


@dataclass(frozen=True, eq=False)
class Dataset:
    source: str
    """What opens this data again: its name, or its absolute path."""
    classes: tuple[str, ...]
    """Empty for unlabelled data."""
    train: Split | None
    """Data with no splits at all sits here."""
    validation: Split | None
    test: Split | None
    notes: tuple[str, ...]
    """What the user should be told about this data."""
    _fingerprint: Callable[[], str] = field(repr=False)
    stored_transposed: bool = False
    """The files hold each image with rows and columns swapped, as EMNIST's do. The splits give them upright."""

    @property
    def fingerprint(self) -> str:
        """Sixteen hex digits for the images and labels as they were opened. The first use reads them all."""
        return self._fingerprint()

    @property
    def held_out(self) -> Split:
        """What a model is judged on: the test split, else the validation split, else everything."""
        return self.splits()[-1]

    @cached_property
    def channels(self) -> int:
        """1 if every image is stored as grey, else 3."""
        return 3 if any(shape[2] == 3 for shape in self._shapes()) else 1

    def grouped(self, known: Groups | None = None, links: Iterable[Links] = ()) -> Self:
        """The data with its groups of near-duplicates. `links` count through the splits in order."""
        splits = {name: split for name in ("train", "validation", "test") if (split := getattr(self, name))}
        ids = find_groups(join(*splits.values()), known, links)
        parts = np.split(ids, np.cumsum(list(map(len, splits.values())))[:-1])
        changes: dict[str, Any] = {n: replace(splits[n], group_ids=p) for n, p in zip(splits, parts, strict=True)}
        return replace(self, **changes)

    def with_splits(self, test_share: float = 0.2) -> Self:
        """The data with all three splits. Missing ones are taken from the training images, class by class."""
        if self.train and self.train.group_ids is None and not (self.validation and self.test):
            return self.grouped().with_splits(test_share)
        if self.train is None:
            raise DataError(f"{self.source} has no training images, only held-out ones. Add a 'train' split.")
        if self.train.labels is not None and len(absent := np.setdiff1d(range(len(self.classes)), self.train.labels)):
            raise DataError(
                f"{self.source} has no training image of the class '{self.classes[absent[0]]}'. "
                "Add some, or spell the class the same way in every split."
            )
        train, validation, test = self.train, self.validation, self.test
        if test is None:
            train, test = self._divide(train, test_share)
        if validation is None:
            train, validation = self._divide(train, min(VALIDATION_SHARE, MOST_VALIDATION_IMAGES / len(train)))
        return replace(self, train=train, validation=validation, test=test)

    def renumber(self, split: Split, labels: Sequence[str]) -> Split:
        """Some of this data's pictures, with their classes numbered as `labels` numbers them."""
        return split if split.labels is None else replace(split, labels=self.class_numbers(labels)[split.labels])

    def class_numbers(self, labels: Sequence[str]) -> NDArray[np.int64]:
        """Where each class stands in `labels`. A name matches itself, or else the one label spelled nearly so."""
        numbers = {class_name(label): number for number, label in enumerate(labels)}
        spare = [label for label in numbers if label not in self.classes]
        used = {self.classes[i] for split in self.splits() if split.labels is not None for i in np.unique(split.labels)}
        for name in (name for name in self.classes if name in used and name not in numbers):
            similar = [label for label in spare if _loosely(label) == _loosely(name)]
            if len(similar) != 1:
                listed = ", ".join(labels[:20]) + (f" and {len(labels) - 20} more" if len(labels) > 20 else "")
                raise DataError(f"{self.source} has a class '{name}' that the model lacks. Its labels are: {listed}.")
            numbers[name] = numbers[similar[0]]
            spare.remove(similar[0])
        return np.array([numbers.get(name, -1) for name in self.classes], np.int64)

    def input_shape(self, image_size: int | None = None) -> Shape:
        """The shape to train at: the images' own where that is uniform and small; grey if all of them are."""
        if image_size is not None and not 1 <= image_size <= LARGEST_SIZE:
            raise UsageError(f"--image-size must lie between 1 and {LARGEST_SIZE}, not {image_size}.")
        shapes = set(self._shapes())
        channels = max(shape[2] for shape in shapes)
        (height, width), *other_sizes = {shape[:2] for shape in shapes}
        if image_size is None and not other_sizes and max(height, width) <= LARGEST_OWN_SIZE:
            return height, width, channels
        return image_size or DEFAULT_SIZE, image_size or DEFAULT_SIZE, channels

    def splits(self) -> list[Split]:
        return [split for split in (self.train, self.validation, self.test) if split is not None]

    def _shapes(self) -> Iterator[Shape]:
        return chain.from_iterable(split.images.shapes(split.indices) for split in self.splits())

    def _divide(self, split: Split, share: float) -> tuple[Split, Split]:
        rest, held = divide(split, share)
        if not held:
            raise DataError(f"{self.source} has too few images to hold any out. Give each class at least three.")
        return rest, held
