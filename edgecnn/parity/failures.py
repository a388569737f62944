"""The checks that can fail a file."""

import numpy as np
from numpy.typing import NDArray

from edgecnn.metrics.distance import log_odds_ratios, probability_changes
from edgecnn.parity.comparison import Comparison
from edgecnn.parity.results import Finding

# A softmax that is flattened or sharpened by more than this moves a confidence of 90% by over four points.
_MOST_RESCALING = 1.3
_LEAST_RATIOS = 10
_LEAST_CLASS_PICTURES = 3
# Calibration never sees a stranger, so a faithful int8 file moves them further than it does real pictures.
_CLEARLY_SURER, _LEAST_LOST_STRANGERS = 0.15, 8


def outputs_not_finite(pair: Comparison) -> Finding | None:
    return None if pair.is_finite else Finding("fail", "outputs", "Some outputs are NaN or infinite.")


def counted_drop_over_budget(pair: Comparison) -> Finding | None:
    if not pair.labelled or pair.counts.lower_bound <= pair.budget:
        return None
    return Finding(
        "fail", "count", f"Accuracy drops by at least {pair.counts.lower_bound:.2%}, over {pair.budget_text}."
    )


def class_suffers(pair: Comparison) -> Finding | None:
    classes = pair.class_counts if pair.labelled else {}
    drops = {label: counts.least_drop(len(classes)) for label, counts in classes.items() if counts.drop > pair.budget}
    if max(drops.values(), default=0) <= pair.budget:
        return None
    worst = max(drops, key=drops.__getitem__)
    counts = classes[worst]
    return Finding(
        "fail",
        "class",
        f"The class '{worst}' loses {counts.lost:,.0f} and gains {counts.gained:,.0f} of its {counts.images:,.0f} "
        f"images. Its accuracy drops by at least {drops[worst]:.1%}, over {pair.budget_text}.",
    )


def class_vanishes(pair: Comparison) -> Finding | None:
    """For a class with too few pictures to count on, or no labels: outputs do not move this far by chance."""
    original, export = pair.all_outputs
    answers, rows = original.argmax(axis=1), np.arange(len(original))
    sizes = np.bincount(answers)
    before, after = (np.bincount(answers, values[rows, answers]) / sizes.clip(1) for values in (original, export))
    worst = int(np.argmax((before - after) * (sizes >= _LEAST_CLASS_PICTURES)))
    if sizes[worst] < _LEAST_CLASS_PICTURES or before[worst] - after[worst] <= 0.5:
        return None
    return Finding(
        "fail",
        "class",
        f"On the {sizes[worst]:,} images that the original calls '{pair.original.labels[worst]}', that class's mean "
        f"probability falls from {before[worst]:.2f} to {after[worst]:.2f}.",
    )


def unsure_is_lost(pair: Comparison) -> Finding | None:
    """Test pictures are all of known classes, so they hardly show what a file makes of anything else."""
    if pair.strangers is None:
        return None
    original, export = pair.strangers
    before, after = (side.confidence - side.unsure_below for side in pair.strangers)
    lost = np.sum(original.unsure & ~export.unsure & (after - before > _CLEARLY_SURER))
    if lost < max(_LEAST_LOST_STRANGERS, original.unsure.sum() / 2):
        return None
    return Finding(
        "fail",
        "unsure",
        f"Of {len(original)} synthetic pictures that belong to no class, the original is unsure of "
        f"{original.unsure.sum()} and the file of {export.unsure.sum()}, so it would confidently label unknown "
        "things. Convert the whole model, with its last layers and its threshold.",
    )


def beyond_quantization(pair: Comparison) -> Finding | None:
    if pair.distance <= pair.explained_distance:
        return None
    return Finding(
        "fail",
        "distance",
        f"The outputs differ from the original's by more than quantization explains: "
        f"the distance in log-probability is {pair.distance:.3f}, and the limit {pair.explained_distance:.3f}.",
    )


def confidence_rescaled(pair: Comparison) -> Finding | None:
    original, export = pair.all_outputs
    if pair.multi_label or len(ratios := log_odds_ratios(original, export)) < _LEAST_RATIOS:
        return None
    low, middle, high = np.quantile(ratios, np.clip(0.5 + np.array([-1, 0, 1]) / np.sqrt(len(ratios)), 0, 1))
    if high >= 1 / _MOST_RESCALING and low <= _MOST_RESCALING:
        return None
    before, after = (predictions.probabilities.max(axis=1).mean() for predictions in (pair.original, pair.export))
    return Finding(
        "fail",
        "distance",
        f"The mean confidence {'fell' if middle < 1 else 'rose'} from {before:.2f} to {after:.2f}: the log-odds are "
        f"{middle:.2f} times the original's, so thresholds on them would no longer hold.",
    )


def beyond_bearing(pair: Comparison) -> Finding | None:
    """On a net that int8 ruins, quantization explains any distance. This limit is the same for every net."""
    changes = probability_changes(*pair.all_outputs)
    if _least_mean(changes) <= pair.bearable_change:
        return None
    return Finding(
        "fail",
        "distance",
        f"The outputs differ too much from the original's: an image's probabilities move by "
        f"{changes.mean():.3f} on average, and the limit for {pair.precision.title} is {pair.bearable_change:.3f}.",
    )


def _least_mean(values: NDArray[np.float64]) -> float:
    return float(values.mean() - 1.645 * values.std() / np.sqrt(len(values)))
