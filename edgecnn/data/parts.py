"""What every layout's reader returns, and how that becomes a data set."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.arrays import ArrayImages, describe
from edgecnn.data.dataset import Dataset, class_name
from edgecnn.data.split import Images, Split
from edgecnn.errors import DataError

SplitName = Literal["train", "validation", "test"]
SPLIT_WORDS: dict[SplitName, set[str]] = {
    "train": {"train", "training"},
    "validation": {"val", "valid", "validation", "dev"},
    "test": {"test", "testing", "t10k"},
}
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


@dataclass(frozen=True)
class Part:
    images: Images
    labels: NDArray[Any] | None
    """A class for each image, as a whole number or a name."""


@dataclass(frozen=True)
class Parts:
    parts: dict[SplitName, Part]
    notes: list[str] = field(default_factory=list)
    stored_transposed: bool = False


def words_in(name: str) -> set[str]:
    return set(re.findall(r"t10k|[^\W\d_]+", name.lower()))


@lru_cache
def split_named_in(name: str) -> SplitName | None:
    """The split that a name such as 'Valid', 'x_test' or 'mnist_train.csv' stands for."""
    named = [split for split, words in SPLIT_WORDS.items() if words & words_in(name)]
    return named[0] if len(named) == 1 else None


def by_split(names: Iterable[str], where: Path) -> dict[SplitName, str]:
    """The one name for each split. A name that speaks of no split stands for the whole data, if it is alone."""
    names = sorted(names)
    chosen: dict[SplitName, str] = {}
    for name in [name for name in names if split_named_in(name)] or names:
        split = split_named_in(name) or "train"
        if split in chosen:
            raise DataError(f"{where} has both '{chosen[split]}' and '{name}' as its {split} data. Keep one of them.")
        chosen[split] = name
    return chosen


def left_out(reason: str, names: list[str]) -> list[str]:
    """A note on these files, if there are any."""
    listed = ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
    return [f"Left out, because they {reason}: {listed}."] if names else []


def array_part(images: NDArray[Any], labels: NDArray[Any] | None, origin: str, title: str) -> Part:
    """A part from arrays as they were saved. Labels may be numbers, names or one-hot rows."""
    part = Part(ArrayImages.of(images, origin, title), None if labels is None else flat_labels(labels, origin))
    if part.labels is not None and len(part.labels) != len(images):
        raise DataError(f"{origin} has {len(images):,} images but {len(part.labels):,} labels. Give each image one.")
    return part


def flat_labels(labels: NDArray[Any], origin: str) -> NDArray[Any]:
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim == 2 and labels.dtype.kind in "buif":
        if not (single := ((labels == 1).sum(axis=1) == 1) & ((labels != 0).sum(axis=1) == 1)).all():
            raise DataError(f"{origin}: label {np.argmin(single)} is not one-hot. Give each image exactly one class.")
        labels = labels.argmax(axis=1)
    if labels.ndim != 1 or labels.dtype.kind not in "buifSU":
        raise DataError(f"{origin} has {labels.dtype} labels of shape {describe(labels.shape)}. Give each image one.")
    if labels.dtype.kind in "SU":
        return np.strings.strip(labels if labels.dtype.kind == "U" else np.strings.decode(labels, "utf-8"))
    if not (whole := np.isfinite(labels) & (labels == np.round(labels))).all():
        raise DataError(
            f"{origin} has the label {labels[~whole][0]}, which cannot be a class. Use whole numbers or names."
        )
    return labels.astype(np.int64)


def assemble(source: str, contents: Parts) -> Dataset:
    notes = list(contents.notes)
    parts = {name: part for name, part in contents.parts.items() if part.labels is not None} or contents.parts
    notes += [
        f"The {name} images have no labels, so they are left out." for name in contents.parts if name not in parts
    ]
    found = {name: _class_names(part.labels) for name, part in parts.items() if part.labels is not None}
    classes = _in_order({label for names, _ in found.values() for label in names})
    _refuse_lookalikes(source, classes)
    position = {label: index for index, label in enumerate(classes)}
    labels = {
        name: np.array([position[label] for label in names], np.int64)[which] for name, (names, which) in found.items()
    }
    splits = {name: Split(part.images, np.arange(len(part.images)), labels.get(name)) for name, part in parts.items()}
    fingerprint = cache(lambda: _fingerprint(classes, splits))
    train, validation, test = map(splits.get, SPLIT_WORDS)
    return Dataset(source, classes, train, validation, test, tuple(notes), fingerprint, contents.stored_transposed)


def _class_names(labels: NDArray[Any]) -> tuple[list[str], NDArray[np.intp]]:
    """The names that occur, and which of them each image has."""
    values, which = np.unique(labels, return_inverse=True)
    return [class_name(value) for value in values], which


def _in_order(names: set[str]) -> tuple[str, ...]:
    numeric = all(_NUMBER.fullmatch(name) for name in names)
    return tuple(sorted(sorted(names), key=float) if numeric else sorted(names))


def _refuse_lookalikes(source: str, classes: tuple[str, ...]) -> None:
    """'Cat' beside 'cat' is a slip, which would split a class in two. 'A' beside 'a' is an alphabet."""
    seen: dict[str, str] = {}
    for name in classes:
        plain = unicodedata.normalize("NFKC", name).casefold().strip(". ")
        if len(plain) > 1 and seen.setdefault(plain, name) != name:
            raise DataError(
                f"{source} has both '{seen[plain]}' and '{name}' as classes. "
                "Spell them alike if they are one class, or less alike if they are two."
            )


def _fingerprint(classes: tuple[str, ...], splits: dict[SplitName, Split]) -> str:
    digest = hashlib.sha256("\0".join(classes).encode(errors="backslashreplace"))
    for name, split in sorted(splits.items()):
        digest.update(name.encode())
        digest.update(b"" if split.labels is None else split.labels.astype("<i8").tobytes())
        for block in split.images.content():
            digest.update(block)
    return digest.hexdigest()[:16]
