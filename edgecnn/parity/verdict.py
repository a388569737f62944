"""Runs a file on a reference's images, and judges its answers."""

import numpy as np
from numpy.typing import NDArray

from edgecnn.answers import Answers
from edgecnn.errors import DataError
from edgecnn.model_file import ModelFile
from edgecnn.parity.distance import distance, explained_distance
from edgecnn.parity.reference import Cases, Reference
from edgecnn.parity.results import ChangedAnswer, Check, ClassLoss, Verdict
from edgecnn.parity.statistics import PairedCounts
from edgecnn_runtime.card import Quantization

_MATCH_TOLERANCE: dict[Quantization, float] = {"none": 1e-4, "fp16": 1e-2}
_MOST_CHANGES_LISTED = 100


def check_file(file: ModelFile, reference: Reference, budget: float) -> Check:
    cases = cases_for(file, reference)
    outputs = file.predict(reference.scale, cases.images)
    if file.card:
        outputs = outputs[:, [file.card.labels.index(label) for label in reference.labels]]
    before, after, truth = cases.probabilities.argmax(axis=1), outputs.argmax(axis=1), cases.truth
    counts = PairedCounts.of(before, after, truth)
    explained = explained_distance(reference.noise_floor, file.quantization)
    apart = distance(cases.probabilities, outputs) if np.isfinite(outputs).all() else None
    tolerance = _MATCH_TOLERANCE.get(file.quantization)
    matches = tolerance is not None and bool(np.abs(outputs - cases.probabilities).max() <= tolerance)
    verdict, reason = judge(
        counts,
        budget,
        labelled=truth is not None,
        apart=apart,
        explained=explained,
        matched_to=tolerance if matches else None,
        synthetic=reference.synthetic,
    )
    other_source = file.card is not None and file.card.source != reference.source
    return Check(
        path=file.path,
        format=file.format,
        quantization=file.quantization,
        bytes=len(file.content),
        provider=file.provider,
        verdict=verdict,
        reason=reason,
        images=len(before),
        source_accuracy=None if truth is None else float(np.mean(before == truth)),
        accuracy=None if truth is None else float(np.mean(after == truth)),
        lost=None if truth is None else int(counts.lost),
        gained=None if truth is None else int(counts.gained),
        disagreements=int(np.sum(before != after)),
        drop_lower_bound=None if truth is None else counts.lower_bound,
        drop_upper_bound=counts.upper_bound,
        distance=apart,
        explained_distance=explained,
        changed=_changed_answers(reference.labels, cases, before, after),
        suffered=() if truth is None else _classes_that_suffered(reference.labels, truth, before, after),
        answers=Answers(reference.labels, cases.images, truth, outputs),
        notes=("Its card names another source model than this original.",) if other_source else (),
    )


def judge(
    counts: PairedCounts,
    budget: float,
    *,
    labelled: bool = True,
    apart: float | None = 0.0,
    explained: float = 0.0,
    matched_to: float | None = None,
    synthetic: bool = False,
) -> tuple[Verdict, str]:
    """The verdict and its reason. `apart` is the outputs' distance, or None if they are not finite."""
    allowed = f"the budget of {budget * 100:g}%"
    if apart is None:
        return "fail", "Some outputs are NaN or infinite."
    if labelled and counts.lower_bound > budget:
        return "fail", f"Accuracy drops by at least {counts.lower_bound:.2%}, over {allowed}."
    if apart > explained:
        return "fail", (
            f"The outputs lie further from the original's ({apart:.3f}) than quantization explains ({explained:.3f})."
        )
    if counts.upper_bound <= budget and not synthetic:
        return "pass", f"Accuracy drops by at most {max(0.0, counts.upper_bound):.2%}, within {allowed}."
    if matched_to is not None:
        pictures = ", on synthetic pictures only" if synthetic else ""
        return "pass", f"Every probability matches the original's to {matched_to:g}{pictures}."
    if synthetic:
        return "unproven", "Synthetic pictures prove only outputs that match. Give real ones with --data."
    doubt = f"On {counts.images:,} images the drop could be up to {counts.upper_bound:.2%}, over {allowed}."
    kind = "images" if labelled or counts.drop < budget else "labelled images"
    return "unproven", f"{doubt} About {counts.images_to_settle(budget):,} {kind} would tell."


def cases_for(file: ModelFile, reference: Reference) -> Cases:
    """The reference's cases that this file takes, once it is clear that the file is of the same kind."""
    is_photo = bool(file.card and file.card.front_end)
    cases = reference.photo if is_photo else reference.tensor
    if cases is None:
        raise DataError(f"{file.path} takes photos, and the reference has none. Export with --input photo to get one.")
    if file.contract.shape != cases.images.shape[1:] or file.contract.classes != len(reference.labels):
        raise DataError(
            f"{file.path} takes {file.contract.shape} and tells {file.contract.classes} classes apart; the original "
            f"takes {cases.images.shape[1:]} and tells {len(reference.labels)}. They are not the same model."
        )
    if file.card and (strange := [label for label in file.card.labels if label not in reference.labels]):
        raise DataError(
            f"{file.path} has a label '{strange[0]}' that the original lacks. Name its classes with --labels."
        )
    return cases


def _changed_answers(
    labels: tuple[str, ...], cases: Cases, before: NDArray[np.intp], after: NDArray[np.intp]
) -> tuple[ChangedAnswer, ...]:
    positions, truth = np.flatnonzero(before != after), cases.truth
    if truth is not None:
        positions = positions[np.argsort(before[positions] != truth[positions], kind="stable")]
    return tuple(
        ChangedAnswer(
            int(i),
            str(cases.names[i]),
            None if truth is None else labels[truth[i]],
            labels[before[i]],
            labels[after[i]],
        )
        for i in positions[:_MOST_CHANGES_LISTED]
    )


def _classes_that_suffered(
    labels: tuple[str, ...], truth: NDArray[np.int64], before: NDArray[np.intp], after: NDArray[np.intp]
) -> tuple[ClassLoss, ...]:
    losses = []
    for number in np.unique(truth[before != after]):
        members = truth == number
        counts = PairedCounts.of(before[members], after[members], truth[members])
        if counts.drop > 0:
            losses.append(ClassLoss(labels[number], int(counts.images), int(counts.lost), int(counts.gained)))
    return tuple(sorted(losses, key=lambda loss: (loss.gained - loss.lost) / loss.images))
