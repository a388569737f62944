"""Our architectures, and the table of all. A net takes pixels of 0..255 and returns logits."""

from collections.abc import Callable
from typing import Any

import keras
from keras import layers

from edgecnn.errors import DataError
from edgecnn.training import reference_nets
from edgecnn.training.recipes import Recipe
from edgecnn.training.task import Task


def edge(task: Task, dropout: float) -> list[Any]:
    return [*_conv(16, 5, 2, "same"), *_conv(32), *_conv(32, stride=2), *_conv(64), *_head(task, dropout)]


def _conv(filters: int, kernel: int = 3, stride: int = 1, padding: str = "valid") -> list[Any]:
    return [
        layers.Conv2D(filters, kernel, stride, padding, use_bias=False),
        layers.BatchNormalization(momentum=0.9),
        layers.ReLU(),
    ]


def _head(task: Task, dropout: float) -> list[Any]:
    return [layers.Flatten(), layers.Dropout(dropout), layers.Dense(task.classes, kernel_initializer="zeros")]


NETS: dict[str, Callable[[Task, float], list[Any]]] = {
    "edge": edge,
    "two-conv": reference_nets.two_conv,
    "three-conv": reference_nets.three_conv,
    "one-conv": reference_nets.one_conv,
    "lenet": reference_nets.lenet,
    "softmax": reference_nets.softmax,
    "mlp": reference_nets.mlp,
}


def build_net(recipe: Recipe, task: Task) -> Any:
    body = NETS[recipe.name](task, recipe.dropout)
    body = [layer for layer in body if not (isinstance(layer, layers.Dropout) and layer.rate == 0)]
    try:
        return keras.Sequential([keras.Input(task.shape), layers.Rescaling(1 / 255), *body], name=recipe.name)
    except ValueError as error:
        height, width, _ = task.shape
        raise DataError(
            f"Images of {height}x{width} are too small for the recipe '{recipe.name}'. Enlarge them with --image-size 28."
        ) from error
