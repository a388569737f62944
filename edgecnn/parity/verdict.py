"""Runs a file on a reference's images, and judges its answers."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgecnn.errors import DataError
from edgecnn.metrics.paired import PairedCounts
from edgecnn.metrics.predictions import Predictions
from edgecnn.models.model_files import ModelFile
from edgecnn.parity.checks import judge
from edgecnn.parity.comparison import Comparison
from edgecnn.parity.reference import Reference
from edgecnn.parity.results import ChangedAnswer, Check, ClassLoss

_MOST_CHANGES_LISTED = 100


def check_file(file: ModelFile, reference: Reference, budget: float) -> Check:
    original = _recorded_for(file, reference)
    outputs = file.fed_as(reference.convention).predict(original.images)
    if file.card:
        outputs = outputs[:, [file.labels.index(label) for label in reference.labels]]
    export = replace(original, probabilities=outputs)
    pair = Comparison(original, export, budget, file.precision, reference.noise_floor, reference.synthetic)
    other_source = file.card is not None and file.card.source != reference.source
    return Check(
        **vars(judge(pair)),
        path=file.path,
        format=file.format,
        quantization=file.precision.name,
        bytes=len(file.content),
        provider=file.provider,
        distance=pair.distance if np.isfinite(outputs).all() else None,
        explained_distance=pair.explained_distance,
        changed=_changed_answers(original, export.answers),
        suffered=_classes_that_suffered(original, export.answers),
        predictions=export,
        notes=("Its card names another source model than this original.",) if other_source else (),
    )


def _recorded_for(file: ModelFile, reference: Reference) -> Predictions:
    """The original's predictions on the inputs that this file takes."""
    original = reference.photo if file.takes_photos else reference.tensor
    if original is None:
        raise DataError(f"{file.path} takes photos, and the reference has none. Export with --input photo to get one.")
    if file.io.shape != original.images.shape[1:] or file.io.classes != len(reference.labels):
        raise DataError(
            f"{file.path} takes {file.io.shape} and tells {file.io.classes} classes apart; the original "
            f"takes {original.images.shape[1:]} and tells {len(reference.labels)}. They are not the same model."
        )
    if file.card and (strange := [label for label in file.card.labels if label not in reference.labels]):
        raise DataError(
            f"{file.path} has a label '{strange[0]}' that the original lacks. Name its classes with --labels."
        )
    return original


def _changed_answers(original: Predictions, after: NDArray[np.intp]) -> tuple[ChangedAnswer, ...]:
    labels, truth, before = original.labels, original.truth, original.answers
    positions = np.flatnonzero(before != after)
    if truth is not None:
        positions = positions[np.argsort(before[positions] != truth[positions], kind="stable")]
    return tuple(
        ChangedAnswer(
            int(i),
            original.pictures.name(i),
            None if truth is None else labels[truth[i]],
            labels[before[i]],
            labels[after[i]],
        )
        for i in positions[:_MOST_CHANGES_LISTED]
    )


def _classes_that_suffered(original: Predictions, after: NDArray[np.intp]) -> tuple[ClassLoss, ...]:
    labels, truth, before = original.labels, original.truth, original.answers
    if truth is None:
        return ()
    losses = []
    for number in np.unique(truth[before != after]):
        members = truth == number
        counts = PairedCounts.of(before[members], after[members], truth[members])
        if counts.drop > 0:
            losses.append(ClassLoss(labels[number], int(counts.images), int(counts.lost), int(counts.gained)))
    return tuple(sorted(losses, key=lambda loss: (loss.gained - loss.lost) / loss.images))
