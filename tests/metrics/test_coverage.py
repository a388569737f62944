import numpy as np
import pytest

from edgecnn.metrics.coverage import choose_threshold, costs_too_many, coverage_at
from specimens import predictions_of


def with_confidence(confidence, truth=None):
    confidence = np.asarray(confidence)
    return predictions_of(np.stack([confidence, 1 - confidence], axis=1), truth)


def test_coverage_counts_what_is_kept_and_how_accurately():
    predictions = with_confidence([0.6, 0.7, 0.8, 0.95], np.array([1, 0, 1, 0]))
    points = [coverage_at(predictions, threshold) for threshold in (0, 0.65, 0.9, 0.99)]
    assert [(point.kept, point.accuracy) for point in points] == [(1, 0.5), (0.75, 2 / 3), (0.25, 1), (0, None)]


@pytest.mark.parametrize("count", [20, 100, 300, 5_000])
def test_a_threshold_seldom_costs_over_two_percent_of_new_pictures(count):
    """Confidence is uniform between 0.5 and 1, so the cost of a threshold is known."""
    random = np.random.default_rng(count)
    costs = [2 * choose_threshold(with_confidence(random.uniform(0.5, 1, count))) - 1 for _ in range(200)]
    assert np.mean(np.array(costs) > 0.02) < 0.25
    assert count < 300 or np.median(costs) > 0.008


def test_a_threshold_from_learned_pictures_is_found_out():
    threshold = choose_threshold(with_confidence(np.full(300, 0.9999)))
    assert threshold == 0.9
    assert costs_too_many(threshold, with_confidence(np.linspace(0.5, 1, 300)))
    assert not costs_too_many(threshold, with_confidence([0.6] * 6 + [0.99] * 294))
