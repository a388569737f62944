"""The test pictures that the report shows: samples, mistakes and changed answers."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edgecnn.metrics.predictions import Predictions
from edgecnn.parity.results import Check
from edgecnn.report.names import words_of
from edgecnn_runtime.pixels import array_to_image

_SHOWN = 12
_WEAK_CLASSES, _OF_A_WEAK_CLASS = 5, 6
_THUMBNAIL = (160, 160)
_LARGEST_PIXELATED = 64


@dataclass(frozen=True)
class Figure:
    source: str
    is_tiny: bool
    """Whether its pixels are to be shown as squares."""
    name: str
    facts: dict[str, str]
    """The caption's lines, each with its heading."""

    @property
    def longest_word(self) -> int:
        return max((len(word) for fact in self.facts.values() for word in words_of(fact)), default=0)


def samples(predictions: Predictions) -> list[Figure]:
    """One of each class in turn."""
    heading, classes = ("Answer", predictions.answers) if predictions.truth is None else ("Label", predictions.truth)
    members = [np.flatnonzero(classes == number) for number in np.unique(classes)[:_SHOWN]]
    chosen = [positions[turn] for turn in range(_SHOWN) for positions in members if turn < len(positions)]
    return [_figure(predictions, i, {heading: predictions.labels[classes[i]]}) for i in chosen[:_SHOWN]]


def mistakes(
    predictions: Predictions, truth: NDArray[np.int64], weakest: Sequence[int]
) -> tuple[dict[int, list[Figure]], list[Figure]]:
    """The most confident ones of each of the weakest classes, and then of all that are left."""
    labels, given, confidence = predictions.labels, predictions.answers, predictions.probabilities.max(axis=1)
    wrong = np.flatnonzero((given != truth) & np.isfinite(confidence) & ~predictions.blank)
    wrong = wrong[np.argsort(-confidence[wrong], kind="stable")]

    def figure(i: int, **facts: str) -> Figure:
        return _figure(predictions, i, {**facts, "Answer": labels[given[i]], "Confidence": f"{confidence[i]:.0%}"})

    by_class = {number: wrong[truth[wrong] == number][:_OF_A_WEAK_CLASS] for number in weakest[:_WEAK_CLASSES]}
    left = wrong[~np.isin(wrong, [i for shown in by_class.values() for i in shown])]
    return (
        {number: list(map(figure, shown)) for number, shown in by_class.items() if len(shown)},
        [figure(i, Label=labels[truth[i]]) for i in left[:_SHOWN]],
    )


def changed_answers(check: Check) -> list[Figure]:
    return [
        _figure(check.predictions, c.position, {"Label": c.label, "Original": c.original, "File": c.export})
        for c in check.changed[:_SHOWN]
    ]


def _data_url(picture: Image.Image, format: str) -> str:
    file = io.BytesIO()
    picture.save(file, format)
    return f"data:{Image.MIME[format]};base64,{base64.b64encode(file.getvalue()).decode()}"


def _figure(predictions: Predictions, position: int, facts: dict[str, str | None]) -> Figure:
    return figure_of(predictions.images[position], predictions.pictures.name(position), facts)


def figure_of(pixels: NDArray[np.uint8], name: str, facts: Mapping[str, str | None]) -> Figure:
    picture = array_to_image(pixels).copy()
    picture.thumbnail(_THUMBNAIL)
    is_tiny = max(picture.size) <= _LARGEST_PIXELATED
    known = {heading: fact for heading, fact in facts.items() if fact is not None}
    return Figure(_data_url(picture, "PNG" if is_tiny else "JPEG"), is_tiny, name, known)
