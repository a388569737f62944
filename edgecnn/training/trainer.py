"""One net being trained: its step, its answers, and the state that a checkpoint holds."""

import math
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
from edgecnn.training.inference import features_of, inference_of
from edgecnn.training.optimizers import OPTIMIZERS
from edgecnn.training.pretrained.head import ENOUGH_TO_TUNE_ON, ridge_head
from edgecnn.training.strangers import make_strangers
from edgecnn.training.task import Task
from edgecnn_converters.batches import in_batches

# A batch of 128 pictures of 128x128.
_PIXELS_AT_ONCE = 1 << 21
_HEAD_PICTURES = 600
_LEAST_STRANGERS, _MOST_STRANGERS, _MOST_STRANGER_BYTES = 32, 8_000, 50_000_000
_SHOWINGS_OF_A_STRANGER = 4


class Trainer:
    def __init__(self, recipe: Recipe, task: Task, seed: int) -> None:
        keras.utils.set_random_seed(seed)
        self._recipe, self.task, self._seed = recipe, task, seed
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
        self._strangers = np.zeros((0, *task.shape), np.uint8)
        self._untuned: list[NDArray[Any]] = []
        self.traced_step = tf.function(self._step, autograph=False)
        self._infer = inference_of(self.net, task.shape)

    def step(self, batch: Examples, learning_rate: float, warp: float = 1.0) -> float:
        """Learn from one batch, and return its loss. `warp` scales the recipe's warps."""
        images, targets = batch.images, batch.targets
        random = np.random.default_rng([self._seed, int(self._optimizer.iterations)])
        if self.task.digits and self._recipe.augmentation and batch.truth is not None:
            images = restyle_digits(images, batch.truth, min(self._recipe.augmentation, 1), random)
        if len(self._strangers):
            strangers = random.choice(self._strangers, math.ceil(self._recipe.strangers * len(images)))
            flat = np.full((len(strangers), self.task.classes), 1 / self.task.classes, np.float32)
            images, targets = np.concatenate([images, strangers]), np.concatenate([targets, flat])
        settings = (np.asarray(value, np.float32) for value in (learning_rate, warp))
        return float(self.traced_step(images, targets, *settings))

    def make_up_strangers(self, train: Examples, steps: int) -> None:
        shown = steps * self._recipe.strangers * self._recipe.batch_size
        most = min(_MOST_STRANGERS, _MOST_STRANGER_BYTES // math.prod(self.task.shape))
        count = max(_LEAST_STRANGERS, min(most, round(shown / _SHOWINGS_OF_A_STRANGER)))
        self._strangers = make_strangers(self.task, train.images, count, np.random.default_rng(self._seed))

    def warm_start(self, train: Examples) -> None:
        """Gives a pretrained net its first head."""
        sample = train.balanced_sample(max(_HEAD_PICTURES, 5 * self.task.classes))
        ((features,),) = features_of(self.net, [self.net.layers[-1].input], [sample.images])
        head = ridge_head(features, sample.targets)
        for net in {self._net, self.net}:
            net.layers[-1].set_weights(head)
        self._untuned = self.net.get_weights()

    def temper(self, pictures: int) -> None:
        """Takes a pretrained net part of the way back, since it overfits few pictures (Wortsman et al. 2022)."""
        if (share := math.sqrt(pictures / ENOUGH_TO_TUNE_ON)) < 1:
            pairs = zip(self._untuned, self.net.get_weights(), strict=True)
            self.net.set_weights([before + share * (after - before) for before, after in pairs])

    def logits(self, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        return in_batches(self._infer, images)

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
        count, (height, width, _) = images.shape[0], self.task.shape
        parts = math.ceil(count / max(2, _PIXELS_AT_ONCE // (height * width)))
        if parts == 1:
            return self._gradients(images, targets, step, warp)
        size = math.ceil(count / parts)

        def add_part(sums: Any, part: Any) -> Any:
            rows = (part * size + tf.range(size, dtype=tf.int64)) % count
            found = self._gradients(tf.gather(images, rows), tf.gather(targets, rows), step * parts + part, warp)
            return tf.nest.map_structure(lambda total, value: total + value / parts, sums, found)

        zeros = tf.zeros(()), [tf.zeros(variable.shape) for variable in self._net.trainable_variables]
        return tf.foldl(add_part, tf.range(parts, dtype=tf.int64), zeros, parallel_iterations=1)

    def _gradients(self, images: Any, targets: Any, step: Any, warp: Any) -> tuple[Any, list[Any]]:
        recipe, task = self._recipe, self.task
        images = augment(images, tf.stack([self._seed, step]), recipe, task, warp)
        targets = targets * (1 - recipe.label_smoothing) + recipe.label_smoothing / task.classes
        with tf.GradientTape() as tape:
            logits = self._forward(images)
            if recipe.is_pretrained and task.class_sizes:
                # Logit adjustment (Menon et al. 2021): the net need not learn that a small class is unlikely.
                logits += np.log(np.maximum(task.class_sizes, 1), dtype=np.float32)
            loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(targets, logits))
            if recipe.l2:
                hidden = [layer for layer in self._net.layers[:-1] if isinstance(layer, keras.layers.Dense)]
                loss += recipe.l2 * sum(tf.nn.l2_loss(layer.kernel) for layer in hidden)
        return loss, tape.gradient(loss, self._net.trainable_variables)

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
