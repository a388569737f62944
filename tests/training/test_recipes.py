import keras
import numpy as np
import pytest
import tensorflow as tf

from edgecnn.data import open_data
from edgecnn.data.examples import Examples
from edgecnn.errors import DataError, UsageError
from edgecnn.listener import Evaluation
from edgecnn.training.architectures import build_net
from edgecnn.training.augmentation import augment
from edgecnn.training.budgets import Search
from edgecnn.training.digit_styles import restyle_digits
from edgecnn.training.loop import choose_checkpoint
from edgecnn.training.optimizers import SCHEDULES
from edgecnn.training.recipes import RECIPES
from edgecnn.training.task import Task
from edgecnn.training.temperature import fit_temperature
from edgecnn.training.trainer import Trainer
from edgecnn_runtime.card import ModelCard

DIGITS = Task((28, 28, 1), 10, strokes=True)


@pytest.fixture(scope="module")
def digits():
    sample = open_data("mnist-sample").train.balanced_sample(100)
    return Examples(tuple("0123456789"), sample, sample.pixels(DIGITS.shape))


@pytest.mark.parametrize(
    ("recipe", "parameters"),
    [
        ("two-conv", 3_274_634),
        ("three-conv", 1_378_698),
        ("one-conv", 1_617_738),
        ("lenet", 348_682),
        ("softmax", 784 * 10 + 10),
        ("mlp", 785 * 128 + 129 * 10),
    ],
)
def test_parameter_counts_are_the_published_or_the_calculated_ones(recipe, parameters):
    assert build_net(RECIPES[recipe], DIGITS).count_params() == parameters


@pytest.mark.parametrize(("recipe", "kilobytes"), [("edge", 46.5), ("tiny", 13.8)])
def test_our_digit_nets_convert_to_the_sizes_that_the_manual_gives(recipe, kilobytes):
    cost = Search(DIGITS, ModelCard(tuple("0123456789"), DIGITS.shape)).cost(RECIPES[recipe])
    assert cost.size == pytest.approx(1_000 * kilobytes, rel=0.03)


@pytest.mark.parametrize("recipe", [name for name, recipe in RECIPES.items() if not recipe.is_pretrained])
def test_every_recipe_lowers_its_loss(recipe, digits):
    trainer, batch = Trainer(RECIPES[recipe].with_options(dropout=0.0), DIGITS, seed=0), digits.take(np.arange(16))
    losses = [trainer.step(batch.images, batch.targets, RECIPES[recipe].learning_rate / 10) for _ in range(5)]
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("shape", [(8, 8, 1), (20, 60, 1), (32, 32, 3), (224, 224, 3)])
@pytest.mark.parametrize("recipe", ["edge", "quick", "tiny", "best"])
def test_our_nets_fit_any_size_and_stay_small(recipe, shape):
    net = build_net(RECIPES[recipe], Task(shape, 3, strokes=False))
    assert net.output_shape == (None, 3)
    assert net.count_params() < 2 * build_net(RECIPES[recipe], DIGITS).count_params()


def test_pictures_too_small_for_a_reference_net_name_the_way_out():
    with pytest.raises(DataError, match="--image-size"):
        build_net(RECIPES["lenet"], Task((8, 8, 1), 10, strokes=True))


def test_lenet_averages_its_weights_as_tensorflows_moving_average_does(digits):
    averaged, plain = (
        Trainer(RECIPES["lenet"].with_options(dropout=0.0, average_weights=flag), DIGITS, 0) for flag in (True, False)
    )
    weights, updates = tf.Variable(plain.net.get_weights()[0]), tf.Variable(0)
    tensorflows = tf.train.ExponentialMovingAverage(0.999, num_updates=updates)
    tensorflows.apply([weights])
    for step in range(3):
        for trainer in (averaged, plain):
            trainer.step(digits.images[:8], digits.targets[:8], 1e-2)
        weights.assign(plain.net.get_weights()[0])
        updates.assign(step)
        tensorflows.apply([weights])
    # TensorFlow lists the variable globally, and every later conversion would warn of it.
    tf.compat.v1.get_default_graph().clear_collection("moving_average_variables")
    np.testing.assert_allclose(averaged.net.get_weights()[0], tensorflows.average(weights), atol=1e-5)


def test_lenets_learning_rate_falls_as_keras_exponential_decay_does():
    decay = keras.optimizers.schedules.ExponentialDecay(1.0, decay_steps=1_000, decay_rate=0.95, staircase=True)
    for step in (0, 999, 1_000, 1_999, 2_000):
        assert SCHEDULES[RECIPES["lenet"].schedule](step, 3_000) == pytest.approx(float(decay(step)))


@pytest.mark.parametrize("options", [{"epochs": 1, "steps": 1}, {"steps": 0}, {"dropout": 1}, {"l2": float("nan")}])
def test_impossible_options_are_refused(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        RECIPES["edge"].with_options(**options)


@pytest.mark.parametrize(("mirror", "least", "most"), [(None, 0, 0), (True, 70, 130)])
def test_images_are_mirrored_only_on_request(mirror, least, most):
    images = np.zeros((200, 28, 28, 1), np.float32)
    images[:, :, 4:9] = 255
    warped = augment(images, np.array([0, 0]), 1.0, RECIPES["edge"].with_options(mirror=mirror), DIGITS).numpy()
    assert least <= np.sum(warped[:, :, 14:].sum(axis=(1, 2, 3)) > warped[:, :, :14].sum(axis=(1, 2, 3))) <= most


def test_only_ones_sevens_and_nines_gain_a_stroke(digits):
    restyled = restyle_digits(digits.images, digits.truth, 100.0, np.random.default_rng(0))
    gained = restyled.sum(axis=(1, 2, 3)) > digits.images.sum(axis=(1, 2, 3))
    others = ~np.isin(digits.truth, (1, 7, 9))
    assert gained[~others].all()
    assert np.array_equal(restyled[others], digits.images[others])


def test_a_slanted_one_gets_no_level_flag_that_would_make_it_a_seven():
    ones, rows = np.zeros((200, 28, 28, 1), np.uint8), np.arange(4, 24)
    for thickness in (0, 1):
        ones[:, rows, np.rint(20 - 0.7 * (rows - 4)).astype(int) + thickness] = 255
    ink = restyle_digits(ones, np.ones(200, np.int64), 100.0, np.random.default_rng(0))[..., 0] > 127
    assert ink.sum(axis=2).max() <= 7


def test_temperature_undoes_a_known_sharpening():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (20_000, 5))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    assert fit_temperature(3 * logits, labels) == pytest.approx(3, rel=0.03)


@pytest.mark.parametrize(("lead", "least", "most"), [(0.0, 0.01, 0.04), (0.03, 0.99, 1.0)])
def test_an_earlier_checkpoint_is_seldom_kept_by_luck_and_always_when_better(lead, least, most):
    """Chance alone gives a lead of two standard errors 2.3% of the time."""
    scores = np.random.default_rng(0).binomial(5_000, [0.9 + lead, 0.9], (2_000, 2)) / 5_000
    kept = [choose_checkpoint(Evaluation(1, 0, 0, early), Evaluation(2, 0, 0, last), 5_000) for early, last in scores]
    assert least <= np.mean([checkpoint.step == 1 for checkpoint in kept]) <= most
