"""One net being trained: its step, its answers, and the state that a checkpoint holds."""

import contextlib
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edgecnn.data.examples import Examples
from edgecnn.models.recipe import Recipe
from edgecnn.training.architectures import build_net
from edgecnn.training.augmentation import augment
from edgecnn.training.digit_styles import restyle_digits
from edgecnn.training.optimizers import OPTIMIZERS
from edgecnn.training.task import Task
from edgecnn_converters.batches import in_batches


class Trainer:
    def __init__(self, recipe: Recipe, task: Task, seed: int) -> None:
        _prepare_gpus()
        keras.utils.set_random_seed(seed)
        self._recipe, self._task, self._seed = recipe, task, seed
        self._net = build_net(recipe, task)
        self._optimizer = OPTIMIZERS[recipe.optimizer]()
        self._optimizer.build(self._net.trainable_variables)
        self._state = [*self._net.variables, *self._optimizer.variables]
        self.net = self._net
        """The net to evaluate and keep: it has the averaged weights, if the recipe averages them."""
        if recipe.average_weights:
            self.net = build_net(recipe, task)
            self.net.set_weights(self._net.get_weights())
            self._state += self.net.weights
        self.traced_step = tf.function(self._step, autograph=False)
        self._infer = tf.function(
            lambda images: self.net(tf.cast(images, tf.float32), training=False),
            input_signature=[tf.TensorSpec((None, *task.shape), tf.uint8)],
            autograph=False,
        )

    def step(self, batch: Examples, learning_rate: float) -> float:
        """Learn from one batch, and return its loss."""
        images = batch.images
        if self._task.digits and self._recipe.augmentation and batch.truth is not None:
            random = np.random.default_rng([self._seed, int(self._optimizer.iterations)])
            images = restyle_digits(images, batch.truth, self._recipe.augmentation, random)
        return float(self.traced_step(images, batch.targets, np.asarray(learning_rate, np.float32)))

    def logits(self, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        return in_batches(self._infer, images)

    def state(self) -> list[NDArray[Any]]:
        return [variable.numpy() for variable in self._state]

    def restore(self, state: list[NDArray[Any]]) -> None:
        for variable, value in zip(self._state, state, strict=True):
            variable.assign(value)

    def _step(self, images: Any, targets: Any, learning_rate: Any) -> Any:
        recipe, classes = self._recipe, self._task.classes
        step = tf.cast(self._optimizer.iterations, tf.int64)
        images = augment(tf.cast(images, tf.float32), tf.stack([self._seed, step]), recipe, self._task)
        targets = targets * (1 - recipe.label_smoothing) + recipe.label_smoothing / classes
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(targets, self._forward(images)))
            if recipe.l2:
                hidden = [layer for layer in self._net.layers[:-1] if isinstance(layer, keras.layers.Dense)]
                loss += recipe.l2 * sum(tf.nn.l2_loss(layer.kernel) for layer in hidden)
        self._optimizer.learning_rate.assign(learning_rate)
        self._optimizer.apply(tape.gradient(loss, self._net.trainable_variables))
        if recipe.average_weights:
            # The warm-up keeps the initial weights from lingering in a short run's average.
            decay = tf.minimum(0.999, tf.cast((1 + step) / (10 + step), tf.float32))
            for average, weight in zip(self.net.weights, self._net.weights, strict=True):
                average.assign(decay * average + (1 - decay) * weight)
        return loss

    def _forward(self, features: Any) -> Any:
        if not isinstance(self._net, keras.Sequential):
            return self._net(features, training=True)
        for layer in self._net.layers:
            if isinstance(layer, keras.layers.BatchNormalization) and layer.trainable and len(features.shape) == 4:
                # Keras spells BatchNorm out in many small ops, which costs a net of this size a tenth of its time.
                gamma = layer.gamma if layer.scale else tf.ones(layer.beta.shape)
                features, mean, variance = tf.compat.v1.nn.fused_batch_norm(
                    features, gamma, layer.beta, epsilon=layer.epsilon
                )
                for moving, latest in ((layer.moving_mean, mean), (layer.moving_variance, variance)):
                    moving.assign(layer.momentum * moving + (1 - layer.momentum) * latest)
            else:
                features = layer(features, training=True)
        return features


def _prepare_gpus() -> None:
    for gpu in tf.config.list_physical_devices("GPU"):
        tf.config.experimental.enable_op_determinism()
        # A program that has already used the GPU has made this choice itself.
        with contextlib.suppress(RuntimeError):
            tf.config.experimental.set_memory_growth(gpu, True)
