"""Which of a model's outputs stands for which class of the data, from its predictions on labelled pictures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.metrics.assignment import best_assignment

Order = NDArray[np.intp]
"""The output of each class."""

# In standard errors: by how much an order that nobody suggested must beat each exchange of two classes.
_CLEAR = 2.5
# As a log-likelihood ratio, 20 to 1: by how much an expected order must beat each exchange of two outputs.
_SUPPORT = 3.0
_SHARPNESSES = 2.0 ** np.arange(-4, 6)
# Wrong labels would otherwise decide a likelihood.
_LABEL_NOISE = 0.01


@dataclass(frozen=True, eq=False)
class LabelOrder:
    order: Order
    expected: int | None
    """Which of the expected orders this is. None if the pictures contradict them all."""
    evidence: Literal["clear", "supported", "weak", "unclear"]
    """Only an expected order can be supported, or weak: the pictures neither support that nor speak against it."""
    likeliest: Order

    @classmethod
    def find(
        cls, log_probabilities: NDArray[np.float64], truth: NDArray[np.int64], classes: int, expected: Sequence[Order]
    ) -> Self:
        """`expected` is the orders that the user or custom suggests, which need less evidence than any other."""
        seen, rows = np.unique(truth, return_inverse=True)
        # A soft confusion matrix: it also places a class that never wins, and ignores a bias towards an output.
        confusion = np.stack([log_probabilities[truth == number].mean(axis=0) for number in seen])
        best = np.full(classes, -1)
        best[seen] = best_assignment(confusion)
        best[best < 0] = np.setdiff1d(np.arange(confusion.shape[1]), best)[: classes - len(seen)]
        is_clear = len(seen) == classes and _least_lead(log_probabilities[:, best], rows) >= _CLEAR

        against = [_evidence_against(order, best, log_probabilities, truth) for order in expected]
        if against and min(against) < 1:
            chosen = int(np.argmin(against))
            order = expected[chosen]
            support, is_best = _least_support(log_probabilities, order[truth]), (order == best)[seen].all()
            if is_best and support >= _SUPPORT:
                return cls(order, chosen, "clear" if is_clear else "supported", order)
            # The more exchanges there are, the further chance alone favours one of them.
            if is_best or support > -_SUPPORT - math.log(math.comb(confusion.shape[1], 2)):
                return cls(order, chosen, "unclear" if min(against) > 0.5 else "weak", best)
        return cls(best, None, "clear" if is_clear else "unclear", best)


def log_likelihoods(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of each output, from logits."""
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares = powers / powers.sum(axis=1, keepdims=True)
    return np.asarray(np.log(shares * (1 - _LABEL_NOISE) + _LABEL_NOISE / scores.shape[1]))


def _least_support(scores: NDArray[np.float64], target: NDArray[np.intp]) -> float:
    """How much likelier the labels are than with any two outputs exchanged, at the mildest temperature that fits."""
    rows = np.arange(len(target))
    fits = np.array([log_likelihoods(scores * sharpness)[rows, target].sum() for sharpness in _SHARPNESSES])
    tempered = log_likelihoods(scores * _SHARPNESSES[np.argmax(fits >= fits.max() - 0.5)])
    leads = np.zeros((scores.shape[1],) * 2)
    np.add.at(leads, target, tempered[rows, target, np.newaxis] - tempered)
    np.fill_diagonal(leads, np.inf)
    return float((leads + leads.T)[np.unique(target)].min())


def _least_lead(scores: NDArray[np.float64], truth: NDArray[np.intp]) -> float:
    """The sign test of the two classes that are told apart worst. Column i of `scores` is taken for class i."""
    votes = np.zeros((scores.shape[1],) * 2)
    np.add.at(votes, truth, np.sign(scores[np.arange(len(truth)), truth, np.newaxis] - scores))
    counts = np.bincount(truth)
    leads = (votes + votes.T) / np.sqrt(counts + counts[:, np.newaxis])
    np.fill_diagonal(leads, np.inf)
    return float(leads.min())


def _evidence_against(order: Order, best: Order, scores: NDArray[np.float64], truth: NDArray[np.int64]) -> float:
    """1 and more is a contradiction: the pictures favour `best` by more than picking it from all orders explains."""
    pictures = np.arange(len(truth))
    leads = scores[pictures, best[truth]] - scores[pictures, order[truth]]
    wins, losses = int(np.sum(leads > 0)), int(np.sum(leads < 0))
    if wins <= losses:
        return 0.0
    log_likelihood_ratio = sum(count * math.log(2 * count / (wins + losses)) for count in (wins, losses) if count)
    moved = len(np.unique(truth[leads != 0]))
    return log_likelihood_ratio / (3 + moved * math.log(scores.shape[1]) / 2)
