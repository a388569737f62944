"""Works out, from labelled images, how a stranger's model wants its pixels and what its outputs stand for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgecnn.data import Dataset
from edgecnn.errors import DataError, UsageError
from edgecnn.labels import likely_orders
from edgecnn.listener import Listener
from edgecnn_converters.contract import Contract
from edgecnn_converters.scaling import USUAL_SCALES, Scale
from edgecnn_runtime.card import Preprocessing

Predict = Callable[[Scale, NDArray[np.uint8]], NDArray[np.float32]]

_IMAGES = 600
_SCALE_ADVICE = "Give --scale: 0..1, 0..255, -1..1, or MEAN/DEVIATION"


@dataclass(frozen=True)
class _Trial:
    scale: Scale
    labels: tuple[str, ...]
    images: int
    loss: float
    accuracy: float
    near_chance: bool

    def clearly_beats(self, other: "_Trial") -> bool:
        """By half as much again, and by more than a few unlucky images would make up."""
        return other.loss > 1.5 * self.loss and (other.loss - self.loss) * self.images > 15


def identify(
    name: str,
    contract: Contract,
    predict: Predict,
    dataset: Dataset | None,
    scale: Scale | None,
    labels: tuple[str, ...] | None,
    preprocessing: Preprocessing,
    listener: Listener,
) -> tuple[Scale, tuple[str, ...]]:
    """The scaling and the labels: each as given, else as measured. It raises rather than guess."""
    if labels and len(labels) != contract.classes:
        raise UsageError(f"{name} tells {contract.classes} classes apart, and --labels names {len(labels)}.")
    if dataset is None or not dataset.classes:
        if scale is None:
            raise UsageError(f"Without labelled --data, nothing shows how {name} wants its pixels. {_SCALE_ADVICE}.")
        return scale, labels or tuple(map(str, range(contract.classes)))
    if scale and labels:
        return scale, labels
    orders = [labels] if labels else likely_orders(dataset.classes, contract.classes)
    if not orders:
        raise DataError(
            f"{name} tells {contract.classes} classes apart, and {dataset.source} has {len(dataset.classes)}. "
            "Name the model's classes with --labels."
        )

    # Training images where there are any: test data is kept for the verdict.
    sample = (dataset.train or dataset.held_out).balanced_sample(_IMAGES)
    images = sample.pixels(contract.shape, preprocessing)
    assert sample.labels is not None
    dataset.for_labels(orders[0])
    truths = [
        np.array([order.index(c) if c in order else -1 for c in dataset.classes])[sample.labels] for order in orders
    ]

    def attempt(candidate: Scale) -> _Trial:
        scores = np.nan_to_num(predict(candidate, images)).astype(np.float64)
        trials = [_trial(candidate, order, scores, truth) for order, truth in zip(orders, truths, strict=True)]
        return max(trials, key=lambda trial: trial.accuracy)

    trials = sorted(map(attempt, [scale] if scale else USUAL_SCALES), key=lambda trial: (trial.near_chance, trial.loss))
    best = trials[0]
    if scale is None:
        standard = Scale(*(tuple(figure(images, axis=(0, 1, 2)).tolist()) for figure in (np.mean, np.std)))
        _check_scale_is_clear(name, trials, attempt(standard) if min(standard.deviation) > 0 else best)
    if best.near_chance:
        raise near_chance_error(name, best.accuracy, dataset.source)
    if scale is None:
        others = ", ".join(f"{trial.loss:.2f} at {trial.scale}" for trial in trials[1:])
        listener.note(f"Input scaling: {best.scale} (loss {best.loss:.2f}, against {others}).")
    if labels is None:
        mapping = ", ".join(f"{number} = {label}" for number, label in enumerate(best.labels))
        listener.note(f"Outputs, confirmed at {best.accuracy:.1%} accuracy: {mapping}.")
    return best.scale, best.labels


def is_near_chance(answers: NDArray[np.intp], labels: NDArray[np.int64], classes: int, doubt: float = 0.0) -> bool:
    """By the mean accuracy of the classes, which always giving the commonest answer does not raise."""
    present = np.unique(labels)
    chance = 1 / (len(present) if len(present) > 1 else classes)
    balanced = np.mean([np.mean(answers[labels == label] == label) for label in present])
    return bool(balanced + doubt < chance + 0.15 * (1 - chance))


def near_chance_error(name: str, accuracy: float, data: str) -> DataError:
    return DataError(
        f"{name} scores {accuracy:.1%} on {data}, which is near chance, so nothing can be proven with it. "
        "Check that this is the model's own kind of data, and check --scale and --labels."
    )


def _trial(scale: Scale, labels: tuple[str, ...], scores: NDArray[np.float64], truth: NDArray[np.int64]) -> _Trial:
    answers = scores.argmax(axis=1)
    losses = -np.log(np.maximum(scores, 1e-30))
    # One mistake more than was seen: too large a scale only makes a net surer, which costs nothing until it errs.
    total = losses[np.arange(len(truth)), truth].sum() + np.sort(losses, axis=1)[:, 1].mean()
    accuracy, near_chance = float(np.mean(answers == truth)), is_near_chance(answers, truth, len(labels))
    return _Trial(scale, labels, len(truth), float(total / len(truth)), accuracy, near_chance)


def _check_scale_is_clear(name: str, usual: Sequence[_Trial], standardized: _Trial) -> None:
    best = usual[0]
    if not standardized.near_chance and (best.near_chance or standardized.clearly_beats(best)):
        raise UsageError(
            f"{name} seems to want standardized pixels: its loss is {standardized.loss:.2f} with this data's mean and "
            f"deviation, and {best.loss:.2f} at {best.scale}. Give its own, or try --scale {standardized.scale}."
        )
    for rival in usual[1:]:
        if not (rival.near_chance or best.clearly_beats(rival)):
            raise UsageError(
                f"It is unclear how {name} wants its pixels: its loss on {best.images} images is {best.loss:.2f} "
                f"at {best.scale} and {rival.loss:.2f} at {rival.scale}. {_SCALE_ADVICE}."
            )
