"""Groups of near-duplicates: bursts, video frames and augmented copies. A split keeps each group on one side."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.split import Digests, Indices, Split

Links = tuple[Indices, Indices]
"""Pairs of positions."""

# A class is tested even where its first group overshoots its share, if that share is at least this many pictures.
_ENOUGH_TO_BE_OWED = 5


@dataclass(frozen=True, eq=False)
class Groups:
    """The pictures that have near-duplicates, by their content."""

    members: Digests = field(default_factory=lambda: np.zeros(0, np.uint64))
    ids: Digests = field(default_factory=lambda: np.zeros(0, np.uint64))
    """For each member, the lowest digest in its group."""

    @classmethod
    def of(cls, pictures: Split) -> Self:
        ids, sizes = np.unique(pictures.groups, return_counts=True)
        shared = np.isin(pictures.groups, ids[sizes > 1])
        return cls(pictures.digests[shared], pictures.groups[shared])


def find_groups(pictures: Split, known: Groups | None = None, links: Iterable[Links] = ()) -> Digests:
    """For each picture, the lowest digest in its group. Copies, Roboflow's names, `known` and `links` join a group."""
    digests, known = pictures.digests, known or Groups()
    id_of = dict(zip(known.members.tolist(), known.ids.tolist(), strict=True))
    # Roboflow names the augmented copies of photo.jpg photo_jpg.rf.<hash>.jpg.
    files = (pictures.name(position).rpartition("/")[2] for position in range(len(pictures)))
    originals = [file.partition(".rf.")[0] if ".rf." in file else number for number, file in enumerate(files)]
    roots = np.arange(len(pictures))
    for keys in ([id_of.get(digest, digest) for digest in digests.tolist()], originals):
        first: dict[object, int] = {}
        firsts = [first.setdefault(key, n) for n, key in enumerate(zip(pictures.classes.tolist(), keys, strict=True))]
        roots = _joined(roots, np.arange(len(pictures)), np.array(firsts, np.int64))
    for left, right in links:
        roots = _joined(roots, left, right)
    lowest = digests.copy()
    np.minimum.at(lowest, roots, digests)
    return lowest[roots]


def groups_in_classes(pictures: Split, classes: int = 0) -> NDArray[np.int64]:
    """How many groups each class has."""
    return np.bincount(_numbered(pictures.classes, pictures.groups)[0], minlength=classes)


def divide(pictures: Split, share: float) -> tuple[Split, Split]:
    """The rest, and about `share` of each class in whole groups. Each class keeps a group in the rest.

    Where half the classes are a single burst, those are divided picture by picture, so that some can be held out.
    """
    labels, groups = pictures.classes, pictures.groups
    classes, _, _, sizes = _numbered(labels, groups)
    class_sizes, largest = np.bincount(labels), np.zeros(labels.max() + 1, np.int64)
    np.maximum.at(largest, classes, sizes)
    is_burst = largest > np.maximum(1, (1 - share / 2) * class_sizes)
    if 2 * is_burst.sum() >= np.count_nonzero(class_sizes > 1):
        groups = np.where(is_burst[labels], pictures.digests, groups)
    held = _draw(labels, groups, share)
    return pictures.take(np.flatnonzero(~held)), pictures.take(np.flatnonzero(held))


def _draw(labels: Indices, groups: Digests, share: float) -> NDArray[np.bool_]:
    """By lots that follow from the pictures' content, so that few groups change sides when others are added."""
    classes, ids, which, sizes = _numbered(labels, groups)
    class_sizes = np.bincount(labels)
    # An id is the lowest of several digests. This makes it uniform again, or large groups would always come first.
    lots = 1 - (1 - ids / 2**64) ** sizes
    is_most_of_class = 2 * sizes > class_sizes[classes]
    order = np.lexsort((lots, is_most_of_class, classes))
    classes, sizes, lots, totals = classes[order], sizes[order], lots[order], class_sizes[classes[order]]
    before = np.cumsum(sizes) - sizes - (np.cumsum(class_sizes) - class_sizes)[classes]
    depth = np.where((before == 0) & (share * totals >= _ENOUGH_TO_BE_OWED), 0, (before + sizes / 2) / totals)
    spare = np.flatnonzero((before + sizes < totals) & ((before == 0) | (depth <= 1.5 * share)))
    queue = spare[np.lexsort((lots[spare], depth[spare]))]
    fits = (np.cumsum(sizes[queue]) - sizes[queue] / 2 <= share * len(labels)) | (depth[queue] == 0)
    return np.isin(which, order[queue[: max(1, fits.sum())]])


def _numbered(labels: Indices, groups: Digests) -> tuple[Indices, Digests, Indices, Indices]:
    """Each group's class and id, each picture's group, and each group's size."""
    ids, numbers = np.unique(groups, return_inverse=True)
    keys, which, sizes = np.unique(labels * len(ids) + numbers, return_inverse=True, return_counts=True)
    return keys // len(ids), ids[keys % len(ids)], which, sizes


def _joined(roots: Indices, left: Indices, right: Indices) -> Indices:
    """Union-find, on all links at once. Each picture points at the first of its group."""
    while (apart := roots[left] != roots[right]).any():
        left, right = roots[left[apart]], roots[right[apart]]
        np.minimum.at(roots, np.maximum(left, right), np.minimum(left, right))
        while (roots != roots[roots]).any():
            roots = roots[roots]
    return roots
