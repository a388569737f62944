"""`evaluate`: the accuracy of a model or an exported file."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecnn.answers import Answers, Score, score
from edgecnn.data import Dataset, Split
from edgecnn.errors import DataError
from edgecnn.files import StrPath
from edgecnn.identify import identify
from edgecnn.labels import LabelsOption
from edgecnn.listener import SILENT, Listener
from edgecnn.model_file import ModelFile, is_model_file
from edgecnn.original import Origin
from edgecnn_runtime.backends import Provider
from edgecnn_runtime.errors import ModelFileError


def evaluate(
    model: Any = None,
    data: StrPath | Dataset | None = None,
    *,
    scale: str | None = None,
    labels: LabelsOption | None = None,
    image_size: int | None = None,
    allow_code: bool = False,
    provider: Provider = "cpu",
    listener: Listener = SILENT,
) -> Score:
    """Score a run, a saved or live Keras model, or a .tflite or .onnx file on the held-out images of `data`."""
    origin = Origin.find(
        model, data, listener, scale=scale, labels=labels, image_size=image_size, allow_code=allow_code
    )
    if origin.dataset is None or not origin.dataset.classes:
        raise DataError("Accuracy needs labelled images. Give them as --data.")
    is_file = is_model_file(model)
    answers = _answers_of_file(origin, provider, listener) if is_file else _answers_of_model(origin, listener)
    if not np.isfinite(answers.probabilities).all():
        raise ModelFileError(f"{origin.model} returns NaN or infinity, so it has no accuracy. Check --scale.")
    return score(answers)


def _answers_of_model(origin: Origin, listener: Listener) -> Answers:
    source = origin.open(None if origin.run else "resize", listener)
    split, truth = _labelled(origin, source.card.labels)
    images = origin.pixels(split, source.card.input_shape, source.card.preprocessing)
    return Answers(source.card.labels, images, truth, source.predict(images))


def _answers_of_file(origin: Origin, provider: Provider, listener: Listener) -> Answers:
    file = ModelFile.open(origin.model, provider, origin.data_shape())
    card, predict = file.card, partial(ModelFile.predict, file)
    preprocessing = card.preprocessing if card else "resize"
    known_labels = card.labels if card else origin.labels
    scale, labels = identify(
        str(file.path),
        file.contract,
        predict,
        origin.dataset,
        file.scale or origin.scale or file.calibrated_scale,
        known_labels,
        "resize",
        listener,
    )
    split, truth = _labelled(origin, labels)
    images = split.pixels(file.contract.shape, preprocessing, adapt=bool(card and card.front_end))
    return Answers(labels, images, truth, predict(scale, images))


def _labelled(origin: Origin, labels: tuple[str, ...]) -> tuple[Split, NDArray[np.int64]]:
    split = origin.held_out(labels)
    if split is None or split.labels is None:
        raise DataError("The test images have no labels, so there is no accuracy to measure.")
    return split, split.labels
