"""Names for a model's outputs."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from edgecnn.data import Dataset
from edgecnn.data.labels_file import read_labels_file
from edgecnn.data.picture_files import PictureFiles
from edgecnn.errors import DataError
from edgecnn.files import StrPath

LabelsOption = StrPath | Sequence[str]


def read_labels(labels: LabelsOption) -> tuple[str, ...]:
    """From a list or a labels file. A name that comes again, as ImageNet's 'crane' does, is told apart by a number."""
    if isinstance(labels, str | os.PathLike):
        source, names = str(labels), read_labels_file(Path(labels))
    else:
        source, names = "The list of labels", [str(label) for label in labels]
    if len(set(names)) < 2:
        raise DataError(
            f"{source} has fewer than two labels. Write one label a line, in the order of the model's outputs."
        )
    taken = set(names)
    distinct: dict[str, None] = {}
    for name in names:
        if name in distinct:
            name = next(other for number in count(2) if (other := f"{name} ({number})") not in taken)
            taken.add(name)
        distinct[name] = None
    return tuple(distinct)


def require_classes(dataset: Dataset, job: str, least: int = 2) -> None:
    """Refuses data with too few classes for the job, and shows how to label it."""
    if len(dataset.classes) >= least:
        return
    found = f"only the class '{dataset.classes[0]}'" if dataset.classes else "no labels that edgecnn reads"
    pictures, advice = dataset.splits()[0], "Save a label with each image: as y in an .npz, or in a column 'label'."
    if isinstance(pictures.images, PictureFiles):
        advice = (
            f"Put each picture in a folder named after its class, or write {pictures.images.folder / 'labels.csv'} "
            f"with the header 'file,label' and a row for each picture, such as '{pictures.name(0)},cat'."
        )
    raise DataError(f"{job} needs labelled images, and {dataset.source} has {found}. {advice}")


def name_numbered_classes(dataset: Dataset, labels: tuple[str, ...]) -> Dataset:
    """Where data only numbers its classes, labels that the user gave say what each number stands for."""
    if not set(dataset.classes).isdisjoint(labels):
        return dataset
    for first in (0, 1):
        numbers = {str(number): label for number, label in enumerate(labels, first)}
        if set(dataset.classes) <= numbers.keys():
            return replace(dataset, classes=tuple(numbers[name] for name in dataset.classes))
    return dataset


def likely_orders(classes: tuple[str, ...], outputs: int) -> list[tuple[str, ...]]:
    """The orders in which a model with this many outputs may have learned these classes."""
    numbers = tuple(map(str, range(outputs)))
    if len(classes) != outputs:
        return [numbers, tuple(sorted(numbers))] if set(classes) <= set(numbers) else []
    natural = sorted(classes, key=lambda name: [int(x) if x.isdecimal() else x for x in re.split(r"(\d+)", name)])
    return list(dict.fromkeys([classes, tuple(sorted(classes)), tuple(natural), tuple(sorted(classes, key=str.upper))]))
