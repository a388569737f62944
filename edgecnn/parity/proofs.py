"""The checks that can pass a file, and what is said where none does."""

import math
from collections.abc import Callable
from functools import wraps

from edgecnn.metrics.distance import probability_changes
from edgecnn.metrics.expected_drop import LEAST_PICTURES, ExpectedDrop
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
        f"This counts {len(pair.original):,} answers, and assumes that the test images are like those in use.",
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
        f"This compares the outputs directly. {_rare_faults(len(pair.all_outputs[0]))}",
    )


def expected_drop_within_budget(pair: Comparison) -> Finding | None:
    expected, counts = pair.expected_drop, pair.counts
    if expected is None or _objection_to(expected, pair):
        return None
    reason = f"Accuracy is expected to drop by at most {_rounded_up(expected.upper_bound)}, within {pair.budget_text}."
    if counts.drop > expected.upper_bound:
        reason += (
            f" The counted drop of {counts.drop:.2%} is higher, but within chance on so few images."
            if pair.labelled
            else f" {counts.drop:.2%} of the answers changed, but these are near ties, as likely to be gained as lost."
        )
    confidence = "" if pair.labelled else " and that the original's confidence is calibrated"
    return Finding(
        "pass",
        "estimate",
        reason,
        f"This is estimated from the file's errors on {len(pair.original):,} images, and assumes that they affect all "
        f"images alike{confidence}. {_rare_faults(expected.compared)}",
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
        reason = "The outputs differ slightly, and only real pictures show what that costs. Give them as --data."
        return Finding("unproven", "match", reason)
    counts = pair.counts
    if not pair.retrained and (label := _unproven_output(pair)):
        changed = pair.each_output[label].counts.lost
        reason = (
            f"The output '{label}' is on the other side of 0.5 from the original's on {changed:,} of {counts.images:,} "
            f"images, so the drop may be over {pair.budget_text}. Try a higher precision."
        )
        return Finding("unproven", "count", reason)
    most = _rounded_up(counts.upper_bound)
    doubt = f"On {counts.images:,} images the drop could be up to {most}, over {pair.budget_text}."
    if counts.upper_bound <= pair.budget:
        doubt = f"The drop is within {pair.budget_text}, but {counts.images:,} images are too few to prove it."
    kind = "images" if pair.labelled or counts.drop < pair.budget else "labelled images"
    advice = f"About {counts.images_to_settle(pair.budget):,} {kind} would be enough to decide."
    if pair.retrained:
        budgets = (
            f"On these images it would pass with --max-drop {most}. For an equally good model to pass 9 times in 10, "
            f"given how many answers differ, use --max-drop {_rounded_up(counts.budget_for_equals, 1)}."
        )
        return Finding("unproven", "count", f"{doubt} {advice} {budgets}")
    if (expected := pair.expected_drop) is None:
        return Finding("unproven", "count", f"{doubt} About {LEAST_PICTURES} images are needed to pass.")
    why = _objection_to(expected, pair)
    return Finding("unproven", "estimate", f"{doubt} An estimate cannot prove it either: {why}. {advice}")


def _objection_to(expected: ExpectedDrop, pair: Comparison) -> str | None:
    """Why the estimate cannot pass the file."""
    if expected.outliers and expected.upper_bound > pair.budget:
        return f"{expected.outliers:,} of {expected.compared:,} answers changed by far more than the file's usual error"
    if not expected.explains_changes:
        return (
            f"{expected.changed:,} of {expected.compared:,} answers changed, "
            f"where the size of the file's errors predicts about {expected.predicted:,.0f}"
        )
    if pair.labelled and pair.counts.lower_bound > max(expected.upper_bound, pair.budget / 2):
        return "more answers were lost than the size of the file's errors predicts"
    if expected.upper_bound <= pair.budget:
        return None
    if expected.upper_bound < pair.counts.drop:
        return "its changes to the probabilities could cost more than the budget too"
    return f"its changes to the probabilities could cost up to {_rounded_up(expected.upper_bound)}"


def _rounded_up(bound: float, digits: int = 2) -> str:
    """So that it stays a bound, and one over the budget never reads as equal to it."""
    unit = 10 ** (digits + 2)
    return f"{max(1, math.ceil(bound * unit)) / unit:.{digits}%}"


def _unproven_output(pair: Comparison) -> str | None:
    proofs = (counted_drop_within_budget, outputs_match, expected_drop_within_budget)
    return next((label for label, alone in pair.each_output.items() if not any(p(alone) for p in proofs)), None)


def _rare_faults(compared: int) -> str:
    """By the rule of three: a rarer one would show less than 19 times in 20."""
    return f"A fault on fewer than 1 image in {max(2, math.floor(compared / 3)):,} could go unseen."
