"""Draws test sets from a pool of real outputs, plants faults in them, and counts the real gate's verdicts."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from edgecnn.data.arrays import split_of
from edgecnn.metrics.predictions import Predictions
from edgecnn.parity.checks import judge
from edgecnn.parity.comparison import COMPARED_PICTURES, Comparison
from edgecnn_runtime.precision import INT8

BUDGET = 0.005
CONFIDENCES = {"as trained": 1.0, "overconfident": 3.0, "underconfident": 1 / 3}


@dataclass(frozen=True)
class Pool:
    """An original's and a file's log-probabilities on all the pictures that there are."""

    truth: np.ndarray
    original: np.ndarray
    export: np.ndarray

    @property
    def drop(self) -> float:
        before, after = (np.mean(logits.argmax(axis=1) == self.truth) for logits in (self.original, self.export))
        return float(before - after)

    def sharpened(self, factor: float) -> "Pool":
        return replace(self, original=self.original * factor, export=self.export * factor)


def planted_faults(faithful: Pool) -> Iterator[tuple[str, Pool]]:
    """Noise and bias are as small as still loses the budget, which is the hardest case for the gate."""
    random, (count, classes) = np.random.default_rng(0), faithful.export.shape
    noise = random.normal(size=(count, classes))
    yield "noise", _just_over_budget(faithful, lambda size: size * noise)
    for favoured in random.permutation(classes)[:3]:
        yield "bias", _just_over_budget(faithful, lambda size, favoured=favoured: size * np.eye(classes)[favoured])
    # A struck picture gets another picture's outputs, so nothing about them looks odd.
    struck = random.permutation(count)[: round(count / 100)]
    export = faithful.export.copy()
    export[struck] = export[random.permutation(count)[: len(struck)]]
    yield "rare", replace(faithful, export=export)


def verdicts(pool: Pool, images: int, draws: int, labelled: bool = True) -> Counter:
    """The gate gets int8's tolerances and no noise floor, so it is as lenient as it ever is."""
    random, found = np.random.default_rng(images), Counter()
    original, export = (_predictions(logits) for logits in (pool.original, pool.export))
    for _ in range(draws):
        test, others = np.split(random.permutation(len(pool.truth))[: max(images, COMPARED_PICTURES)], [images])
        before, after = original.take(test), export.take(test)
        if labelled:
            pictures = replace(before.pictures, labels=pool.truth[test])
            before, after = replace(before, pictures=pictures), replace(after, pictures=pictures)
        more = (original.take(others), export.take(others)) if len(others) else None
        found[judge(Comparison(before, after, BUDGET, INT8, noise_floor=np.inf, others=more)).verdict] += 1
    return found


def _just_over_budget(pool: Pool, error: Callable[[float], np.ndarray]) -> Pool:
    """The least size from which on the budget is lost. Below it, only luck with a few near ties can lose as much."""
    sizes = 30 / 1.03 ** np.arange(250)
    harmed = (replace(pool, export=pool.export + error(size)) for size in sizes)
    return deque(takewhile(lambda candidate: candidate.drop >= BUDGET, harmed), maxlen=1).pop()


def _predictions(logits: np.ndarray) -> Predictions:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    images, labels = np.zeros((len(logits), 1, 1, 1), np.uint8), tuple(map(str, range(logits.shape[1])))
    probabilities = (powers / powers.sum(axis=1, keepdims=True)).astype(np.float32)
    return Predictions(labels, split_of(images), images, probabilities, np.zeros(len(logits), bool))
