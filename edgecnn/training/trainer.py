"""One net being trained: its step, its answers, and the state that a checkpoint holds."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edgecnn.data.split import Pixels
from edgecnn.models.recipe import Recipe
from edgecnn.training.architectures import build_net
from edgecnn.training.inference import inference_of
from edgecnn.training.optimizers import OPTIMIZERS
from edgecnn.training.task import Task

# A batch of 128 pictures of 128x128.
_PIXELS_AT_ONCE = 1 << 21


class Trainer:
    def __init__(
        self,
        recipe: Recipe,
        task: Task,
        seed: int,
        augment: Callable[[Any, Any, Any], Any] = lambda images, seed, warp: tf.cast(images, tf.float32),
        loss: Callable[[Any, Any, Any], Any] | None = None,
        for_training: Callable[[Any], Any] = lambda net: net,
    ) -> None:
        """`for_training` may give the net more outputs. `loss` takes the net, all its outputs and the targets."""
        keras.utils.set_random_seed(seed)
        self._recipe, self._task, self._seed = recipe, task, seed
        self._augment, self._loss = augment, loss or self._cross_entropy
        self._net = build_net(recipe, task)
        self._learner = for_training(self._net)
        self._optimizer = OPTIMIZERS[recipe.optimizer]()
        self._optimizer.build(self._learner.trainable_variables)
        self._state = [*self._learner.variables, *self._optimizer.variables]
        self.net = self._net
        """The net to evaluate and keep: it has the averaged weights, if the recipe averages them."""
        if recipe.average_weights:
            self.net = build_net(recipe, task)
            self.net.set_weights(self._net.get_weights())
            self._state += self.net.weights
        self._traced_step = tf.function(self._step, autograph=False)
        self.logits = inference_of(self.net)

    def step(self, images: Pixels, targets: NDArray[np.float32], learning_rate: float, warp: float = 1.0) -> float:
        """Learn from one batch, and return its loss. `warp` scales the recipe's warps."""
        settings = (np.asarray(value, np.float32) for value in (learning_rate, warp))
        return float(self._traced_step(images, targets, *settings))

    def set_head(self, weights: list[NDArray[np.float32]]) -> None:
        for net in {self._net, self.net}:
            net.layers[-1].set_weights(weights)

    def state(self) -> list[NDArray[Any]]:
        return [variable.numpy() for variable in self._state]

    def restore(self, state: list[NDArray[Any]]) -> None:
        for variable, value in zip(self._state, state, strict=True):
            variable.assign(value)

    def _step(self, images: Any, targets: Any, learning_rate: Any, warp: Any) -> Any:
        recipe, step = self._recipe, tf.cast(self._optimizer.iterations, tf.int64)
        loss, gradients = self._gradients_in_parts(images, targets, step, warp)
        self._optimizer.learning_rate.assign(learning_rate)
        self._optimizer.apply(gradients)
        if recipe.average_weights:
            # The warm-up keeps the initial weights from lingering in a short run's average.
            decay = tf.minimum(0.999, tf.cast((1 + step) / (10 + step), tf.float32))
            for average, weight in zip(self.net.weights, self._net.weights, strict=True):
                average.assign(decay * average + (1 - decay) * weight)
        return loss

    def _gradients_in_parts(self, images: Any, targets: Any, step: Any, warp: Any) -> Any:
        """A batch of large pictures goes through in equal parts, one after another, so that memory stays bounded."""
        count, (height, width, _) = images.shape[0], self._task.shape
        parts = math.ceil(count / max(2, _PIXELS_AT_ONCE // (height * width)))
        if parts == 1:
            return self._gradients(images, targets, step, warp)
        size = math.ceil(count / parts)

        def add_part(sums: Any, part: Any) -> Any:
            rows = (part * size + tf.range(size, dtype=tf.int64)) % count
            found = self._gradients(tf.gather(images, rows), tf.gather(targets, rows), step * parts + part, warp)
            return tf.nest.map_structure(lambda total, value: total + value / parts, sums, found)

        zeros = tf.zeros(()), [tf.zeros(variable.shape) for variable in self._learner.trainable_variables]
        return tf.foldl(add_part, tf.range(parts, dtype=tf.int64), zeros, parallel_iterations=1)

    def _gradients(self, images: Any, targets: Any, step: Any, warp: Any) -> tuple[Any, list[Any]]:
        recipe, images = self._recipe, self._augment(images, tf.stack([self._seed, step]), warp)
        with tf.GradientTape() as tape:
            loss = self._loss(self._net, self._forward(images), targets)
            if recipe.l2:
                hidden = [layer for layer in self._net.layers[:-1] if isinstance(layer, keras.layers.Dense)]
                loss += recipe.l2 * sum(tf.nn.l2_loss(layer.kernel) for layer in hidden)
        return loss, tape.gradient(loss, self._learner.trainable_variables)

    def _cross_entropy(self, net: Any, logits: Any, targets: Any) -> Any:
        smoothed = targets * (1 - self._recipe.label_smoothing) + self._recipe.label_smoothing / self._task.classes
        return tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(smoothed, logits))

    def _forward(self, features: Any) -> Any:
        if not isinstance(self._net, keras.Sequential):
            return self._learner(features, training=True)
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
