"""Our architectures, and the table of all. A net takes pixels of 0..255 and returns logits."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from edgecnn.errors import DataError
from edgecnn.models.backbones import BACKBONES
from edgecnn.models.recipe import Recipe
from edgecnn.training import reference_nets
from edgecnn.training.pretrained.layers import pretrained_net
from edgecnn.training.task import Task
from edgecnn_runtime.card import Shape

# The designs are for pictures of about MNIST's and CIFAR-10's size. Larger ones are halved by a stem first.
_LARGEST_SIDE = 36
_SMALLEST_UNPADDED_SIDE = 24


@dataclass(frozen=True)
class Conv:
    filters: int
    kernel: int = 3
    stride: int = 1
    padded: bool = False
    pool: bool = False


@dataclass(frozen=True)
class Design:
    """A plain stack of convolutions: the shape that every int8 runtime, down to microcontrollers, is quickest at."""

    grey: tuple[Conv, ...]
    colour: tuple[Conv, ...]

    def __call__(self, task: Task, recipe: Recipe) -> list[Any]:
        height, width, channels = task.shape
        body = self.grey if channels == 1 else self.colour
        halvings = max(0, math.ceil(math.log2(max(height, width) / _LARGEST_SIDE)))
        stem = [Conv(min(16, body[0].filters), stride=2, padded=True)] * halvings
        cramped = min(height, width) / 2**halvings < _SMALLEST_UNPADDED_SIDE
        widening = recipe.width * (1 if task.classes <= 16 else 1.5 if task.classes <= 64 else 2)
        stack = []
        for conv in (*stem, *body):
            # Multiples of 4, which is what a CPU's int8 dot product takes.
            filters = 4 * math.ceil(conv.filters * widening / 4)
            padding = "same" if conv.padded or cramped else "valid"
            stack.append(layers.Conv2D(filters, conv.kernel, conv.stride, padding, use_bias=False))
            # Pooling first leaves BatchNorm a quarter of the work. Without a scale it cannot turn a channel's sign,
            # so it still folds into the convolution on export.
            stack += [layers.MaxPool2D(padding="same")] * conv.pool
            stack += [layers.BatchNormalization(momentum=0.9, scale=not conv.pool), layers.ReLU()]
        head = layers.Dense(task.classes, kernel_initializer="zeros")
        return [*stack, layers.Flatten(), layers.Dropout(recipe.dropout), head]


def _pooled(*filters: int) -> tuple[Conv, ...]:
    return tuple(Conv(count, padded=True, pool=True) for count in filters)


def _strided(first: int, second: int, third: int, fourth: int) -> tuple[Conv, ...]:
    return Conv(first, 5, 2, padded=True), Conv(second), Conv(third, stride=2), Conv(fourth)


Architecture = Callable[[Task, Recipe], Any]
"""Returns a list of layers for pixels of 0..1, or any Keras model for pixels of 0..255. Its last layer gives logits."""

ARCHITECTURES: dict[str, Architecture] = {
    "edge": Design(grey=_strided(16, 32, 32, 64), colour=_pooled(32, 48, 96)),
    "quick": Design(grey=(Conv(32, 6, 2, pool=True), Conv(32), Conv(64)), colour=_pooled(16, 32, 64)),
    "tiny": Design(grey=_strided(12, 16, 16, 20), colour=_pooled(16, 16, 24)),
    "best": Design(
        grey=(Conv(32, 5), Conv(64, 4, 2), Conv(64), Conv(96, stride=2), Conv(128, padded=True), Conv(192)),
        colour=(*_pooled(32), Conv(64, padded=True), *_pooled(96), Conv(128, padded=True), *_pooled(128)),
    ),
    **{name: partial(pretrained_net, backbone) for name, backbone in BACKBONES.items()},
    "two-conv": reference_nets.two_conv,
    "three-conv": reference_nets.three_conv,
    "one-conv": reference_nets.one_conv,
    "lenet": reference_nets.lenet,
    "softmax": reference_nets.softmax,
    "mlp": reference_nets.mlp,
}


def build_net(recipe: Recipe, task: Task) -> Any:
    _prepare_gpus()
    body = ARCHITECTURES[recipe.architecture](task, recipe)
    if isinstance(body, keras.Model):
        return body
    body = [layer for layer in body if not (isinstance(layer, layers.Dropout) and layer.rate == 0)]
    try:
        return keras.Sequential([keras.Input(task.shape), layers.Rescaling(1 / 255), *body], name=recipe.name)
    except ValueError as error:
        height, width, _ = task.shape
        raise DataError(
            f"Images of {height}x{width} are too small for '{recipe.name}'. Enlarge them with --image-size 28."
        ) from error


def with_softmax(net: Any, shape: Shape) -> Any:
    """A model of the same layers that returns probabilities."""
    if isinstance(net, keras.Sequential):
        return keras.Sequential([keras.Input(shape), *net.layers, layers.Softmax()], name=net.name)
    return keras.Model(net.input, layers.Softmax()(net.output), name=net.name)


def _prepare_gpus() -> None:
    for gpu in tf.config.list_physical_devices("GPU"):
        tf.config.experimental.enable_op_determinism()
        # A program that has already used the GPU has made this choice itself.
        with contextlib.suppress(RuntimeError):
            tf.config.experimental.set_memory_growth(gpu, True)
