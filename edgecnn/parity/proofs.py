"""The checks that can pass a file, and what is said where none does."""

import math
from collections.abc import Callable
from functools import wraps

from edgecnn.metrics.distance import probability_changes
from edgecnn.metrics.expected_drop import LEAST_PICTURES
from edgecnn.metrics.paired import PairedCounts
from edgecnn.parity.comparison import Comparison
from edgecnn.parity.results import Finding
from edgecnn_runtime.precision import FLOAT

Proof = Callable[[Comparison], Finding | None]


def counted_drop_within_budget(pair: Comparison) -> Finding | None:
    # Only a new model can be better. A copy's gains are luck, which must not make up for too few images.
    counts = pair.counts if pair.retrained else PairedCounts(len(pair.original), 0, 0)
    if pair.synthetic or max(counts.upper_bound, pair.counts.upper_bound) > pair.budget:
        return None
    return Finding(
        "pass",
        "count",
        f"Accuracy drops by at most {max(0.0, pair.counts.upper_bound):.2%}, within {pair.budget_text}.",
        f"This rests on counting {len(pair.original):,} answers, and assumes that the images are like those in use.",
    )


def outputs_match(pair: Comparison) -> Finding | None:
    tolerance, change = pair.precision.match_tolerance, probability_changes(*pair.all_outputs).max()
    # An underconfident model's answers can change within a loose tolerance.
    harmless = pair.synthetic or pair.counts.drop <= 0 or change <= (FLOAT.match_tolerance or 0)
    if tolerance is None or change > tolerance or not harmless:
        return None
    pictures = ", on synthetic pictures only" if pair.synthetic else ""
    return Finding(
        "pass",
        "match",
        f"Every probability matches the original's to {tolerance:g}{pictures}.",
        f"This rests on comparing the outputs, and assumes {_no_rare_fault(len(pair.all_outputs[0]))}.",
    )


def expected_drop_within_budget(pair: Comparison) -> Finding | None:
    expected = pair.expected_drop
    if expected is None or expected.upper_bound > pair.budget or _count_contradicts(pair, expected.upper_bound):
        return None
    confidence = "" if pair.labelled else "that the original's confidence is about right, "
    return Finding(
        "pass",
        "estimate",
        f"Accuracy is expected to drop by at most {expected.upper_bound:.2%}, within {pair.budget_text}.",
        f"This rests on an estimate from the file's errors on {len(pair.original):,} images. It assumes {confidence}"
        f"that the errors treat images alike, and {_no_rare_fault(expected.compared)}.",
    )


def for_every_output(proof: Proof) -> Proof:
    """A multi-label file passes only if each output's yes or no holds the budget too."""

    @wraps(proof)
    def checked(pair: Comparison) -> Finding | None:
        finding = proof(pair)
        return None if finding and _unproven_output(pair) else finding

    return checked


def unproven(pair: Comparison) -> Finding:
    if pair.synthetic:
        reason = "Synthetic pictures prove only outputs that match. Give real ones with --data."
        return Finding("unproven", "match", reason)
    counts = pair.counts
    if not pair.retrained and (label := _unproven_output(pair)):
        changed = pair.each_output[label].counts.lost
        reason = f"The output '{label}' crosses 0.5 on {changed:,} of {counts.images:,} images, too many to prove"
        return Finding("unproven", "count", f"{reason} {pair.budget_text}. A higher precision would tell.")
    doubt = f"On {counts.images:,} images the drop could be up to {counts.upper_bound:.2%}, over {pair.budget_text}."
    kind = "images" if pair.labelled or counts.drop < pair.budget else "labelled images"
    advice = f"About {counts.images_to_settle(pair.budget):,} {kind} would tell."
    if pair.retrained:
        return Finding("unproven", "count", f"{doubt} {advice}")
    if (expected := pair.expected_drop) is None:
        return Finding(
            "unproven", "count", f"{doubt} About {LEAST_PICTURES} images would tell, if the file is faithful."
        )
    if expected.outliers:
        why = f"{expected.outliers:,} of {expected.compared:,} answers changed far beyond the file's other errors"
    elif expected.upper_bound > pair.budget:
        why = f"the file's errors could cost up to {expected.upper_bound:.2%}"
    else:
        why = "more answers were lost than the file's errors explain"
    return Finding("unproven", "estimate", f"{doubt} An estimate does not settle it: {why}. {advice}")


def _count_contradicts(pair: Comparison, bound: float) -> bool:
    return pair.labelled and pair.counts.lower_bound > max(bound, pair.budget / 2)


def _unproven_output(pair: Comparison) -> str | None:
    proofs = (counted_drop_within_budget, outputs_match, expected_drop_within_budget)
    return next((label for label, alone in pair.each_output.items() if not any(p(alone) for p in proofs)), None)


def _no_rare_fault(compared: int) -> str:
    """By the rule of three: a rarer one would show less than 19 times in 20."""
    return f"that no fault strikes fewer than 1 image in {max(2, math.floor(compared / 3)):,}"
