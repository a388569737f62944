"""What the report shows of a model's answers: sample inputs, mistakes and confusions."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edgecnn.metrics.predictions import Predictions

SHOWN = 24
_THUMBNAIL = (96, 96)
_MOST_CLASSES_IN_A_TABLE = 20


@dataclass(frozen=True)
class Figure:
    source: str
    caption: str
    detail: str = ""


@dataclass(frozen=True)
class Confusion:
    counts: list[list[int]] | None
    """None where there are too many classes to read a table of them."""
    picture: str
    commonest: list[tuple[str, str, int]]
    """The label, the answer given for it, and how often."""


def figure(image: NDArray[np.uint8], caption: str, detail: str = "") -> Figure:
    picture = Image.fromarray(image[:, :, 0] if image.shape[2] == 1 else image)
    picture.thumbnail(_THUMBNAIL)
    return Figure(_data_url(picture), caption, detail)


def samples(predictions: Predictions) -> list[Figure]:
    """One of each class in turn."""
    classes = predictions.answers if predictions.truth is None else predictions.truth
    members = [np.flatnonzero(classes == number) for number in np.unique(classes)[:SHOWN]]
    rounds = SHOWN // len(members)
    chosen = [positions[turn] for turn in range(rounds) for positions in members if turn < len(positions)]
    return [figure(predictions.images[i], predictions.labels[classes[i]]) for i in chosen]


def surest_mistakes(predictions: Predictions, truth: NDArray[np.int64]) -> list[Figure]:
    given, confidence = predictions.answers, predictions.probabilities.max(axis=1)
    wrong = np.flatnonzero((given != truth) & np.isfinite(confidence))
    return [
        figure(
            predictions.images[i],
            f"{predictions.labels[given[i]]}, {confidence[i]:.0%}",
            f"is {predictions.labels[truth[i]]}",
        )
        for i in wrong[np.argsort(-confidence[wrong], kind="stable")[:SHOWN]]
    ]


def confusion(predictions: Predictions, truth: NDArray[np.int64]) -> Confusion:
    labels = predictions.labels
    cells, totals = np.unique(np.stack([truth, predictions.answers], axis=1), axis=0, return_counts=True)
    counts = np.zeros((len(labels), len(labels)), np.int32)
    counts[cells[:, 0], cells[:, 1]] = totals
    # The root, so that a few mistakes show beside a full diagonal.
    darkness = np.sqrt(counts / counts.sum(axis=1, keepdims=True).clip(1), dtype=np.float32)
    mistakes = [
        (labels[row], labels[column], int(n)) for (row, column), n in zip(cells, totals, strict=True) if row != column
    ]
    return Confusion(
        counts.tolist() if len(labels) <= _MOST_CLASSES_IN_A_TABLE else None,
        _data_url(Image.fromarray((255 - 255 * darkness).astype(np.uint8))),
        sorted(mistakes, key=lambda mistake: -mistake[2])[:10],
    )


def _data_url(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
