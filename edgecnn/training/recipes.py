"""The recipes that --recipe names."""

from dataclasses import replace

from edgecnn.errors import UsageError
from edgecnn.models.recipe import Recipe


def _ours(name: str, learning_rate: float, batch_size: int, epochs: float, least_steps: int, warp: float) -> Recipe:
    return Recipe(
        name,
        name,
        "muon",
        learning_rate,
        batch_size,
        epochs,
        schedule="triangle",
        least_steps=least_steps,
        label_smoothing=0.05,
        augmentation=warp,
        calm_ending=0.2,
        strangers=1 / 16,
    )


_MOBILE = Recipe(
    "mobile",
    "mobilenet-v3-short",
    "relative-adam",
    learning_rate=2e-3,
    batch_size=32,
    epochs=8,
    schedule="cosine",
    least_steps=100,
    dropout=0.1,
    label_smoothing=0.2,
    augmentation=1.0,
    mirror=None,
    image_size=192,
    training_scale=None,
    tuned_blocks=4,
    distillation=2.5,
)
_MOBILE_BEST = replace(
    _MOBILE,
    name="mobile-best",
    architecture="mobilenet-v3-large",
    learning_rate=1e-3,
    epochs=16,
    least_steps=200,
    augmentation=1.4,
    image_size=256,
    tuned_blocks=6,
)
_MICRO = replace(
    _MOBILE,
    name="micro",
    architecture="mobilenet-v3-micro",
    learning_rate=1e-3,
    batch_size=16,
    epochs=44,
    least_steps=1_200,
    dropout=0.0,
    label_smoothing=0.1,
    augmentation=1.3,
    calm_ending=0.25,
    distillation=4.0,
    flaws=0.4,
    image_size=128,
    tuned_blocks=99,
)

RECIPES = {
    recipe.name: recipe
    for recipe in (
        _ours("edge", 0.04, 128, epochs=15, least_steps=1_500, warp=1.25),
        _ours("quick", 0.1, 128, epochs=1, least_steps=300, warp=0.0),
        _ours("tiny", 0.04, 128, epochs=25, least_steps=1_500, warp=0.5),
        _ours("best", 0.03, 128, epochs=110, least_steps=3_000, warp=1.4),
        _MOBILE,
        _MOBILE_BEST,
        _MICRO,
        Recipe("two-conv", "two-conv", "adam", 1e-4, batch_size=50, steps=20_000, dropout=0.5),
        Recipe("three-conv", "three-conv", "rmsprop", 1e-3, batch_size=128, epochs=100, dropout=0.5),
        Recipe("one-conv", "one-conv", "sgd", 0.01, batch_size=500, steps=100),
        Recipe(
            "lenet", "lenet", "adam", 1.5e-3, 400, steps=2_000, schedule="staircase", dropout=0.5, average_weights=True
        ),
        # The tutorials give no settings for their two baselines, so these are ours.
        Recipe("softmax", "softmax", "sgd", 0.5, batch_size=100, steps=1_000),
        Recipe("mlp", "mlp", "adam", 1e-3, batch_size=100, epochs=5),
    )
}


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**31:
        raise UsageError(f"--seed must be between 0 and {2**31 - 1}, not {seed}.")


def find_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise UsageError(f"There is no recipe '{name}'. The recipes are: {', '.join(RECIPES)}.")
    return RECIPES[name]
