"""Works out, from labelled images, how a stranger's model wants its pixels and what its outputs stand for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from edgecnn.data import Dataset
from edgecnn.data.labels import likely_orders
from edgecnn.errors import DataError, UsageError
from edgecnn.listener import Listener
from edgecnn.models.model import Model
from edgecnn_converters.conventions import InputConvention

AnyModel = TypeVar("AnyModel", bound=Model)

_IMAGES = 600
_SCALE_ADVICE = "Give --scale: 0..1, 0..255, -1..1, or MEAN/DEVIATION"


@dataclass(frozen=True)
class _Trial:
    scale: InputConvention
    labels: tuple[str, ...]
    images: int
    loss: float
    accuracy: float
    near_chance: bool

    def clearly_beats(self, other: "_Trial") -> bool:
        """By half as much again, and by more than a few unlucky images would make up."""
        return other.loss > 1.5 * self.loss and (other.loss - self.loss) * self.images > 15


def identify(model: AnyModel, dataset: Dataset | None, listener: Listener) -> AnyModel:
    """The model with its input convention and labels: each as given, else as measured. It raises rather than guess."""
    name, io, labels = model.name, model.io, model.labels
    scale = model.convention if len(model.conventions) == 1 else None
    if labels and len(labels) != io.classes:
        raise UsageError(f"{name} tells {io.classes} classes apart, and --labels names {len(labels)}.")
    if dataset is None or not dataset.classes:
        if scale is None:
            raise UsageError(f"Without labelled --data, nothing shows how {name} wants its pixels. {_SCALE_ADVICE}.")
        return replace(model, labels=labels or tuple(map(str, range(io.classes))))
    if scale and labels:
        return model
    orders = [labels] if labels else likely_orders(dataset.classes, io.classes)
    if not orders:
        raise DataError(
            f"{name} tells {io.classes} classes apart, and {dataset.source} has {len(dataset.classes)}. "
            "Name the model's classes with --labels."
        )

    # Training images where there are any: test data is kept for the verdict.
    sample = (dataset.train or dataset.held_out).balanced_sample(_IMAGES)
    images = model.read(sample)
    assert sample.labels is not None
    dataset.for_labels(orders[0])
    truths = [
        np.array([order.index(c) if c in order else -1 for c in dataset.classes])[sample.labels] for order in orders
    ]

    def attempt(candidate: InputConvention) -> _Trial:
        scores = np.nan_to_num(replace(model, conventions=(candidate,)).predict(images)).astype(np.float64)
        trials = [_trial(candidate, order, scores, truth) for order, truth in zip(orders, truths, strict=True)]
        return max(trials, key=lambda trial: trial.accuracy)

    trials = sorted(map(attempt, model.conventions), key=lambda trial: (trial.near_chance, trial.loss))
    best = trials[0]
    if scale is None:
        standard = InputConvention(*(tuple(figure(images, axis=(0, 1, 2)).tolist()) for figure in (np.mean, np.std)))
        _check_scale_is_clear(name, trials, attempt(standard) if min(standard.deviation) > 0 else best)
    if best.near_chance:
        raise near_chance_error(name, best.accuracy, dataset.source)
    if scale is None:
        others = ", ".join(f"{trial.loss:.2f} at {trial.scale}" for trial in trials[1:])
        listener.note(f"Input scaling: {best.scale} (loss {best.loss:.2f}, against {others}).")
    if not labels:
        mapping = ", ".join(f"{number} = {label}" for number, label in enumerate(best.labels))
        listener.note(f"Outputs, confirmed at {best.accuracy:.1%} accuracy: {mapping}.")
    return replace(model, conventions=(best.scale,), labels=best.labels)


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


def _trial(
    scale: InputConvention, labels: tuple[str, ...], scores: NDArray[np.float64], truth: NDArray[np.int64]
) -> _Trial:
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
