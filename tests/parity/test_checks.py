"""The verdict on outputs whose faults are known, through the real checks."""

import re
from dataclasses import replace

import numpy as np
import pytest
from gate_simulation import (
    BUDGET,
    CONFIDENCES,
    HEADS,
    Pool,
    least_that_loses,
    planted_faults,
    verdicts,
    verdicts_on_new_version,
)

import edgecnn
from edgecnn.parity.checks import judge
from edgecnn.parity.comparison import Comparison
from edgecnn_runtime.precision import FP16, INT8
from specimens import predictions_of


def softmax(logits):
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def calibrated(count, classes=5, spread=4.0):
    random = np.random.default_rng(0)
    logits = random.normal(0, spread, (count, classes))
    return logits, (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


def judged(original, export, truth, precision=INT8, **options):
    """The noise floor is that of a net which int8 ruins, so it explains any distance."""
    pair = predictions_of(original, truth), predictions_of(export, truth)
    return judge(Comparison(*pair, BUDGET, precision, noise_floor=7.1, **options))


@pytest.fixture(scope="module")
def pool(stripes, tmp_path_factory):
    """A real net's outputs, and those of its file with 8-bit weights."""
    folder = tmp_path_factory.mktemp("pool")
    (check,) = edgecnn.export(stripes.path, "tflite", quantize="int8", data=stripes.data, out=folder).exports
    original, export = edgecnn.evaluate(stripes.path, stripes.data).predictions, check.predictions
    return Pool(original.truth, *(np.log(side.probabilities.clip(1e-37), dtype=float) for side in (original, export)))


@pytest.mark.parametrize("confidence", CONFIDENCES)
@pytest.mark.parametrize("images", [100, 300, 2_000])
def test_a_faithful_file_passes_and_one_that_loses_the_budget_does_not(pool, images, confidence):
    assert verdicts(pool.sharpened(CONFIDENCES[confidence]), images, 60)["pass"] >= 54
    harmed = [fault.sharpened(CONFIDENCES[confidence]) for _, fault in planted_faults(pool) if fault.drop >= BUDGET]
    assert len(harmed) == 5
    assert sum(verdicts(fault, images, 40)["pass"] for fault in harmed) <= 0.05 * 200


@pytest.mark.parametrize("head", [head for head in HEADS if "8-bit" in head and "100" not in head])
def test_an_8_bit_softmax_hides_no_loss(pool, head):
    harmed = [fault for _, fault in planted_faults(HEADS[head](pool)) if fault.drop >= BUDGET]
    assert len(harmed) >= 5
    assert max(verdicts(fault, 300, 40)["pass"] for fault in harmed) <= 2
    assert verdicts(pool.with_eight_bit_outputs(), 300, 40)["pass"] >= 36


@pytest.mark.parametrize("labelled", [True, False])
def test_flat_probabilities_that_are_rounded_into_ties_do_not_pass(labelled):
    logits, truth = calibrated(100, classes=100)
    original = softmax(logits / 60)
    found = judged(original, np.rint(original * 256) / 256, truth if labelled else None)
    assert (found.verdict != "pass", found.disagreements > 30) == (True, True)


def test_no_estimate_passes_a_file_that_changes_more_answers_than_it_predicts():
    """Only the near ties have errors, and each is overturned."""
    logits, truth = calibrated(600)
    export, (second, first) = logits.copy(), np.argsort(logits)[:, -2:].T
    near = np.argsort(logits.max(axis=1) - logits[np.arange(600), second])[:14]
    export[near, first[near]], export[near, second[near]] = logits[near, second[near]], logits[near, first[near]]
    truth[near] = np.argmin(logits[near], axis=1)
    found = judged(softmax(logits), softmax(export), truth)
    assert (
        found.verdict,
        "14 of 600 answers changed, where the size of the file's errors" in found.reason,
    ) == (
        "unproven",
        True,
    )


def test_a_bound_under_the_counted_drop_is_explained_or_not_shown():
    logits, truth = calibrated(100)
    logits[0], truth[0] = [5.01, 5, 0, 0, 0], 0
    export = logits + np.random.default_rng(1).normal(0, 0.02, logits.shape)
    export[0, :2] = 5, 5.01
    found = judged(softmax(logits), softmax(export), truth)
    assert (found.verdict, "counted drop of 1.00% is higher, but within chance" in found.reason) == ("pass", True)
    failed = judged(softmax(logits), softmax(0.7 * export), truth)
    assert failed.verdict == "fail"
    assert failed.expected_drop_upper_bound is None or failed.expected_drop_upper_bound >= 0.01


def test_a_count_within_the_budget_on_too_few_images_is_not_called_over_it():
    logits, _ = calibrated(700)
    export = logits + np.random.default_rng(1).normal(0, 0.4, logits.shape)
    found = judged(softmax(logits), softmax(export), export.argmax(axis=1))
    assert (found.verdict, found.drop_upper_bound < BUDGET) == ("unproven", True)
    assert found.reason.startswith("The drop is within the budget of 0.5%, but 700 images are too few")


def test_500_images_tell_an_equally_good_model_from_one_that_is_5_points_worse():
    logits, truth = calibrated(20_000, spread=8)
    old, new = logits + np.random.default_rng(1).normal(0, 0.7, (2, *logits.shape))
    pool = Pool(truth, old, new)
    worse = least_that_loses(0.05, lambda size: replace(pool, export=new + size * (new - logits)))
    assert verdicts_on_new_version(pool, 500, 200, budget=0.05)["pass"] >= 180
    assert verdicts_on_new_version(worse, 500, 200, budget=0.05)["pass"] <= 10

    pair = (predictions_of(softmax(side[:500]), truth[:500]) for side in (old, new))
    unproven = Comparison(*pair, BUDGET, retrained=True)
    proved, for_equals = (float(x) / 100 for x in re.findall(r"--max-drop ([\d.]+)%", judge(unproven).reason))
    assert [judge(replace(unproven, budget=proved - less)).verdict for less in (0, 2e-4)] == ["pass", "unproven"]
    assert 150 <= verdicts_on_new_version(pool, 500, 200, for_equals)["pass"] < 200


def test_a_pass_says_what_it_rests_on():
    logits, truth = calibrated(3_000)
    noisy = softmax(logits + np.random.default_rng(1).normal(0, 0.05, logits.shape))
    few, many = (judged(softmax(logits)[:count], noisy[:count], truth[:count]) for count in (100, 3_000))
    assert (few.verdict, few.evidence, "1 image in 33" in few.assumptions) == ("pass", "estimate", True)
    assert (many.verdict, many.evidence) == ("pass", "count")
    assert judged(softmax(logits)[:100], noisy[:100], None).verdict == "pass"


def test_one_wild_answer_among_the_other_pictures_stops_an_estimate():
    logits, truth = calibrated(700)
    original, struck = softmax(logits), softmax(logits)
    struck[-1] = struck[-1, np.argsort(struck[-1])[::-1]][np.argsort(np.argsort(struck[-1]))]
    others = predictions_of(original[100:]), predictions_of(struck[100:])
    found = judged(original[:100], struck[:100], truth[:100], others=others)
    assert (found.verdict, "1 of 700 answers" in found.reason) == ("unproven", True)


@pytest.mark.parametrize(("size", "labelled"), [(20, True), (20, False), (3, True)])
def test_a_rare_class_that_is_lost_fails_and_is_named(size, labelled):
    truth = np.where(np.arange(10_000) < size, 2, np.arange(10_000) % 2)
    original, export = (softmax(9 * np.eye(3)[answers]) for answers in (truth, truth % 2))
    found = judged(original, export, truth if labelled else None)
    assert (found.verdict, found.evidence, "'2'" in found.reason) == ("fail", "class", True)


def test_many_classes_do_not_fail_an_honest_file_by_chance():
    logits, truth = calibrated(20_000, classes=200, spread=6)
    noises = (np.random.default_rng(seed + 1).normal(0, 0.15, logits.shape) for seed in range(5))
    found = [judged(softmax(logits), softmax(logits + noise), truth) for noise in noises]
    assert [(judgement.verdict, bool(judgement.suffered)) for judgement in found] == [("pass", True)] * 5


@pytest.mark.parametrize("beta", [0.25, 0.6, 2])
@pytest.mark.parametrize("spread", [1, 4, 30])
def test_a_flattened_or_sharpened_softmax_fails_on_any_net(spread, beta):
    logits, truth = calibrated(150, spread=spread)
    found = judged(softmax(logits), softmax(beta * logits), truth)
    assert (found.verdict, found.disagreements, "mean confidence" in found.reason) == ("fail", 0, True)


def test_a_loose_match_does_not_excuse_an_underconfident_models_lost_answers():
    logits, truth = calibrated(40)
    export = logits.copy()
    export[logits.argmax(axis=1).tolist().index(truth[0]), truth[0]] -= 9
    truth = logits.argmax(axis=1)
    assert judged(softmax(logits / 1_000), softmax(export / 1_000), truth, FP16).verdict == "unproven"


def test_every_output_of_a_multi_label_model_is_compared():
    """The first output always wins, so no best label changes."""
    tags = np.random.default_rng(0).uniform(0, 0.9, (2_000, 3))
    tags[:, 0] = 0.99
    truth = np.zeros(2_000, int)
    assert judged(tags, tags + 1e-3, truth, multi_label=True).verdict == "pass"
    found = judged(tags, tags + np.array([0, 0, 0.04]), truth, multi_label=True)
    assert (found.verdict, "output '2'" in found.reason) == ("unproven", True)
    assert judged(tags, tags * np.array([1, 1, 0]), truth, multi_label=True).verdict == "fail"
