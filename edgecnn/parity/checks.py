"""The checks behind a verdict. The first that finds something decides."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from edgecnn.parity.comparison import Comparison
from edgecnn.parity.results import Judgement, Verdict


class Finding(NamedTuple):
    verdict: Verdict
    reason: str


Rule = Callable[[Comparison], Finding | None]


def outputs_not_finite(pair: Comparison) -> Finding | None:
    if np.isfinite(pair.export.probabilities).all():
        return None
    return Finding("fail", "Some outputs are NaN or infinite.")


def counted_drop_over_budget(pair: Comparison) -> Finding | None:
    if not pair.labelled or pair.counts.lower_bound <= pair.budget:
        return None
    return Finding("fail", f"Accuracy drops by at least {pair.counts.lower_bound:.2%}, over {pair.budget_text}.")


def outputs_too_far(pair: Comparison) -> Finding | None:
    if pair.distance <= pair.explained_distance:
        return None
    return Finding(
        "fail",
        f"The outputs lie further from the original's ({pair.distance:.3f}) "
        f"than quantization explains ({pair.explained_distance:.3f}).",
    )


def counted_drop_within_budget(pair: Comparison) -> Finding | None:
    if pair.synthetic or pair.counts.upper_bound > pair.budget:
        return None
    return Finding(
        "pass", f"Accuracy drops by at most {max(0.0, pair.counts.upper_bound):.2%}, within {pair.budget_text}."
    )


def outputs_match(pair: Comparison) -> Finding | None:
    tolerance = pair.precision.match_tolerance
    if tolerance is None or np.abs(pair.export.probabilities - pair.original.probabilities).max() > tolerance:
        return None
    pictures = ", on synthetic pictures only" if pair.synthetic else ""
    return Finding("pass", f"Every probability matches the original's to {tolerance:g}{pictures}.")


CHECKS: tuple[Rule, ...] = (
    outputs_not_finite,
    counted_drop_over_budget,
    outputs_too_far,
    counted_drop_within_budget,
    outputs_match,
)
ACCURACY_CHECKS: tuple[Rule, ...] = (outputs_not_finite, counted_drop_over_budget, counted_drop_within_budget)
"""For a new model, which has no reason to be close to the original."""


def judge(pair: Comparison, checks: Sequence[Rule] = CHECKS) -> Judgement:
    verdict, reason = next(filter(None, (check(pair) for check in checks)), None) or _unproven(pair)
    counts, labelled = pair.counts, pair.labelled
    return Judgement(
        verdict=verdict,
        reason=reason,
        images=len(pair.original),
        source_accuracy=pair.original.accuracy,
        accuracy=pair.export.accuracy,
        lost=int(counts.lost) if labelled else None,
        gained=int(counts.gained) if labelled else None,
        disagreements=int(np.sum(pair.original.answers != pair.export.answers)),
        drop_lower_bound=counts.lower_bound if labelled else None,
        drop_upper_bound=counts.upper_bound,
    )


def _unproven(pair: Comparison) -> Finding:
    if pair.synthetic:
        return Finding("unproven", "Synthetic pictures prove only outputs that match. Give real ones with --data.")
    counts = pair.counts
    doubt = f"On {counts.images:,} images the drop could be up to {counts.upper_bound:.2%}, over {pair.budget_text}."
    kind = "images" if pair.labelled or counts.drop < pair.budget else "labelled images"
    return Finding("unproven", f"{doubt} About {counts.images_to_settle(pair.budget):,} {kind} would tell.")
