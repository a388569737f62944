"""Flattens a photo model's probabilities for pictures that are unlike all that it was trained on.

The training pictures' features lie near a subspace of few dimensions. A picture is strange as far as its own stick out
of that, and as far as no class stands out among its logits. Dense layers measure both, and a gate scales the logits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import keras
import numpy as np
from keras import layers

from edgecnn.data.split import Digests
from edgecnn.metrics.coverage import pictures_to_give_up
from edgecnn.training.pretrained.head import Features, folds_of
from edgecnn.training.pretrained.likeness import unit
from edgecnn_runtime.card import Shape

# Of the own features' mean variance.
_RIDGE = 0.2
# How much further out than usual a picture's features may lie before a longer vector counts against it.
_OPENING = 1.3
_WEIGHT_OF_LOGITS = 0.4
MOST_PATCHES = 16
_LEAST_CLEARANCE, _WEIGHT_OF_A_PATCH = 0.1, 0.5
# In deviations of the known pictures' scores: the gate's logit grows by 1 over this distance.
_RAMP = 0.3
_DEVIATIONS_BETWEEN_QUARTILES = 1.35
# How far int8 may move a score, as a share of its terms. It counts where the known pictures are all much alike.
_INT8_NOISE = 0.04
# The gate's logit when it is open.
_OPEN = 5.0


@dataclass(frozen=True)
class Familiarity:
    """The weights of the doubt layers."""

    directions: Features
    """From the watched features to the hidden units."""
    unit_weights: Features
    runner_up: float
    """A logit counts as far as it stands above this."""
    logit_weight: float
    bias: float
    """With it, the sum is 0 where the gate is shut and 6 where it is open."""
    least_gate: float
    """What is left of the logits keeps their order."""

    @classmethod
    def fit(
        cls,
        train: Sequence[Features],
        groups: Digests,
        validation: Sequence[Features],
        scenes: Sequence[Features],
        units: int = 128,
    ) -> Self:
        """Each has the features of its pictures at every watched layer, and then their logits."""
        scales = np.concatenate(
            [np.full(p.shape[1], 1 / (np.linalg.norm(p, axis=1).mean() + 1e-6)) for p in train[:-1]]
        )
        own, held_out, made_up = (
            np.concatenate(parts[:-1], axis=1) * scales.astype(np.float32) for parts in (train, validation, scenes)
        )
        # Validation pictures are few, so training pictures count too, each against a cone fitted without its group.
        # One of those is kept: a cone of all the pictures would hold every new one a little better.
        crossed = np.zeros(len(own), np.float32)
        for fold in folds_of(groups):
            directions, weights = _cone(own[~fold], own[fold], made_up, units)
            crossed[fold] = np.maximum(own[fold] @ directions, 0) @ weights
        runner_up = float(np.median(np.sort(train[-1], axis=1)[:, -2]))
        leads = [np.maximum(parts[-1] - runner_up, 0).sum(axis=1) for parts in (train, validation)]
        spread = _spread(crossed) + _INT8_NOISE
        logit_weight = _WEIGHT_OF_LOGITS * spread / (np.std(leads[1]) + 0.1 * np.mean(leads[1]) + 1e-6)
        crossed += logit_weight * leads[0]
        strange = _limit(np.maximum(held_out @ directions, 0) @ weights + logit_weight * leads[1], crossed)
        made_up_leads = logit_weight * np.maximum(scenes[-1] - runner_up, 0).sum(axis=1)
        excess = np.maximum(made_up @ directions, 0) @ weights + made_up_leads - (strange - _spread(crossed))
        directions, weights = _with_patches(directions, weights, np.concatenate([own, held_out]), made_up, excess)
        least_gate = _least_gate(validation[-1])
        # The gate is twice its least at the limit.
        slope = 6 / (_OPEN - _logit(least_gate)) / (_RAMP * (_spread(crossed) + _INT8_NOISE))
        bias = 6 * (_logit(2 * least_gate) - _logit(least_gate)) / (_OPEN - _logit(least_gate)) - slope * strange
        return cls(directions * scales[:, None], slope * weights, runner_up, slope * logit_weight, bias, least_gate)

    def gate(self, features: Sequence[Any], logits: Any) -> Any:
        ends = np.cumsum([part.shape[1] for part in features])[:-1]
        pairs = enumerate(zip(features, np.split(self.directions, ends), strict=True))
        projections = [_dense(f"doubt_directions_{number}", *pair) for number, pair in pairs]
        hidden = layers.ReLU()(layers.Add()(projections) if len(projections) > 1 else projections[0])
        kernel = np.concatenate([self.unit_weights, np.full(logits.shape[1], self.logit_weight)])[:, None]
        # Clipped at once, so that 8 bits are spent on the ramp alone, whatever pictures they are calibrated on.
        score = _dense("doubt_score", layers.Concatenate()([hidden, layers.ReLU()(logits)]), kernel, self.bias, "relu6")
        shut = _logit(self.least_gate)
        return _dense("doubt_gate", score, np.full((1, 1), (_OPEN - shut) / 6), shut, "sigmoid")


def watched_features(net: Any, watched: Sequence[str]) -> list[Any]:
    """The outputs of these layers, each averaged over the picture, and then the logits."""
    outputs = (net.get_layer(name).output for name in watched)
    return [
        *(layers.GlobalAveragePooling2D()(output) if output.ndim == 4 else output for output in outputs),
        net.output,
    ]


def with_doubt(net: Any, shape: Shape, watched: Sequence[str], familiarity: Familiarity) -> Any:
    """From a pretrained net, one for this shape that returns probabilities. It has only Keras's own layers."""
    # A softmax is blind to a shift of all the logits.
    net.layers[-1].bias.assign_sub(np.full(net.output.shape[1], familiarity.runner_up, np.float32))
    ends = keras.Model(net.input, watched_features(net, watched))
    sized = keras.models.clone_model(ends, keras.Input(shape), clone_function=lambda layer: layer)
    *features, logits = sized.outputs
    gated = layers.Multiply(name="doubt")([logits, familiarity.gate(features, logits)])
    return keras.Model(sized.input, layers.Softmax()(gated), name=net.name)


def least_threshold(classes: int) -> float:
    """A tenth of the way from flat to certain. A shut gate brings a usual picture under it."""
    return round(1 / classes + 0.1 * (1 - 1 / classes), 3)


def _cone(own: Features, others: Features, scenes: Features, units: int) -> tuple[Features, Features]:
    """A hidden layer and its weights for a score: how long the features are, less how far they stick out.

    It watches the directions in which made-up scenes have most energy for the energy that the own pictures have:
    the leading generalized eigenvectors of the two second moments.
    """
    known, made_up, count = unit(own), unit(scenes), max(1, min(units - 1, min(scenes.shape) // 2))
    ridge = _RIDGE * known.var(axis=0).mean() + 1e-4 / known.shape[1]
    solved = np.linalg.solve(known.T @ known / len(known) + ridge * np.eye(known.shape[1]), made_up.T)
    directions = np.asarray(solved @ np.linalg.eigh(made_up @ solved)[1][:, -count:], np.float32)
    sizes = np.sqrt(np.mean(np.square(others @ directions), axis=0))
    directions /= sizes + 0.05 * sizes.mean() + 1e-12
    weights = np.sqrt(np.mean(np.square(scenes @ directions), axis=0))
    weights /= weights.sum() + 1e-12
    axis = known.mean(axis=0)
    axis *= _OPENING * np.mean(np.abs(others @ directions) @ weights) / (np.mean(own @ axis) + 1e-6)
    # |x| is 2 relu(x) - x, and one more unit, which stays positive, has everything that is linear.
    linear = 2 * (axis + directions @ weights)
    return np.column_stack([directions, linear]), np.append(-2 * weights, np.float32(1 / 2))


def _with_patches(
    directions: Features, weights: Features, known: Features, scenes: Features, excess: Features
) -> tuple[Features, Features]:
    """A unit more for each scene that would still be familiar, such as a covered lens. No known picture stirs it."""
    axis, patches = unit(known).mean(axis=0), list[Features]()
    for number in np.argsort(-excess):
        if excess[number] <= 0 or len(patches) == MOST_PATCHES:
            break
        scene = scenes[number]
        towards = unit(scene[None])[0] - axis
        patch = towards - np.max(known @ towards / (known @ axis).clip(1e-6)) * axis
        if scene @ patch > _LEAST_CLEARANCE * np.linalg.norm(scene) * np.linalg.norm(patch):
            patches.append(patch * excess[number] / (scene @ patch) / _WEIGHT_OF_A_PATCH)
            excess = excess - _WEIGHT_OF_A_PATCH * np.maximum(scenes @ patches[-1], 0)
    return np.column_stack([directions, *patches]), np.append(weights, [-_WEIGHT_OF_A_PATCH] * len(patches))


def _limit(held_out: Features, crossed: Features) -> float:
    """The score under which a picture is strange. By quantiles, so that one odd picture among few does not set it."""
    spread = _spread(crossed)
    # A net that has learned its pictures by heart finds them more familiar than new ones, as validation may show.
    flattery = np.quantile(crossed, 0.2) - np.quantile(held_out, 0.2) - 2 * spread / np.sqrt(len(held_out))
    scores = np.sort(np.concatenate([held_out, crossed - max(flattery, 0)]))
    rank = pictures_to_give_up(len(scores))
    return min(float(scores[rank - 1] if rank > 1 else scores[1] - spread), float(np.median(scores)) - 4 * _INT8_NOISE)


def _least_gate(logits: Features) -> float:
    """The largest that will do, since 8 bits keep ever less of the logits' order behind a smaller one."""
    leads = logits - logits.max(axis=1, keepdims=True)
    gates = np.geomspace(0.25, 0.01, 30)
    fits = (gate for gate in gates if np.median(1 / np.exp(gate * leads).sum(axis=1)) < least_threshold(leads.shape[1]))
    return float(next(fits, gates[-1]))


def _spread(scores: Features) -> float:
    return float(np.subtract(*np.quantile(scores, [0.75, 0.25]))) / _DEVIATIONS_BETWEEN_QUARTILES


def _logit(probability: float) -> float:
    return float(np.log(probability / (1 - probability)))


def _dense(name: str, source: Any, kernel: Features, bias: float = 0.0, activation: str | None = None) -> Any:
    layer = layers.Dense(kernel.shape[1], activation, use_bias=bool(bias), trainable=False, name=name)
    layer.build(source.shape)
    layer.set_weights([kernel, np.full(kernel.shape[1], bias)][: len(layer.weights)])
    return layer(source)
