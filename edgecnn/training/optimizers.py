"""Optimizers and learning-rate schedules."""

import math
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from edgecnn.models.recipe import Optimizer, Schedule


class Muon(keras.optimizers.Adam):  # type: ignore[misc]
    """Orthogonalized momentum (Jordan et al. 2024) for convolution kernels, and Adam for the rest.

    A BatchNorm follows each of our convolutions, so a kernel's length means nothing. It is held fixed, which makes the
    learning rate the angle that a step turns it by, and weight decay needless. Keras's own Muon has no such mode.
    """

    MOMENTUM = 0.8
    ADAM_SHARE = 0.15
    ITERATIONS = 3

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if len(variable.shape) < 4:
            super().update_step(gradient, variable, learning_rate * self.ADAM_SHARE)
            return
        stored = self._momentums[self._get_variable_index(variable)]
        momentum = self.MOMENTUM * stored + gradient
        self.assign(stored, momentum)
        filters = variable.shape[-1]
        direction = self._orthogonalize(tf.reshape(gradient + self.MOMENTUM * momentum, (-1, filters)))
        kernel = tf.nn.l2_normalize(variable) * math.sqrt(filters)
        self.assign(variable, kernel - learning_rate * tf.reshape(direction, variable.shape))

    def _orthogonalize(self, matrix: Any) -> Any:
        """Newton-Schulz steps, which push every singular value towards 1."""
        matrix = tf.nn.l2_normalize(matrix)
        for _ in range(self.ITERATIONS):
            gram = tf.matmul(matrix, matrix, transpose_a=True)
            matrix = 3.4445 * matrix + matrix @ (2.0315 * (gram @ gram) - 4.775 * gram)
        return matrix


class RelativeAdam(keras.optimizers.Adam):  # type: ignore[misc]
    """Each filter of a convolution takes steps in proportion to its size.

    With BatchNorm folded into them, a pretrained net's filters differ a thousandfold in size. At one learning rate for
    all, the small ones are wrecked while the large ones stand still.
    """

    USUAL_SIZE = 0.1

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if len(variable.shape) == 4:
            within_a_filter = (0, 1, 3) if variable.shape[3] == 1 else (0, 1, 2)
            sizes = tf.sqrt(tf.reduce_mean(tf.square(variable), within_a_filter, keepdims=True))
            learning_rate = learning_rate * sizes / self.USUAL_SIZE
        super().update_step(gradient, variable, learning_rate)


OPTIMIZERS: dict[Optimizer, Callable[[], Any]] = {
    "adam": lambda: keras.optimizers.Adam(epsilon=1e-8),
    "muon": Muon,
    "relative-adam": lambda: RelativeAdam(epsilon=1e-8),
    "rmsprop": lambda: keras.optimizers.RMSprop(rho=0.9, epsilon=1e-10),
    "sgd": keras.optimizers.SGD,
}

SCHEDULES: dict[Schedule, Callable[[int, int], float]] = {
    "constant": lambda step, steps: 1.0,
    "cosine": lambda step, steps: min((step + 1) / (0.1 * steps), 1) * (1 + math.cos(math.pi * step / steps)) / 2,
    "staircase": lambda step, steps: 0.95 ** (step // 1_000),
    "triangle": lambda step, steps: min((step + 1) / (0.03 * steps), 1 - step / steps),
}
"""The share of the recipe's learning rate to use at a step."""
