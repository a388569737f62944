"""Fine-tunes a pretrained net: a first head, steps on augmented photos, weight averaging, and the doubt layers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edgecnn.data.examples import Examples
from edgecnn.listener import LayerSummary, Listener
from edgecnn.models.backbones import BACKBONES
from edgecnn.models.runs import Run
from edgecnn.training.inference import vectors_inside
from edgecnn.training.method import Batch, Method
from edgecnn.training.pretrained.camera import retake, with_flaws
from edgecnn.training.pretrained.familiarity import Familiarity, least_threshold, watched_features, with_doubt
from edgecnn.training.pretrained.head import Features, ridge_head
from edgecnn.training.pretrained.likeness import whitened
from edgecnn.training.pretrained.scenes import made_up_scenes
from edgecnn.training.pretrained.survey import Survey
from edgecnn.training.temperature import losses_of
from edgecnn.training.trainer import Trainer
from edgecnn_runtime.parallel import map_in_order

_HEAD_PICTURES, _FAMILIAR_PICTURES, _SCENES = 600, 1_200, 320
_DISTILLED_DIMENSIONS = 128
_LEAST_TO_CENTRE, _CENTRING_PICTURES = 8, 128
# How much of the tuning is kept, and what each share has to gain on validation, in nats, to count as more than luck.
_TUNED_SHARES = {0.5: 0.0, 0.75: 0.5, 1.0: 1.0}


class FineTuning(Method):
    # The frozen layers make a training picture hardly dearer than a validation picture.
    trained_per_validated = 12

    def __init__(self, run: Run, train: Examples, validation: Examples, survey: Survey) -> None:
        # A label says little. The whole backbone's features of each picture keep the net from learning only its scene.
        self._embeddings = whitened(
            survey.features[survey.rows(train.pictures), survey.last_stage :], _DISTILLED_DIMENSIONS
        )
        super().__init__(run, train, validation)
        # A validation split of the user's own stays unlearned, since they may measure on it again.
        self.learns_validation = survey.dataset.validation is None and run.teacher is None

    def _make_trainer(self) -> Trainer:
        sizes = np.bincount(self.train.pictures.classes, minlength=self.task.classes).clip(1)
        self._priors = (sizes / sizes.sum()).astype(np.float32)
        self._projection = keras.layers.Dense(self._embeddings.shape[1], kernel_initializer="zeros")

        def with_projection(net: Any) -> Any:
            return keras.Model(net.input, [net.output, self._projection(net.get_layer("features").output)])

        return Trainer(self.run.recipe, self.task, self.run.seed, loss=self._loss, for_training=with_projection)

    def _smoothed(self, targets: Any) -> Any:
        """Towards the classes' shares. Towards equal ones, a rare class would seem to be in every picture."""
        smoothing = max(self.run.recipe.label_smoothing, 1e-3)
        return targets * (1 - smoothing) + smoothing * self._priors

    def _ideal_logits(self, targets: Any) -> Any:
        """They leave out how common each class is (Menon et al. 2021), so that none is sunk."""
        return tf.math.log(self._smoothed(targets) / self._priors)

    def _loss(self, net: Any, outputs: Any, targets: Any) -> Any:
        """Without BatchNorm, each step shifts all the features alike, by more than similar pictures differ.

        So what a batch's logits lack on average is made up at once, and the head's bias follows.
        """
        (logits, projected), (targets, embeddings) = outputs, tf.split(targets, [self.task.classes, -1], axis=1)
        misses = projected - embeddings
        if logits.shape[0] >= _LEAST_TO_CENTRE:
            misses -= tf.reduce_mean(misses, axis=0)
            shift = tf.reduce_mean(self._ideal_logits(targets) - logits, axis=0)
            net.layers[-1].bias.assign_add(0.2 * shift)
            logits += shift
        losses = tf.nn.softmax_cross_entropy_with_logits(self._smoothed(targets), logits + np.log(self._priors))
        return tf.reduce_mean(losses + self.run.recipe.distillation * tf.reduce_sum(tf.square(misses), axis=1))

    def start(self, listener: Listener) -> list[LayerSummary]:
        """The head is fitted first, so that its early errors do not wreck the pretrained features."""
        listener.working("Fitting a head to the pretrained net")
        positions = self.train.balanced_positions(max(_HEAD_PICTURES, 5 * self.task.classes))
        net, sample = self.trainer.net, self.train.take(positions)
        *body, head = net.layers
        (features,) = vectors_inside(net, [head.input])(sample.images)
        # A rare class's pictures count several times, or its weights would start out too small to learn from.
        sizes = np.bincount(sample.pictures.classes)
        rows = np.arange(len(sample)).repeat((sizes.mean() // sizes[sample.pictures.classes]).clip(1).astype(int))
        self.trainer.set_head(ridge_head(features[rows], sample.targets[rows]))
        self._projection.set_weights(ridge_head(features, self._embeddings[positions], scale=1))
        self._untuned = net.get_weights()
        frozen, tuned = (sum(x.count_params() for x in body if x.trainable == flag) for flag in (False, True))
        return [
            LayerSummary("Input", self.task.shape, 0),
            LayerSummary("Pretrained, frozen", (), frozen),
            LayerSummary("Pretrained, tuned", head.input.shape[1:], tuned),
            LayerSummary("Dense", head.output.shape[1:], head.count_params()),
        ]

    def batches(self, first_step: int) -> Iterator[Batch]:
        def retaken(job: tuple[int, tuple[NDArray[np.int64], np.random.Generator]]) -> Batch:
            step, (positions, random) = job
            batch, recipe = self.train.take(positions), self.run.recipe
            if step >= self.steps * (1 - recipe.calm_ending):
                recipe = replace(recipe, training_scale=1.0)
            images = np.stack([retake(image, recipe, random) for image in batch.images])
            return images, np.concatenate([batch.targets, self._embeddings[positions]], axis=1)

        # On threads, so that the next batches are ready when a step ends.
        yield from map_in_order(retaken, enumerate(self._positions(first_step), first_step), workers=2)

    def settle(self) -> None:
        """Part of the way back to the pretrained weights is often better on new pictures (Wortsman et al. 2022)."""
        net, parts = self.trainer.net, (self.validation, self.train.balanced_sample(_CENTRING_PICTURES))
        pairs = list(zip(self._untuned, net.get_weights(), strict=True))
        truth, targets = np.concatenate([p.pictures.classes for p in parts]), np.concatenate([p.targets for p in parts])
        outcomes = []
        for share, handicap in _TUNED_SHARES.items():
            net.set_weights([before + share * (after - before) for before, after in pairs])
            logits = np.concatenate([self.trainer.logits(part.images) for part in parts])
            shift = _balancing_shift(logits, self._ideal_logits(targets).numpy(), truth)
            net.layers[-1].bias.assign_add(shift)
            losses = losses_of((logits + shift)[: len(self.validation)], self.validation.pictures.classes)
            outcomes.append((losses.sum() + handicap, net.get_weights()))
        net.set_weights(min(outcomes, key=lambda outcome: outcome[0])[1])

    def finished_net(self) -> tuple[Any, float]:
        net, shape, recipe = self.trainer.net, self.task.shape, self.run.recipe
        known, random = self.train.balanced_sample(max(_FAMILIAR_PICTURES, self.task.classes)), np.random.default_rng(0)
        # A noisy or dim picture of a known thing is no stranger.
        for image in known.images[::2]:
            image[:] = with_flaws(image, recipe, random)
        backbone = BACKBONES[recipe.architecture]
        watched = backbone.watched_layers
        outputs_of = vectors_inside(net, watched_features(net, watched))
        others = outputs_of(self.validation.images), outputs_of(made_up_scenes(shape, _SCENES))
        familiarity = Familiarity.fit(outputs_of(known.images), known.pictures.groups, *others, backbone.doubt_units)
        return with_doubt(net, shape, watched, familiarity), least_threshold(self.task.classes)

    def learn_validation(self) -> None:
        """The head is moved so that every picture gets the logits that its class's training pictures have on average.

        Where a class has few scenes, the ones held out for validation are worth several points.
        """
        net, parts = self.trainer.net, (self.train, self.validation)
        features_of, (kernel, bias) = vectors_inside(net, [net.layers[-1].input]), net.layers[-1].get_weights()
        features = np.concatenate([features_of(part.images)[0] for part in parts])
        logits, targets = features @ kernel, np.concatenate([part.targets for part in parts])
        known = targets[: len(self.train)]
        usual = known.T @ logits[: len(known)] / known.sum(axis=0).clip(1)[:, None]
        more_kernel, more_bias = ridge_head(features, targets @ usual - logits, scale=1)
        self.trainer.set_head([kernel + more_kernel, bias + more_bias])


def _balancing_shift(logits: Features, ideal: Features, truth: NDArray[np.int64]) -> Features:
    """Centres the logits as the ideal ones are, as far as the net has reached those. Classes count alike."""
    weights = 1 / np.bincount(truth)[truth]
    centre, ideal_centre = (np.average(values, axis=0, weights=weights) for values in (logits, ideal))
    spread = ideal - ideal_centre
    reached = (weights @ (spread * (logits - centre))).sum() / ((weights @ np.square(spread)).sum() + 1e-9)
    return np.asarray(np.clip(reached, 0, 1) * ideal_centre - centre, np.float32)
