"""Judges a new version of a model against the one in production, on pictures that neither has learned."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgecnn.data import Dataset, Split
from edgecnn.data.labels import name_numbered_classes
from edgecnn.data.split import Digests
from edgecnn.data.split_policy import SeenPictures
from edgecnn.errors import DataError, UsageError
from edgecnn.listener import Listener
from edgecnn.metrics.predictions import Predictions
from edgecnn.models.model_files import ModelFile
from edgecnn.models.runs import MODEL, RUNS, SEEN, holds_model
from edgecnn.parity.comparison import Comparison
from edgecnn.parity.results import Check
from edgecnn.parity.verdict import check_of
from edgecnn_converters.conventions import InputConvention


def check_retrained(
    file: ModelFile, production: Predictions, digests: Digests, convention: InputConvention, budget: float
) -> Check:
    """Is this new model as accurate? It may differ in input size, preprocessing and label order, and add classes.

    `digests` are those of the pictures as the data stores them.
    """
    if production.truth is None:
        raise UsageError("--retrained compares accuracies, so it needs labelled pictures.")
    file = _as_successor(file, production.labels, convention)
    labels = (*production.labels, *(label for label in file.labels if label not in production.labels))
    given = replace(file, resizes_arrays=True).answer(production.pictures)
    given = replace(given, labels=labels, probabilities=given.probabilities[:, list(map(file.labels.index, labels))])
    padded = np.pad(production.probabilities, ((0, 0), (0, len(labels) - len(production.labels))))
    unseen, note = _unseen_by(file, np.stack([digests, production.pixel_digests, given.pixel_digests]))
    before = replace(production, labels=labels, probabilities=padded)
    return check_of(file, Comparison(before.take(unseen), given.take(unseen), budget, retrained=True), (note,))


def without_added_classes(dataset: Dataset, old: tuple[str, ...], new: tuple[str, ...], listener: Listener) -> Dataset:
    """From both versions' labels. Production gets every picture of an added class wrong, which would hide any loss."""
    if not (dataset.classes and set(old) < set(new)):
        return dataset
    named = name_numbered_classes(dataset, new)
    is_old = named.class_numbers((*old, *(label for label in new if label not in old))) < len(old)
    if is_old.all():
        return dataset

    def kept(split: Split | None) -> Split | None:
        if split is None or split.labels is None:
            return split
        return (
            replace(split, labels=np.cumsum(is_old)[split.labels] - 1).take(np.flatnonzero(is_old[split.labels]))
            or None
        )

    classes = np.array(named.classes, object)
    train, validation, test = map(kept, (dataset.train, dataset.validation, dataset.test))
    if not (train or validation or test):
        raise DataError(f"{dataset.source} has none of the production model's classes. Give --data that has them.")
    listener.note(f"The model in production lacks {', '.join(classes[~is_old])}, so those pictures are left out.")
    return replace(dataset, classes=tuple(classes[is_old]), train=train, validation=validation, test=test)


def _as_successor(file: ModelFile, labels: tuple[str, ...], convention: InputConvention) -> ModelFile:
    """Another tool's file says nothing of itself, so it is used as the model in production is."""
    if not file.card and file.io.classes != len(labels):
        raise UsageError(f"{file.path} has {file.io.classes} outputs and no labels, and the model has {len(labels)}.")
    if lacking := [label for label in labels if file.labels and label not in file.labels]:
        raise DataError(f"{file.path} lacks the label '{lacking[0]}', which the model in production has.")
    return replace(file.fed_as(convention), labels=file.labels or labels)


def _unseen_by(file: ModelFile, digests: Digests) -> tuple[NDArray[np.intp], str]:
    """Which pictures the file has not learned, and a note that says so. Each column holds one picture's digests."""
    count = digests.shape[1]
    if (folder := _run_folder_of(file)) is None:
        return np.arange(count), (
            f"Its run folder was not found, so this assumes that it was trained on none of these pictures. If "
            f"edgecnn trained it, keep that folder's {SEEN} beside the file."
        )
    seen = SeenPictures.read(folder / SEEN)
    unseen = np.flatnonzero(~np.isin(digests, np.concatenate([seen.all, seen.alike])).any(axis=0))
    if not len(unseen):
        raise DataError(
            f"{file.path} was trained on all {count:,} test pictures ({folder / SEEN}), so they prove nothing. "
            "Give --source and --data with pictures that neither model has seen."
        )
    if len(unseen) == count:
        return unseen, f"It was trained on none of these pictures, as {folder / SEEN} shows."
    return unseen, (
        f"{count - len(unseen):,} of the {count:,} test pictures are left out: it was trained on them or on "
        f"near-duplicates of them, as {folder / SEEN} shows."
    )


def _run_folder_of(file: ModelFile) -> Path | None:
    """Around the file or under runs/, by its model. Beside the file, the list of pictures is enough."""
    here, source = file.path.resolve().parent, file.card.source if file.card else None
    for folder in (here, here.parent, *sorted(RUNS.glob("*")), *sorted(here.parent.glob("*"))):
        with suppress(OSError):
            if (folder / SEEN).is_file() and holds_model(folder, source):
                return folder
    return here if (here / SEEN).is_file() and not (here / MODEL).exists() else None
