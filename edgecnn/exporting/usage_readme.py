"""The usage README beside an export: how to call this very file, and a picture to check an app's wiring with."""

import io
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from edgecnn.exporting.rendering import render
from edgecnn.parity.reports import markdown_text, size_text
from edgecnn.parity.results import Check
from edgecnn_converters.batches import in_batches
from edgecnn_converters.file_summary import summarize
from edgecnn_converters.io_spec import synthetic_pictures
from edgecnn_runtime import Classifier
from edgecnn_runtime.card import ModelCard
from edgecnn_runtime.pixels import array_to_image

_CANDIDATES = 12
# Two steps of fp16 at 0.5.
_LEAST_TOLERANCE = 0.001


def usage_files(check: Check, content: bytes) -> dict[Path, bytes]:
    """The picture is made up, since the note ships and the test pictures may be private."""
    classifier = Classifier(content)
    picture, expected = _most_telling_picture(classifier)
    picture_path, png = Path(f"{check.path}.png"), io.BytesIO()
    array_to_image(picture).save(png, "PNG")
    note = render(
        "usage_readme.md",
        name=check.path.name,
        check=check,
        card=classifier.card,
        precision=check.precision.title,
        size=size_text(check.bytes),
        oldest_runtime=summarize(content).oldest_runtime,
        batch="1" if check.format == "tflite" else "N",
        picture=picture_path.name,
        tolerance=_tolerance(check.precision.wiring_tolerance, expected),
        expected=zip(map(markdown_text, classifier.card.labels), expected, strict=True),
    )
    return {picture_path: png.getvalue(), Path(f"{check.path}.md"): note}


def _tolerance(usual: float, expected: NDArray[np.float32]) -> str:
    """A model that doubts made-up pictures flattens their probabilities, and its errors and a mistake's with them."""
    return f"{max(_LEAST_TOLERANCE, usual * min(1.0, 2 * float(np.ptp(expected)))):.1g}"


def _most_telling_picture(classifier: Classifier) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """The one whose output moves most under the least harmful of the usual mistakes."""
    pictures = _candidates(classifier.card)
    outputs = in_batches(classifier.run, pictures)
    mistakes = [pictures // 255, pictures.transpose(0, 2, 1, 3).reshape(pictures.shape)]
    if pictures.shape[3] == 3 and not classifier.card.front_end:
        mistakes.append(pictures[..., ::-1])
    moves = [
        np.abs(in_batches(classifier.run, np.ascontiguousarray(wrong)) - outputs).max(axis=1) for wrong in mistakes
    ]
    best = np.min(moves, axis=0).argmax()
    return pictures[best], outputs[best]


def _candidates(card: ModelCard) -> NDArray[np.uint8]:
    if "ink" not in (card.preprocessing, card.front_end):
        return synthetic_pictures(card.input_shape, _CANDIDATES)
    height, width, _ = card.input_shape
    mode, ground, ink = ("RGB", "ivory", "navy") if card.front_end else ("L", "black", "white")
    scribbles = []
    for corners in np.random.default_rng(0).uniform(0.15, 0.85, (_CANDIDATES, 4, 2)) * (width, height):
        scribbles.append(Image.new(mode, (width, height), ground))
        ImageDraw.Draw(scribbles[-1]).line(corners.ravel().tolist(), ink, width=1 + width // 20, joint="curve")
    return np.stack([np.asarray(scribble) for scribble in scribbles]).reshape(-1, *card.input_shape)
