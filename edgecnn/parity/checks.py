"""The checks behind a verdict. The first that finds something decides."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edgecnn.metrics.distance import probability_changes
from edgecnn.metrics.expected_drop import LEAST_PICTURES
from edgecnn.metrics.paired import PairedCounts
from edgecnn.parity import failures, proofs
from edgecnn.parity.comparison import Comparison
from edgecnn.parity.results import ClassLoss, Finding, Judgement

Rule = Callable[[Comparison], Finding | None]

_ACCURACY: tuple[Rule, ...] = (failures.outputs_not_finite, failures.counted_drop_over_budget, failures.class_suffers)
_CLOSENESS: tuple[Rule, ...] = (
    failures.confidence_rescaled,
    failures.beyond_quantization,
    failures.beyond_bearing,
    failures.class_vanishes,
    failures.unsure_is_lost,
)
CHECKS: tuple[Rule, ...] = (
    *_ACCURACY,
    *_CLOSENESS,
    proofs.for_every_output(proofs.counted_drop_within_budget),
    proofs.outputs_match,
    proofs.for_every_output(proofs.expected_drop_within_budget),
)
RETRAINED_CHECKS: tuple[Rule, ...] = (*_ACCURACY, proofs.counted_drop_within_budget)
"""For a new model, which has no reason to be close to the original."""


def judge(pair: Comparison) -> Judgement:
    checks = RETRAINED_CHECKS if pair.retrained else CHECKS
    finding = next(filter(None, (check(pair) for check in checks)), None) or proofs.unproven(pair)
    counts, labelled = pair.counts, pair.labelled
    estimate = None if pair.retrained or not pair.expected_drop else pair.expected_drop.upper_bound
    # Under the counted drop, a bound needs the explanation that only a pass by it gives.
    if estimate is not None and estimate < counts.drop and finding[:2] != ("pass", "estimate"):
        estimate = None
    return Judgement(
        **finding._asdict(),
        images=len(pair.original),
        other_images=len(pair.others[0]) if pair.others else 0,
        source_accuracy=pair.original.accuracy,
        accuracy=pair.export.accuracy,
        lost=int(counts.lost) if labelled else None,
        gained=int(counts.gained) if labelled else None,
        disagreements=int(np.sum(pair.original.answers != pair.export.answers)),
        drop_lower_bound=counts.lower_bound if labelled else None,
        drop_upper_bound=counts.upper_bound,
        expected_drop_upper_bound=estimate,
        probability_change=float(probability_changes(*pair.all_outputs).mean()) if pair.is_finite else None,
        suffered=_classes_that_suffered(pair),
    )


def least_images(budget: float) -> int:
    """The fewest test images on which a quantized file can pass."""
    return min(LEAST_PICTURES, PairedCounts(1, 0, 0).images_to_settle(budget))


def is_likely_to_pass(validation: Comparison, test_images: int) -> bool:
    """Whether a candidate that does this on validation pictures is worth its one try on the test pictures."""
    if any(check(validation) for check in (*_ACCURACY, *_CLOSENESS)):
        return False
    if len(validation.original) < LEAST_PICTURES:
        # Too few for a verdict, but repeated they still give its likeliest outcome.
        repeated = np.resize(np.arange(len(validation.original)), LEAST_PICTURES)
        original, export = validation.original.take(repeated), validation.export.take(repeated)
        validation = replace(validation, original=original, export=export)
    expected = validation.expected_drop
    if expected and test_images >= LEAST_PICTURES and expected.upper_bound <= 0.8 * validation.budget:
        return True
    # The rate of changed answers is measured well, and the drop badly. So the drop counts only as far as it stands
    # out from its noise here, and the test is taken to be unlucky by one standard error of its own.
    counts = validation.counts
    changed = (counts.lost + counts.gained) / counts.images
    drop = max(0.0, counts.drop - math.sqrt(changed / counts.images)) + math.sqrt(changed / test_images)
    drop = min(drop, changed) if validation.labelled else changed
    likely = PairedCounts(test_images, test_images * (changed + drop) / 2, test_images * (changed - drop) / 2)
    return likely.upper_bound <= validation.budget


def _classes_that_suffered(pair: Comparison) -> tuple[ClassLoss, ...]:
    classes = pair.class_counts if pair.labelled else {}
    losses = (ClassLoss(label, int(c.images), int(c.lost), int(c.gained)) for label, c in classes.items() if c.drop > 0)
    return tuple(sorted(losses, key=lambda loss: (loss.gained - loss.lost) / loss.images))
