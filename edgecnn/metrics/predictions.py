"""A model's outputs on a set of pictures."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.examples import Examples
from edgecnn.data.split import Digests, first_copies


@dataclass(frozen=True, eq=False)
class Predictions(Examples):
    probabilities: NDArray[np.float32]
    blank: NDArray[np.bool_]
    """The pictures that the runtime gives no label, whatever the model says."""
    unsure_below: float = 0.0

    @cached_property
    def confidence(self) -> NDArray[np.float64]:
        """As the runtime gives it: 0 for a blank picture."""
        return np.where(self.blank, 0.0, self.probabilities.max(axis=1).astype(np.float64))

    @property
    def unsure(self) -> NDArray[np.bool_]:
        return np.asarray(self.blank | (self.confidence < self.unsure_below))

    @cached_property
    def answers(self) -> NDArray[np.intp]:
        return np.asarray(self.probabilities.argmax(axis=1))

    def correct(self, truth: NDArray[np.integer[Any]]) -> NDArray[np.bool_]:
        return np.asarray((self.answers == truth) & ~self.blank)

    @property
    def accuracy(self) -> float | None:
        """None without labels."""
        return None if self.truth is None else float(self.correct(self.truth).mean())

    @property
    def targets(self) -> NDArray[np.float32]:
        """A net that trains on predictions is distilled from them."""
        return self.probabilities

    def without_copies(self, seen: Digests | None = None) -> Self:
        """One of each set of pictures that look the same to the model, and none that looks like a `seen` one."""
        is_new = np.zeros(len(self), bool)
        is_new[first_copies(self.pixel_digests)] = True
        if seen is not None and not (was_seen := np.isin(self.pixel_digests, seen)).all():
            is_new &= ~was_seen
        return self if (is_new | self.blank).all() else self.take(np.flatnonzero(is_new | self.blank))
