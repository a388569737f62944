"""Draws test sets from a pool of real outputs, plants faults in them, and counts the real gate's verdicts."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, takewhile

import numpy as np

from edgecnn.data.arrays import split_of
from edgecnn.metrics.predictions import Predictions
from edgecnn.parity.checks import judge
from edgecnn.parity.comparison import COMPARED_PICTURES, Comparison
from edgecnn_runtime.precision import INT8

BUDGET = 0.005
CONFIDENCES = {"as trained": 1.0, "overconfident": 3.0, "underconfident": 1 / 3}
# Among 10,000, luck alone can double the drop that noise causes.
_PAIRS = 30_000


@dataclass(frozen=True)
class Pool:
    """An original's and a file's log-probabilities on all the pictures that there are."""

    truth: np.ndarray
    original: np.ndarray
    export: np.ndarray
    eight_bit: bool = False
    """Whether the file rounds its probabilities to 256 steps, as an int8 softmax does."""

    @cached_property
    def drop(self) -> float:
        export = _softmax(self.export, True) if self.eight_bit else self.export
        before, after = (np.sum(scores.argmax(axis=1) == self.truth) for scores in (self.original, export))
        return float((before - after) / len(self.truth))

    def sharpened(self, factor: float) -> "Pool":
        return replace(self, original=self.original * factor, export=self.export * factor)

    def with_eight_bit_outputs(self) -> "Pool":
        return replace(self, eight_bit=True)

    def in_pairs(self) -> "Pool":
        """Two pictures side by side, with a class for each pair of classes."""
        left, right = np.random.default_rng(0).integers(len(self.truth), size=(2, _PAIRS))
        original, export = (
            (logits[left, :, None] + logits[right, None]).reshape(_PAIRS, -1) for logits in (self.original, self.export)
        )
        truth = self.truth[left] * self.export.shape[1] + self.truth[right]
        return replace(self, truth=truth, original=original, export=export)


HEADS: dict[str, Callable[[Pool], Pool]] = {
    **{name: lambda pool, factor=factor: pool.sharpened(factor) for name, factor in CONFIDENCES.items()},
    "flat": lambda pool: pool.sharpened(1 / 30),
    "100 classes": Pool.in_pairs,
    "8-bit outputs": Pool.with_eight_bit_outputs,
    "8-bit, overconfident": lambda pool: pool.sharpened(3).with_eight_bit_outputs(),
    "8-bit, flat": lambda pool: pool.sharpened(1 / 10).with_eight_bit_outputs(),
    "8-bit, flat, 100 classes": lambda pool: pool.in_pairs().sharpened(1 / 10).with_eight_bit_outputs(),
}


def planted_faults(faithful: Pool) -> Iterator[tuple[str, Pool]]:
    """Noise, bias and ties are as small as still loses the budget, which is the hardest case for the gate."""
    random, (count, classes) = np.random.default_rng(0), faithful.export.shape

    def plus(error: np.ndarray) -> Pool:
        return least_that_loses(BUDGET, lambda size: replace(faithful, export=faithful.export + size * error))

    yield "noise", plus(random.normal(size=(count, classes)))
    for favoured in random.permutation(classes)[:3]:
        yield "bias", plus(np.eye(classes)[favoured])
    # A struck picture gets another picture's outputs, so nothing about them looks odd.
    struck = random.permutation(count)[: round(count / 100)]
    export = faithful.export.copy()
    export[struck] = export[random.permutation(count)[: len(struck)]]
    yield "rare", replace(faithful, export=export)
    if faithful.eight_bit:
        yield "ties", least_that_loses(BUDGET, lambda size: faithful.sharpened(1 / (100 * size)))


def verdicts(pool: Pool, images: int, draws: int, labelled: bool = True) -> Counter:
    """The gate gets int8's tolerances and no noise floor, so it is as lenient as it ever is."""
    random, found = np.random.default_rng(images), Counter()
    original, export = _softmax(pool.original), _softmax(pool.export, pool.eight_bit)
    for _ in range(draws):
        test, others = np.split(random.permutation(len(pool.truth))[: max(images, COMPARED_PICTURES)], [images])
        before, after = (
            _predictions(side[test], pool.truth[test] if labelled else None) for side in (original, export)
        )
        more = (_predictions(original[others]), _predictions(export[others])) if len(others) else None
        found[judge(Comparison(before, after, BUDGET, INT8, noise_floor=np.inf, others=more)).verdict] += 1
    return found


def verdicts_on_new_version(pool: Pool, images: int, draws: int, budget: float) -> Counter:
    """With replacement, so that a small pool varies as much as new pictures would."""
    random, sides = np.random.default_rng(images), (_softmax(pool.original), _softmax(pool.export))
    pairs = (
        Comparison(*(_predictions(side[test], pool.truth[test]) for side in sides), budget, retrained=True)
        for test in random.integers(len(pool.truth), size=(draws, images))
    )
    return Counter(judge(pair).verdict for pair in pairs)


def least_that_loses(drop: float, harmed: Callable[[float], Pool]) -> Pool:
    """The least harm from which on this much is lost. Below it, only luck with a few near ties can lose as much."""
    size = 100.0
    # In large steps while the loss is far off.
    while size > 1e-3 and harmed(size / 1.5).drop >= drop + 0.01:
        size /= 1.5
    ever_less = map(harmed, size / 1.03 ** np.arange(1, 200))
    return deque(chain([harmed(size)], takewhile(lambda pool: pool.drop >= drop, ever_less)), maxlen=1).pop()


def _softmax(logits: np.ndarray, eight_bit: bool = False) -> np.ndarray:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    probabilities = (powers / powers.sum(axis=1, keepdims=True)).astype(np.float32)
    return np.rint(probabilities * 256).clip(0, 255) / 256 if eight_bit else probabilities


def _predictions(probabilities: np.ndarray, truth: np.ndarray | None = None) -> Predictions:
    (count, classes), images = probabilities.shape, np.zeros((len(probabilities), 1, 1, 1), np.uint8)
    labels = tuple(map(str, range(classes)))
    return Predictions(labels, split_of(images, truth), images, probabilities, np.zeros(count, bool))
