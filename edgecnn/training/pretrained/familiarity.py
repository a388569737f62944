"""Flattens a photo model's probabilities for pictures that are unlike all that it was trained on.

The training pictures' features lie near a subspace of few dimensions, and those of made-up scenes near another. A
picture is familiar as far as its own lie in the first and not in the second. The top probability tells far fewer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import keras
import numpy as np
from keras import layers
from numpy.typing import NDArray

from edgecnn.metrics.coverage import pictures_to_give_up
from edgecnn_runtime.card import Shape

Features = NDArray[np.float32]

DIMENSIONS = (96, 64)
"""Of the training pictures' subspace, and of the scenes'."""
_WEIGHT_OF_SCENES = 0.42
_FOLDS = 5
# In deviations of the known pictures' scores.
_RAMP = 0.25
_DEVIATIONS_BETWEEN_QUARTILES = 1.35
# How far int8 may move a score. It sets the limits where the known pictures are all much alike.
_INT8_NOISE = 0.015
# What is left of the probabilities keeps their order.
_MOST_DOUBT = 0.98


@dataclass(frozen=True)
class Familiarity:
    """A picture's score is the share of its features in `own`, less a part of that in `scenes`."""

    scales: Sequence[float]
    """Of each watched layer's features, so that all count alike."""
    own: Features
    scenes: Features
    known: float
    strange: float
    """Doubt grows from none to all as the score falls from `known` to this."""

    @classmethod
    def fit(cls, train: Sequence[Features], validation: Sequence[Features], scenes: Sequence[Features]) -> Self:
        """Each has the features of its pictures at every watched layer."""
        scales = [1 / float(np.linalg.norm(part, axis=1).mean() + 1e-6) for part in train]
        own, held_out, made_up = (_unit(parts, scales) for parts in (train, validation, scenes))
        dimensions, folds = max(1, min(DIMENSIONS[0], min(own.shape) // 3)), np.arange(len(own)) % _FOLDS
        # Validation pictures are few, so training pictures count too, each against a subspace fitted without it.
        # One of those is kept: a subspace of all the pictures would hold every new one a little better.
        bases = [_main_axes(own[folds != n], dimensions) for n in np.unique(folds)]
        scene_basis = _main_axes(made_up, min(DIMENSIONS[1], own.shape[1] // 3))

        def score(features: Features, basis: Features) -> Features:
            return _share(features, basis) - _WEIGHT_OF_SCENES * _share(features, scene_basis)

        crossed = np.concatenate([score(own[folds == n], basis) for n, basis in enumerate(bases)])
        return cls(scales, bases[-1], scene_basis, *_limits(score(held_out, bases[-1]), crossed))

    def doubt(self, features: Sequence[Any]) -> Any:
        scaled = [_scaled(part, scale) for part, scale in zip(features, self.scales, strict=True)]
        unit, slope = layers.UnitNormalization()(layers.Concatenate()(scaled)), 1 / (self.strange - self.known)
        terms = [
            layers.Rescaling(slope * self.own.shape[1], -slope * self.known)(_mean_square(unit, self.own)),
            layers.Rescaling(-slope * self.scenes.shape[1] * _WEIGHT_OF_SCENES)(_mean_square(unit, self.scenes)),
        ]
        return layers.ReLU(max_value=_MOST_DOUBT, name="doubt")(layers.Add()(terms))


def watched_features(net: Any, watched: Sequence[str]) -> list[Any]:
    """The outputs of these layers, each averaged over the picture."""
    outputs = (net.get_layer(name).output for name in watched)
    return [layers.GlobalAveragePooling2D()(output) if output.ndim == 4 else output for output in outputs]


def with_doubt(net: Any, shape: Shape, watched: Sequence[str], familiarity: Familiarity) -> Any:
    """From a pretrained net, one for this shape that returns probabilities. It has only Keras's own layers."""
    ends = keras.Model(net.input, [*watched_features(net, watched), net.output])
    sized = keras.models.clone_model(ends, keras.Input(shape), clone_function=lambda layer: layer)
    *features, logits = sized.outputs
    doubt = familiarity.doubt(features)
    kept = layers.Multiply()([layers.Softmax()(logits), layers.Rescaling(-1.0, 1.0)(doubt)])
    flat = layers.Rescaling(1 / logits.shape[-1])(doubt)
    return keras.Model(sized.input, layers.Add()([kept, flat]), name=net.name)


def least_threshold(classes: int) -> float:
    """Above the confidence that any strange picture is left with."""
    return round(1 / classes + 2.5 * (1 - _MOST_DOUBT) * (1 - 1 / classes), 3)


def _limits(held_out: Features, crossed: Features) -> tuple[float, float]:
    """By medians, quartiles and ranks, so that one odd picture among few does not set them."""
    spread = float(np.subtract(*np.quantile(crossed, [0.75, 0.25]))) / _DEVIATIONS_BETWEEN_QUARTILES
    # A net that has learned its pictures by heart finds them more familiar than new ones, as validation may show.
    flattery = np.median(crossed) - np.median(held_out) - 2 * spread / np.sqrt(len(held_out))
    scores = np.sort(np.concatenate([held_out, crossed - max(flattery, 0)]))
    usual, rank = float(np.median(scores)), pictures_to_give_up(len(scores))
    strange = float(scores[rank - 1] if rank > 1 else scores[1] - spread)
    known = min(strange + _RAMP * spread, usual - 4 * _INT8_NOISE)
    return known, min(strange, known - _INT8_NOISE)


def _scaled(features: Any, scale: float) -> Any:
    """By a layer with weights: in int8 it also undoes each channel's scale and mean error, as the head does."""
    weights = keras.initializers.Constant(scale)
    scaling = layers.DepthwiseConv2D(1, use_bias=False, depthwise_initializer=weights, trainable=False)
    return layers.Flatten()(scaling(layers.Reshape((1, 1, -1))(features)))


def _mean_square(features: Any, basis: Features) -> Any:
    projection = layers.Dense(basis.shape[1], use_bias=False, trainable=False)
    projection.build(features.shape)
    projection.set_weights([basis])
    coordinates = projection(features)
    return layers.GlobalAveragePooling1D()(layers.Reshape((-1, 1))(layers.Multiply()([coordinates, coordinates])))


def _unit(parts: Sequence[Features], scales: Sequence[float]) -> Features:
    features = np.concatenate([part * scale for part, scale in zip(parts, scales, strict=True)], axis=1)
    return np.asarray(features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-6))


def _main_axes(features: Features, count: int) -> Features:
    """By subspace iteration, which is far quicker than a whole decomposition."""
    axes = np.random.default_rng(0).standard_normal((features.shape[1], 2 * count), np.float32)
    for _ in range(4):
        axes = np.linalg.qr(features.T @ (features @ axes))[0]
    return np.asarray(axes @ np.linalg.svd(features @ axes, full_matrices=False)[2][:count].T, np.float32)


def _share(features: Features, basis: Features) -> Features:
    return np.asarray(np.square(features @ basis).sum(axis=1))
