from functools import cache

import numpy as np
import pytest

from edgecnn.errors import UsageError
from edgecnn.metrics.paired import PairedCounts, parse_budget
from edgecnn.parity.checks import judge
from edgecnn.parity.comparison import Comparison
from specimens import predictions_of

BUDGET, TRIALS = 0.005, 5_000


def judged(images, lost, gained, labelled=True):
    """The real verdict by counting alone, on outputs that are wrong just so often."""
    number = np.arange(images)
    original, export = (
        predictions_of(np.eye(2)[wrong.astype(int)], np.zeros(images, int) if labelled else None)
        for wrong in (number >= images - gained, number < lost)
    )
    return judge(Comparison(original, export, BUDGET, retrained=True))


@cache
def verdict(images, lost, gained):
    return judged(images, lost, gained).verdict


def share_of(outcome, images, loss_rate, gain_rate):
    draws = np.random.default_rng(0).multinomial(images, [loss_rate, gain_rate, 0], TRIALS).tolist()
    return np.mean([verdict(images, lost, gained) == outcome for lost, gained, _ in draws])


@pytest.mark.parametrize("churn", [0, 0.001, 0.01, 0.03])
@pytest.mark.parametrize("images", [200, 2_000, 10_000])
def test_the_gate_errs_about_one_time_in_twenty_at_most(images, churn):
    """`churn` is the rate of answers gained, and of as many again lost."""
    assert share_of("pass", images, churn + BUDGET, churn) <= 0.05
    assert share_of("fail", images, churn, churn) < 0.05


def test_the_gate_has_power():
    assert share_of("pass", 10_000, 0.001, 0.001) > 0.99
    assert share_of("fail", 10_000, 0.011, 0.001) > 0.99


def test_with_no_gains_the_bound_is_wilsons():
    images, lost, z = 1_000, 7, 1.8807936
    wilson = (lost + z * z / 2 + z * np.sqrt(lost * (images - lost) / images + z * z / 4)) / (images + z * z)
    assert PairedCounts(images, lost, 0).upper_bound == pytest.approx(wilson)


def test_too_few_images_are_unproven_and_told_how_many_would_do():
    few = judged(200, 0, 0)
    assert (few.verdict, "About 710 images" in few.reason) == ("unproven", True)
    assert verdict(710, 0, 0) == "pass"


def test_without_labels_changed_answers_can_prove_a_pass_but_no_fail():
    assert [judged(5_000, lost, 0, labelled=False).verdict for lost in (2, 500)] == ["pass", "unproven"]


@pytest.mark.parametrize("text", ["0.5", "0.005", "-1%", "100%", "nan%", "half%", "1%%", ""])
def test_a_budget_needs_its_unit_and_a_sane_value(text):
    with pytest.raises(UsageError, match="--max-drop"):
        parse_budget(text)
