"""Builds a Keras net from a backbone's weights, with BatchNorm folded into the convolutions.

A few hundred photos are too few to estimate BatchNorm's statistics anew, and without it a step is far quicker.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np
from keras import layers

from edgecnn.data.split import Pixels
from edgecnn.errors import TrainingError
from edgecnn.models.backbones import Backbone
from edgecnn.models.recipe import Recipe
from edgecnn.training.inference import Outputs, vectors_inside
from edgecnn.training.pretrained.trimming import trim_block
from edgecnn.training.pretrained.weights import Weights, batch_norm, read_weights, weights_advice
from edgecnn.training.task import Task
from edgecnn_converters.batches import batches
from edgecnn_converters.conventions import conventions_for
from edgecnn_converters.io_spec import synthetic_pictures

# timm's kinds of block, as the convolutions that each may have, in order: its name, its BatchNorm's, and whether an
# activation follows. A kind is known by its last convolution.
_SQUEEZE = ("se", "", False)
_BLOCKS = (
    (("conv_pw", "bn1", True), ("conv_dw", "bn2", True), _SQUEEZE, ("conv_pwl", "bn3", False)),
    (("conv_dw", "bn1", True), _SQUEEZE, ("conv_pw", "bn2", False)),
    (("conv", "bn1", True),),
)


def pretrained_net(backbone: Backbone, task: Task, recipe: Recipe) -> Any:
    """It takes pictures of any size, so that it can train on smaller ones than it will see."""
    weights, channels = read_weights(backbone, recipe.weights), task.shape[2]
    if backbone.widths:
        sample = synthetic_pictures(task.shape, 4) if task.sample is None else task.sample
        whole = _body(replace(backbone, last_block=None), weights, recipe.weights, channels)
        weights = _trimmed(weights, backbone, whole, sample)
    if backbone.relu_stem:
        weights, backbone = (
            _for_relu(weights, "bn1"),
            replace(backbone, activations=("relu", *backbone.activations[1:])),
        )
    body = _body(backbone, weights, recipe.weights, channels, recipe.tuned_blocks)
    features = layers.Dropout(recipe.dropout)(layers.GlobalAveragePooling2D(name="features")(body.outputs[-1]))
    return keras.Model(body.input, layers.Dense(task.classes, kernel_initializer="zeros")(features), name=recipe.name)


def stage_averages(backbone: Backbone, path: str | None, channels: int) -> Callable[[Pixels], list[Outputs]]:
    """A function from pictures to each stage's output, averaged over the picture."""
    body = _body(backbone, read_weights(backbone, path), path, channels)
    return vectors_inside(body, [layers.GlobalAveragePooling2D()(stage) for stage in body.outputs])


def _body(backbone: Backbone, weights: Weights, path: str | None, channels: int, tuned_blocks: int = 0) -> Any:
    """A model that returns the output of each stage."""
    (convention,) = conventions_for("torch", "rgb")
    mean, deviation = (
        np.reshape(part, (channels, -1)).mean(axis=1) for part in (convention.mean, convention.deviation)
    )
    image, builder, stages = keras.Input((None, None, channels)), _Builder(weights, trainable=False), {}
    # Padded first, so that the scaling can be folded into the stem.
    features = layers.Rescaling((1 / deviation).tolist(), (-mean / deviation).tolist())(layers.ZeroPadding2D(1)(image))
    try:
        if channels == 1:
            builder.weights = weights | {"conv_stem.weight": weights["conv_stem.weight"].sum(axis=1, keepdims=True)}
        blocks = [block for block in builder.blocks() if block not in backbone.left_out]
        if not blocks[-1].startswith(f"{len(backbone.strides) - 1}."):
            raise ValueError("it has other stages")
        if backbone.last_block:
            blocks = blocks[: blocks.index(backbone.last_block) + 1]
        builder.trainable = tuned_blocks > len(blocks)
        features = builder.convolution(features, "conv_stem", "bn1", 2, backbone.activations[0], is_padded=True)
        for number, block in enumerate(blocks):
            builder.trainable = number >= len(blocks) - tuned_blocks
            name, stage = f"blocks.{block}", int(block[0])
            stride, activation = backbone.strides[stage] if block.endswith(".0") else 1, backbone.activations[stage + 1]
            features = stages[stage] = (
                builder.convolution(features, f"{name}.conv_pw", f"{name}.bn1", 1, activation)
                if block == backbone.last_block
                else builder.block(features, name, stride, activation)
            )
    except (KeyError, IndexError, ValueError, StopIteration) as error:
        raise TrainingError(f"{path} holds another net's weights. {weights_advice(backbone)}") from error
    return keras.Model(image, list(stages.values()))


def _for_relu(weights: Weights, norm: str) -> Weights:
    """Shifts and scales each channel of a BatchNorm so that a ReLU gives what a hard-swish did, by least squares."""
    scale, bias = weights[f"{norm}.weight"], weights[f"{norm}.bias"]
    # Edge filters answer seldom and then strongly.
    values = bias + scale * np.random.default_rng(0).laplace(0, 0.5, (500, 1))
    wanted, shifts = values * np.clip(values / 6 + 0.5, 0, 1), np.linspace(-1.5, 1.5, 61)
    tried = np.maximum(values + shifts[:, None, None], 0)
    gains = (np.sum(tried * wanted, axis=1) / (np.square(tried).sum(axis=1) + 1e-9)).clip(0.02)
    best = np.square(tried * gains[:, None] - wanted).sum(axis=1).argmin(axis=0)
    gain = gains[best, np.arange(len(best))]
    return weights | {f"{norm}.weight": gain * scale, f"{norm}.bias": gain * (bias + shifts[best])}


def _trimmed(weights: Weights, backbone: Backbone, body: Any, sample: Pixels) -> Weights:
    widths = {f"blocks.{b}": width for b, width in backbone.widths if f"blocks.{b}.conv_pwl.weight" in weights}
    inside = {
        block: [body.get_layer(f"{name}_conv_pwl").input, body.get_layer(f"{name}_conv_dw").output]
        for block in widths
        if (name := block.replace(".", "_"))
    }
    probe = keras.Model(body.input, [body.outputs, inside])
    parts = [keras.tree.map_structure(_some_places, probe(batch.astype(np.float32))[1]) for batch in batches(sample)]
    for block, width in widths.items():
        inner, ungated = (np.concatenate(values) for values in zip(*(part[block] for part in parts), strict=True))
        weights = trim_block(weights, block, width, inner, ungated)
    return weights


def _some_places(maps: Any) -> Outputs:
    """A row for each, and no more than a late layer has."""
    step = max(1, maps.shape[1] // 12)
    return np.asarray(maps)[:, ::step, ::step].reshape(-1, maps.shape[-1])


@dataclass
class _Builder:
    weights: Weights
    trainable: bool

    def blocks(self) -> list[str]:
        """As stage.block, in order."""
        return sorted({match[1] for name in self.weights if (match := re.match(r"blocks\.(\d\.\d)\.", name))})

    def block(self, source: Any, name: str, stride: int, activation: str) -> Any:
        kind = next(kind for kind in _BLOCKS if f"{name}.{kind[-1][0]}.weight" in self.weights)
        steps = [step for step in kind if any(key.startswith(f"{name}.{step[0]}.") for key in self.weights)]
        # The last convolution that is wider than a pixel takes the stride.
        wide = [conv for conv, norm, _ in steps if norm and self.weights[f"{name}.{conv}.weight"].shape[2] > 1]
        features = source
        for conv, norm, activates in steps:
            if not norm:
                features = self._squeeze_and_excite(features, f"{name}.{conv}")
                continue
            step = stride if [conv] == wide[-1:] else 1
            features = self.convolution(features, f"{name}.{conv}", f"{name}.{norm}", step, activation * activates)
        is_residual = len(kind) > 1 and stride == 1 and features.shape[-1] == source.shape[-1]
        if is_residual and name == "blocks.0.0":
            # A sum ties its terms' channels to the same scales in int8, and the stem's need others. This frees them.
            options = {"use_bias": False, "depthwise_initializer": "ones", "trainable": False}
            source = layers.DepthwiseConv2D(1, name="blocks_0_0_skip", **options)(source)
        return layers.Add()([source, features]) if is_residual else features

    def convolution(
        self, source: Any, name: str, norm: str | None, stride: int, activation: str, is_padded: bool = False
    ) -> Any:
        kernel = self.weights[f"{name}.weight"].astype(np.float32)
        if norm:
            scale, bias = batch_norm(self.weights, norm)
            kernel = kernel * scale[:, None, None, None]
        else:
            bias = self.weights[f"{name}.bias"]
        filters, inputs, size, _ = kernel.shape
        if stride > 1 and not is_padded:
            # PyTorch pads both sides alike, which TensorFlow's "same" does not under a stride.
            source = layers.ZeroPadding2D(size // 2)(source)
        options = {
            "strides": stride,
            "padding": "valid" if stride > 1 else "same",
            "activation": activation or None,
            "trainable": self.trainable,
            "name": name.replace(".", "_"),
        }
        if inputs == 1 < source.shape[-1]:
            layer, kernel = (
                layers.DepthwiseConv2D(size, depthwise_initializer="zeros", **options),
                kernel.transpose(2, 3, 0, 1),
            )
        else:
            layer, kernel = (
                layers.Conv2D(filters, size, kernel_initializer="zeros", **options),
                kernel.transpose(2, 3, 1, 0),
            )
        result = layer(source)
        layer.set_weights([kernel, bias])
        if isinstance(layer, layers.DepthwiseConv2D):
            # Their gradients would take a quarter of each step, and they suit new pictures as they are.
            layer.kernel.trainable = False
        return result

    def _squeeze_and_excite(self, source: Any, name: str) -> Any:
        means = layers.GlobalAveragePooling2D(keepdims=True)(source)
        reduced = self.convolution(means, f"{name}.conv_reduce", None, 1, "relu")
        return layers.Multiply()([source, self.convolution(reduced, f"{name}.conv_expand", None, 1, "hard_sigmoid")])
