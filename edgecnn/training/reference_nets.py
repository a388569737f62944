"""The nets of the TensorFlow 1 MNIST tutorials, with their initializers. Each returns its layers up to the logits."""

from typing import Any

from keras import initializers, layers

from edgecnn.models.recipe import Recipe
from edgecnn.training.task import Task


def two_conv(task: Task, recipe: Recipe) -> list[Any]:
    return [
        *_conv_and_pool(32, "same"),
        *_conv_and_pool(64, "same"),
        *_dense_head(task, recipe, 1024),
    ]


def one_conv(task: Task, recipe: Recipe) -> list[Any]:
    return [*_conv_and_pool(32, "same", pool=4), *_dense_head(task, recipe, 1024)]


def lenet(task: Task, recipe: Recipe) -> list[Any]:
    return [
        *_conv_and_pool(32, "valid", bias=0.0),
        *_conv_and_pool(64, "valid", bias=0.0),
        *_dense_head(task, recipe, 256, 128),
    ]


def three_conv(task: Task, recipe: Recipe) -> list[Any]:
    def unbiased() -> dict[str, Any]:
        return {"kernel_initializer": initializers.RandomNormal(stddev=0.01), "use_bias": False}

    features = []
    for filters in (32, 64, 128):
        features += [
            layers.Conv2D(filters, 3, padding="same", activation="relu", **unbiased()),
            layers.MaxPool2D(padding="same"),
            # The published rates are 0.2 here and 0.5 in the head; one option moves both.
            layers.Dropout(recipe.dropout * 0.4),
        ]
    hidden = [layers.Flatten(), layers.Dense(625, "relu", **unbiased()), layers.Dropout(recipe.dropout)]
    return [*features, *hidden, layers.Dense(task.classes, **unbiased())]


def softmax(task: Task, recipe: Recipe) -> list[Any]:
    return [layers.Flatten(), layers.Dropout(recipe.dropout), layers.Dense(task.classes, kernel_initializer="zeros")]


def mlp(task: Task, recipe: Recipe) -> list[Any]:
    return [layers.Flatten(), layers.Dense(128, "relu"), layers.Dropout(recipe.dropout), layers.Dense(task.classes)]


def _conv_and_pool(filters: int, padding: str, pool: int = 2, bias: float = 0.1) -> list[Any]:
    return [
        layers.Conv2D(filters, 5, padding=padding, activation="relu", **_truncated_normal(bias)),
        layers.MaxPool2D(pool, padding=padding),
    ]


def _dense_head(task: Task, recipe: Recipe, *widths: int) -> list[Any]:
    head = [layers.Flatten()]
    for width in widths:
        head += [layers.Dense(width, "relu", **_truncated_normal()), layers.Dropout(recipe.dropout)]
    return [*head, layers.Dense(task.classes, **_truncated_normal())]


def _truncated_normal(bias: float = 0.1) -> dict[str, Any]:
    return {
        "kernel_initializer": initializers.TruncatedNormal(stddev=0.1),
        "bias_initializer": initializers.Constant(bias),
    }
