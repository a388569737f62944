"""Runs a file on a reference's pictures, and judges its answers."""

import hashlib
from dataclasses import replace

import numpy as np

from edgecnn.errors import DataError
from edgecnn.metrics.coverage import choose_threshold
from edgecnn.metrics.distance import probability_changes
from edgecnn.metrics.predictions import Predictions
from edgecnn.metrics.scores import why_poor
from edgecnn.models.model_files import ModelFile
from edgecnn.parity.checks import judge
from edgecnn.parity.comparison import Comparison
from edgecnn.parity.reference import Reference, is_export_of
from edgecnn.parity.results import ChangedAnswer, Check
from edgecnn_runtime.precision import INT8

_MOST_CHANGES_LISTED = 100


def check_file(file: ModelFile, reference: Reference, budget: float) -> Check:
    """Is this file the reference's model?"""
    original, others, strangers = _recorded_for(file, reference)
    file = file.fed_as(reference.convention).read_like(original)
    order = [file.labels.index(label) for label in original.labels] if file.card else slice(None)

    def answers_of_file(recorded: Predictions) -> Predictions:
        probabilities = file.predict(recorded.images)[:, order]
        if file.takes_photos:  # It gives a blank picture flat probabilities, whatever the original makes of one.
            probabilities[recorded.blank] = recorded.probabilities[recorded.blank]
        return replace(recorded, probabilities=probabilities, unsure_below=file.unsure_below)

    def with_thresholds(recorded: Predictions) -> tuple[Predictions, Predictions]:
        """A model from elsewhere has none, so it gets the file's, or else the one that export would choose."""
        own = reference.card.unsure_below
        threshold = own or file.unsure_below or choose_threshold(original)
        of_file = file.unsure_below if own and file.card else threshold
        return replace(recorded, unsure_below=threshold), replace(answers_of_file(recorded), unsure_below=of_file)

    pair = Comparison(
        original,
        answers_of_file(original),
        budget,
        # Pixels that are a grey level off move the outputs about as far as int8 does.
        file.precision if reference.same_pixels else INT8,
        reference.noise_floor,
        reference.synthetic,
        multi_label=reference.card.output == "sigmoid",
        others=(others, answers_of_file(others)) if others else None,
        strangers=with_thresholds(strangers) if strangers else None,
    )
    notes = {
        "It was exported from another model than this original. For a new version of the model, give --retrained.": (
            file.card and file.card.source != reference.card.source
        ),
        "The reference is from an earlier release, so unsure answers were not checked. Export again to check them.": (
            reference.card.unsure_below and not strangers and not is_export_of(file.card, reference.card)
        ),
        "The pictures are decoded a little differently here than at export, so int8's looser tolerances apply.": (
            not reference.same_pixels
        ),
    }
    check = check_of(file, pair, tuple(note for note, applies in notes.items() if applies))
    preprocessing = file.card and (file.card.front_end or file.card.preprocessing)
    if check.verdict != "fail" and preprocessing and reference.preprocessing not in (None, preprocessing):
        raise DataError(
            f"{file.path} has the preprocessing {preprocessing}, and the reference {reference.preprocessing}. "
            "Give the reference that was exported with it."
        )
    return replace(check, original=reference.name, original_fingerprint=reference.card.source)


def check_of(file: ModelFile, pair: Comparison, notes: tuple[str, ...] = ()) -> Check:
    judgement = judge(pair)
    return Check(
        **vars(judgement),
        path=file.path,
        sha256=hashlib.sha256(file.content).hexdigest(),
        poor=why_poor(pair.export if pair.retrained else pair.original),
        format=file.format,
        quantization=file.precision.name,
        bytes=len(file.content),
        provider=file.provider,
        distance=pair.distance if pair.is_finite else None,
        explained_distance=pair.explained_distance,
        changed=_changed_answers(pair),
        predictions=pair.export,
        card=file.card,
        shipped=judgement.verdict == "pass",
        notes=notes,
    )


def _recorded_for(file: ModelFile, reference: Reference) -> tuple[Predictions, Predictions | None, Predictions | None]:
    """The original's predictions on the inputs that this file takes: the test pictures, others and strangers."""
    original, labels = reference.photo if file.takes_photos else reference.tensor, reference.card.labels
    if original is None:
        raise DataError(f"{file.path} takes photos, and the reference has none. Export with --input photo to get one.")
    if file.io.shape != original.images.shape[1:] or file.io.classes != len(labels):
        raise DataError(
            f"{file.path} takes {file.io.shape} and tells {file.io.classes} classes apart; the original takes "
            f"{original.images.shape[1:]} and tells {len(labels)}. For a new version of the model, give --retrained."
        )
    if strange := [label for label in file.labels if label not in labels]:
        raise DataError(
            f"{file.path} has a label '{strange[0]}' that the original lacks. Name its classes with --labels."
        )
    if file.takes_photos:
        return original, reference.photo_others, reference.photo_strangers
    return original, reference.tensor_others, reference.tensor_strangers


def _changed_answers(pair: Comparison) -> tuple[ChangedAnswer, ...]:
    original, before, after = pair.original, pair.original.answers, pair.export.answers
    labels, truth, positions = original.labels, original.truth, np.flatnonzero(before != after)
    moved = probability_changes(original.probabilities[positions], pair.export.probabilities[positions])
    positions = positions[np.argsort(-moved, kind="stable")]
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
