"""The batches of a run. Each depends on the seed and its step alone, so a resumed run gets the same."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.arrays import split_of
from edgecnn.data.examples import Examples
from edgecnn.data.split import Pixels
from edgecnn.data.storage import rows_of
from edgecnn.models.runs import Run
from edgecnn.training.task import Task

# The front end costs about four training pictures, so this keeps it to an eighth of the time.
_TRAINED_PER_INKED = 30


def training_batches(train: Examples, run: Run, task: Task, first_step: int) -> Iterator[Examples]:
    recipe = run.recipe
    positions = _positions(len(train), recipe.batch_size, run.seed, first_step)
    if not (task.digits and recipe.augmentation and run.preprocessing is None):
        return map(train.take, positions)
    # In use, digits come through the ink front end, which evens out their size and strokes. So up to half do here too.
    shown = recipe.steps_for(len(train)) * recipe.batch_size
    every = max(2, math.ceil(_TRAINED_PER_INKED * len(train) / shown))
    inked = split_of(train.images[::every]).pixels(task.shape, "ink")
    return (_with_inked(train.take(batch), batch, inked, every) for batch in positions)


def _with_inked(batch: Examples, positions: NDArray[np.int64], inked: Pixels, every: int) -> Examples:
    images, has_copy = np.array(batch.images), positions % every == 0
    if has_copy.any():
        images[has_copy] = rows_of(inked, positions[has_copy] // every)
    return replace(batch, images=images)


def _positions(count: int, batch_size: int, seed: int, first_step: int) -> Iterator[NDArray[np.int64]]:
    """Full batches from one shuffled epoch after another."""
    batch_size = min(batch_size, count)
    epoch, skipped = divmod(first_step * batch_size, count)
    waiting = np.random.default_rng([seed, epoch]).permutation(count)[skipped:]
    while True:
        if len(waiting) < batch_size:
            epoch += 1
            waiting = np.concatenate([waiting, np.random.default_rng([seed, epoch]).permutation(count)])
        yield waiting[:batch_size]
        waiting = waiting[batch_size:]
