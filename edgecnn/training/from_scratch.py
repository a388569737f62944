"""Trains a net from random weights, on warped pictures and a few made-up ones of no class."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from edgecnn.data.arrays import split_of
from edgecnn.data.split import Pixels
from edgecnn.data.storage import rows_of
from edgecnn.listener import LayerSummary, Listener
from edgecnn.training.architectures import with_softmax
from edgecnn.training.augmentation import augment
from edgecnn.training.digit_styles import restyle_digits
from edgecnn.training.method import Batch, Method
from edgecnn.training.strangers import make_strangers
from edgecnn.training.trainer import Trainer

# The front end costs about four training pictures, so this keeps it to an eighth of the time.
_TRAINED_PER_INKED = 30
_LEAST_STRANGERS, _MOST_STRANGERS, _MOST_STRANGER_BYTES = 32, 8_000, 50_000_000
_SHOWINGS_OF_A_STRANGER = 4


class FromScratch(Method):
    trained_per_validated = 6

    def _make_trainer(self) -> Trainer:
        recipe, task = self.run.recipe, self.task
        return Trainer(recipe, task, self.run.seed, partial(augment, recipe=recipe, task=task))

    def start(self, listener: Listener) -> list[LayerSummary]:
        recipe, shown = self.run.recipe, self.steps * self.run.recipe.batch_size
        self._strangers: Pixels | None = None
        self._inked: Pixels | None = None
        if recipe.strangers:
            most = min(_MOST_STRANGERS, _MOST_STRANGER_BYTES // math.prod(self.task.shape))
            count = max(_LEAST_STRANGERS, min(most, round(shown * recipe.strangers / _SHOWINGS_OF_A_STRANGER)))
            self._strangers = make_strangers(self.task, self.train.images, count, np.random.default_rng(self.run.seed))
        # In use, digits come through the ink front end, which evens out their size and strokes. So up to half do here.
        self._every = max(2, math.ceil(_TRAINED_PER_INKED * len(self.train) / shown))
        if self.task.digits and recipe.augmentation and self.run.preprocessing is None:
            self._inked = split_of(self.train.images[:: self._every]).pixels(self.task.shape, "ink")
        layers = self.trainer.net.layers
        return [LayerSummary(type(x).__name__, tuple(x.output.shape[1:]), x.count_params()) for x in layers]

    def batches(self, first_step: int) -> Iterator[Batch]:
        recipe, classes = self.run.recipe, self.task.classes
        for positions, random in self._positions(first_step):
            batch = self.train.take(positions)
            images, targets = batch.images, batch.targets
            if self._inked is not None and (has_copy := positions % self._every == 0).any():
                images[has_copy] = rows_of(self._inked, positions[has_copy] // self._every)
            if self.task.digits and recipe.augmentation:
                images = restyle_digits(images, batch.pictures.classes, min(recipe.augmentation, 1), random)
            if self._strangers is not None:
                strangers = random.choice(self._strangers, math.ceil(recipe.strangers * len(images)))
                flat = np.full((len(strangers), classes), 1 / classes, np.float32)
                images, targets = np.concatenate([images, strangers]), np.concatenate([targets, flat])
            yield images, targets

    def finished_net(self) -> tuple[Any, float]:
        return with_softmax(self.trainer.net, self.task.shape), 0.0
