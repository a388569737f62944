"""Flattens a photo model's probabilities for pictures that are unlike all that it was trained on.

The training pictures' features lie near a subspace of few dimensions. A picture is familiar as far as its own
features lie in that subspace too. The top probability alone tells far fewer strangers.
"""

from dataclasses import dataclass
from typing import Any, Self

import keras
import numpy as np
from keras import layers
from numpy.typing import NDArray

from edgecnn.metrics.coverage import pictures_to_give_up
from edgecnn_runtime.card import Shape

Features = NDArray[np.float32]

DIMENSIONS = 64
_FOLDS = 5
# In deviations of the known pictures' familiarity. A steeper ramp would magnify the noise of int8.
_RAMP = 0.25
# What is left of the probabilities keeps their order.
_MOST_DOUBT = 0.98


@dataclass(frozen=True)
class Familiarity:
    basis: Features
    strange: float
    """At this share of its features' energy in the subspace, or less, a picture gets flat probabilities."""
    known: float
    """From this share on, they are left alone."""

    @classmethod
    def fit(cls, train: Features, validation: Features) -> Self:
        train, validation = _unit(train), _unit(validation)
        dimensions, folds = min(DIMENSIONS, max(1, len(train) // 3)), np.arange(len(train)) % _FOLDS
        basis = _subspace(train, dimensions)
        held_out = _share(validation, basis)
        # Validation pictures are few, so training pictures count too, each against a subspace fitted without it.
        crossed = [_share(train[folds == n], _subspace(train[folds != n], dimensions)) for n in np.unique(folds)]
        shares = np.sort(np.concatenate([held_out, *crossed]))
        spread, rank = float(shares.std()) + 1e-4, pictures_to_give_up(len(shares))
        strange = shares[rank - 1] if rank else shares[0] - spread
        # A net that has learned its few pictures by heart finds them more familiar than it will find new ones.
        strange = min(strange, np.sort(held_out)[pictures_to_give_up(len(held_out))] - _RAMP * spread / 2)
        return cls(basis, float(strange), float(strange + _RAMP * spread))

    def added_to(self, net: Any, shape: Shape) -> Any:
        """From a pretrained net, one for this shape that returns probabilities. It has only Keras's own layers."""
        ends = keras.Model(net.input, [net.get_layer("features").output, net.output])
        sized = keras.models.clone_model(ends, keras.Input(shape), clone_function=lambda layer: layer)
        (features, logits), dimensions = sized.outputs, self.basis.shape[1]
        projection = layers.Dense(dimensions, use_bias=False, trainable=False, name="familiarity")
        coordinates = projection(layers.UnitNormalization()(features))
        projection.set_weights([self.basis])
        squares = layers.Reshape((dimensions, 1))(layers.Multiply()([coordinates, coordinates]))
        slope = _MOST_DOUBT / (self.known - self.strange)
        lack = layers.Rescaling(-slope * dimensions, slope * self.known)(layers.GlobalAveragePooling1D()(squares))
        doubt = layers.ReLU(max_value=_MOST_DOUBT, name="doubt")(lack)
        kept = layers.Multiply()([layers.Softmax()(logits), layers.Rescaling(-1.0, 1.0)(doubt)])
        flat = layers.Rescaling(1 / logits.shape[-1])(doubt)
        return keras.Model(sized.input, layers.Add()([kept, flat]), name=net.name)


def least_threshold(classes: int) -> float:
    """Above the confidence that any strange picture is left with."""
    return round(1 / classes + 2.5 * (1 - _MOST_DOUBT) * (1 - 1 / classes), 3)


def _unit(features: Features) -> Features:
    return np.asarray(features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-6))


def _subspace(features: Features, dimensions: int) -> Features:
    return np.asarray(np.linalg.eigh(features.T @ features)[1][:, -dimensions:])


def _share(features: Features, basis: Features) -> Features:
    return np.asarray(np.square(features @ basis).sum(axis=1))
