"""Flattens a photo model's probabilities for pictures that are unlike all that it was trained on.

The training pictures' features lie near a subspace of few dimensions. A picture is familiar as far as its own
features lie in that subspace too. The top probability alone tells far fewer strangers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import layers
from numpy.typing import NDArray

from edgecnn.metrics.coverage import pictures_to_give_up
from edgecnn_runtime.card import Shape

Features = NDArray[np.float32]

DIMENSIONS = (64, 8)
"""Of the training pictures' subspace, and of that of plain frames."""
_FOLDS = 5
# In deviations of the known pictures' share.
_RAMP = 0.25
# How far int8 may move a share. It sets the limits where the known pictures are all much alike.
_INT8_NOISE = 0.015
# What is left of the probabilities keeps their order.
_MOST_DOUBT = 0.98


@dataclass(frozen=True)
class Subspace:
    """Doubt grows from none to all as the share of a picture's features in here goes from `known` to `strange`."""

    basis: Features
    known: float
    strange: float

    def doubt(self, unit_features: Any) -> Any:
        dimensions, slope = self.basis.shape[1], 1 / (self.strange - self.known)
        projection = layers.Dense(dimensions, use_bias=False, trainable=False)
        coordinates = projection(unit_features)
        projection.set_weights([self.basis])
        squares = layers.Reshape((dimensions, 1))(layers.Multiply()([coordinates, coordinates]))
        mean_square = layers.GlobalAveragePooling1D()(squares)
        return layers.ReLU()(layers.Rescaling(slope * dimensions, -slope * self.known)(mean_square))


def fit_subspaces(train: Features, validation: Features, plain_frames: Features) -> tuple[Subspace, Subspace]:
    train, validation, plain_frames = map(_unit, (train, validation, plain_frames))
    return _of_known_pictures(train, validation), _of_plain_frames(plain_frames, np.concatenate([train, validation]))


def with_doubt(net: Any, shape: Shape, subspaces: Sequence[Subspace]) -> Any:
    """From a pretrained net, one for this shape that returns probabilities. It has only Keras's own layers."""
    ends = keras.Model(net.input, [net.get_layer("features").output, net.output])
    sized = keras.models.clone_model(ends, keras.Input(shape), clone_function=lambda layer: layer)
    features, logits = sized.outputs
    # This changes nothing in float. In int8 it undoes each channel's scale and mean error, as the head does for itself.
    restoring = layers.DepthwiseConv2D(1, use_bias=False, depthwise_initializer="ones", trainable=False)
    unit_features = layers.UnitNormalization()(layers.Flatten()(restoring(layers.Reshape((1, 1, -1))(features))))
    doubts = layers.Add()([subspace.doubt(unit_features) for subspace in subspaces])
    doubt = layers.ReLU(max_value=_MOST_DOUBT, name="doubt")(doubts)
    kept = layers.Multiply()([layers.Softmax()(logits), layers.Rescaling(-1.0, 1.0)(doubt)])
    flat = layers.Rescaling(1 / logits.shape[-1])(doubt)
    return keras.Model(sized.input, layers.Add()([kept, flat]), name=net.name)


def least_threshold(classes: int) -> float:
    """Above the confidence that any strange picture is left with."""
    return round(1 / classes + 2.5 * (1 - _MOST_DOUBT) * (1 - 1 / classes), 3)


def _of_known_pictures(train: Features, validation: Features) -> Subspace:
    dimensions, folds = max(1, min(DIMENSIONS[0], min(train.shape) // 3)), np.arange(len(train)) % _FOLDS

    def basis_of(features: Features) -> Features:
        return _main_axes(features.T @ features, dimensions)

    basis = basis_of(train)
    held_out = np.sort(_share(validation, basis))
    # Validation pictures are few, so training pictures count too, each against a subspace fitted without it.
    crossed = [_share(train[folds == n], basis_of(train[folds != n])) for n in np.unique(folds)]
    shares = np.sort(np.concatenate([held_out, *crossed]))
    spread, rank = float(shares.std()), pictures_to_give_up(len(shares))
    strange = shares[rank - 1] if rank else shares[0] - spread
    # A net that has learned its few pictures by heart finds them more familiar than it will find new ones.
    # Only where validation pictures clearly say so, since the lower of two noisy estimates would be too low.
    too_many = 3 * pictures_to_give_up(len(held_out))
    strange = float(min(strange, held_out[too_many] if too_many else held_out[0] - _RAMP * spread / 2))
    known = min(strange + _RAMP * spread, float(np.median(shares)) - 2 * _INT8_NOISE)
    return Subspace(basis, known, min(strange, known - _INT8_NOISE))


def _of_plain_frames(frames: Features, known: Features) -> Subspace:
    """A covered lens or a wall can pass for the blurred ground of many photos, so they get a subspace of their own."""
    basis = _main_axes(frames.T @ frames / len(frames) - known.T @ known / len(known), DIMENSIONS[1])
    most = float(np.quantile(_share(known, basis), 0.998))
    gap = max(0.1, float(np.quantile(_share(frames, basis), 0.1)) - most)
    return Subspace(basis, most + 0.2 * gap, most + 0.5 * gap)


def _unit(features: Features) -> Features:
    return np.asarray(features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-6))


def _main_axes(moments: NDArray[np.floating], count: int) -> Features:
    return np.asarray(np.linalg.eigh(moments)[1][:, -count:], np.float32)


def _share(features: Features, basis: Features) -> Features:
    return np.asarray(np.square(features @ basis).sum(axis=1))
