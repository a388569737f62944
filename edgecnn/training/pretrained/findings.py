"""What the owner of a data set should fix, read off its survey."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from edgecnn.data.groups import groups_in_classes
from edgecnn.data.split import Indices
from edgecnn.data.storage import rows_of
from edgecnn.training.pretrained.head import leave_one_out
from edgecnn.training.pretrained.likeness import close_pairs, unit, whitened
from edgecnn.training.pretrained.survey import Survey
from edgecnn.training.temperature import fit_temperature

LEAST_DISTINCT = 10
"""Pictures of a class that are no near-duplicates of each other. With fewer, its accuracy cannot be told."""

_SAME_FEATURES = 0.7
# Grey levels, in a thumbnail. Resizing and compressing stay under this, and a small defect or object does not.
_SAME_PIXELS, _THUMBNAIL_SIDE = 16, 32
# How many times likelier than its label another class has to be.
_CLEAR_ODDS = 30


@dataclass(frozen=True)
class ClassSize:
    label: str
    images: int
    distinct: int
    """Its groups of near-duplicates."""
    too_few: bool


@dataclass(frozen=True)
class Burst:
    label: str
    inputs: tuple[str, ...]
    rows: tuple[int, ...] = field(repr=False, compare=False)


@dataclass(frozen=True)
class Conflict:
    """One picture under two labels."""

    inputs: tuple[str, ...]
    labels: tuple[str, ...]
    rows: tuple[int, ...] = field(repr=False, compare=False)


@dataclass(frozen=True)
class Suspect:
    input: str
    label: str
    likely: str
    """The class that the other pictures suggest for it."""
    is_clear: bool = field(compare=False)
    row: int = field(repr=False, compare=False)


@dataclass(frozen=True)
class Audit:
    data: str
    images: int
    classes: tuple[ClassSize, ...]
    near_duplicates: tuple[Burst, ...]
    """The largest group first."""
    conflicts: tuple[Conflict, ...]
    suspects: tuple[Suspect, ...]
    """Every picture that looks more like another class, the most suspect first."""
    survey: Survey = field(repr=False, compare=False)

    @classmethod
    def of(cls, survey: Survey) -> Self:
        pictures, labels = survey.pictures, survey.dataset.classes
        sizes, distinct = np.bincount(pictures.classes, minlength=len(labels)), groups_in_classes(pictures, len(labels))
        classes = tuple(
            ClassSize(label, size, count, count < LEAST_DISTINCT)
            for label, size, count in zip(labels, sizes.tolist(), distinct.tolist(), strict=True)
        )
        return cls(survey.dataset.source, len(pictures), classes, _bursts(survey), *_wrong_labels(survey), survey)

    @property
    def problems(self) -> list[str]:
        counts = (
            (len(self.conflicts), "picture", "pictures", " under two labels"),
            (sum(suspect.is_clear for suspect in self.suspects), "likely wrong label", "likely wrong labels", ""),
            (sum(entry.too_few for entry in self.classes), "class", "classes", " with too few distinct pictures"),
        )
        return [f"{count:,} {one if count == 1 else many}{rest}" for count, one, many, rest in counts if count]


def _bursts(survey: Survey) -> tuple[Burst, ...]:
    pictures = survey.pictures
    groups: dict[tuple[int, int], list[int]] = {}
    for row, key in enumerate(zip(pictures.classes.tolist(), pictures.groups.tolist(), strict=True)):
        groups.setdefault(key, []).append(row)
    bursts = (
        Burst(survey.dataset.classes[label], tuple(map(pictures.name, rows)), tuple(rows))
        for (label, _), rows in groups.items()
        if len(rows) > 1
    )
    return tuple(sorted(bursts, key=lambda burst: -len(burst.rows)))


def _wrong_labels(survey: Survey) -> tuple[tuple[Conflict, ...], tuple[Suspect, ...]]:
    pictures, labels, truth = survey.pictures, survey.dataset.classes, survey.pictures.classes
    conflicts = tuple(
        Conflict(tuple(map(pictures.name, pair)), tuple(labels[truth[row]] for row in pair), pair)
        for pair in _copies_across_classes(survey)
    )
    features = unit(survey.features - survey.features.mean(axis=0))
    logits = leave_one_out(features, np.eye(len(labels), dtype=np.float32)[truth])
    leads = (logits.max(axis=1) - logits[np.arange(len(truth)), truth]) / fit_temperature(logits, truth)
    suspects = tuple(
        Suspect(pictures.name(row), labels[truth[row]], labels[logits[row].argmax()], lead > math.log(_CLEAR_ODDS), row)
        for row in np.argsort(-leads, kind="stable").tolist()
        if (lead := float(leads[row])) > 0
    )
    return conflicts, suspects


def _copies_across_classes(survey: Survey) -> list[tuple[int, int]]:
    """Each picture is held against the one of another class that its features are closest to."""
    vectors, truth = whitened(survey.features[:, : survey.last_stage]), survey.pictures.classes
    partners, best = np.zeros(len(truth), np.int64), np.zeros(len(truth), np.float32)
    for left, right, cosines in close_pairs(vectors, np.arange(len(truth)), _SAME_FEATURES):
        cosines = np.where(truth[left] != truth[right], cosines, -1)
        np.maximum.at(best, left, cosines)
        partners[left[cosines == best[left]]] = right[cosines == best[left]]
    pairs = [(row, int(partners[row])) for row in np.flatnonzero(best).tolist()]
    return [pair for pair in pairs if _are_the_same(survey, np.array(pair))]


def _are_the_same(survey: Survey, pair: Indices) -> bool:
    first, second = rows_of(survey.images, pair).astype(np.float32)
    step = len(first) // _THUMBNAIL_SIDE
    blocks = (first - second).reshape(_THUMBNAIL_SIDE, step, _THUMBNAIL_SIDE, step, -1)
    return bool(np.abs(blocks.mean(axis=(1, 3))).max() < _SAME_PIXELS)
