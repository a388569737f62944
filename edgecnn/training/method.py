"""What differs between training from scratch and fine-tuning. The loop and the job know only this interface."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.examples import Examples
from edgecnn.data.split import Pixels
from edgecnn.listener import LayerSummary, Listener
from edgecnn.models.runs import Run
from edgecnn.training.task import Task
from edgecnn.training.trainer import Trainer

Batch = tuple[Pixels, NDArray[np.float32]]
"""Images and their targets."""


class Method(ABC):
    trained_per_validated: ClassVar[int]
    """Pictures. It keeps validation to about a twentieth of a short run's time."""
    trainer: Trainer
    learns_validation = False

    def __init__(self, run: Run, train: Examples, validation: Examples) -> None:
        """Builds the net, which can still refuse the data, and writes nothing."""
        self.run, self.train, self.validation = run, train, validation
        self.task, self.steps = Task.of(train), run.recipe.steps_for(len(train))
        self.trainer = self._make_trainer()

    @abstractmethod
    def _make_trainer(self) -> Trainer: ...

    @abstractmethod
    def start(self, listener: Listener) -> list[LayerSummary]:
        """Whatever comes before the first step, also on resuming. Returns the net's outline."""

    @abstractmethod
    def batches(self, first_step: int) -> Iterator[Batch]:
        """Each depends on the seed and its step alone, so a resumed run gets the same."""

    def settle(self) -> None:  # noqa: B027
        """Whatever comes after the last step."""

    @abstractmethod
    def finished_net(self) -> tuple[Any, float]:
        """Plain Keras, from pixels of 0..255 to probabilities, and the least that its threshold for unsure may be."""

    def learn_validation(self) -> None:  # noqa: B027
        """If `learns_validation`, it is called once everything has been measured on those pictures."""

    def _positions(self, first_step: int) -> Iterator[tuple[NDArray[np.int64], np.random.Generator]]:
        """Full batches from one shuffled epoch after another, each with its own random numbers."""
        count, seed = len(self.train), self.run.seed
        batch_size = min(self.run.recipe.batch_size, count)
        epoch, skipped = divmod(first_step * batch_size, count)
        waiting = np.random.default_rng([seed, epoch]).permutation(count)[skipped:]
        for step in range(first_step, self.steps):
            if len(waiting) < batch_size:
                epoch += 1
                waiting = np.concatenate([waiting, np.random.default_rng([seed, epoch]).permutation(count)])
            yield waiting[:batch_size], np.random.default_rng([seed, step])
            waiting = waiting[batch_size:]
