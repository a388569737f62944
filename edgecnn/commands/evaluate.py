"""`evaluate`: the accuracy of a model or an exported file."""

from dataclasses import replace
from typing import Any

import numpy as np

from edgecnn.data import Dataset
from edgecnn.data.labels import LabelsOption, require_classes
from edgecnn.data.split_policy import JUDGING
from edgecnn.errors import DataError
from edgecnn.files import StrPath
from edgecnn.listener import SILENT, Listener
from edgecnn.metrics.scores import NearDuplicates, Score, score
from edgecnn.models.opening import open_model
from edgecnn.models.request import ModelRequest
from edgecnn_runtime.backends import Provider
from edgecnn_runtime.errors import ModelFileError


def evaluate(
    model: Any = None,
    data: StrPath | Dataset | None = None,
    *,
    scale: str | None = None,
    channels: str | None = None,
    labels: LabelsOption | None = None,
    image_size: int | None = None,
    allow_code: bool = False,
    provider: Provider = "cpu",
    listener: Listener = SILENT,
) -> Score:
    """Score a run, a saved or live Keras model, or a .tflite or .onnx file on the held-out images of `data`."""
    request = ModelRequest.find(
        model,
        data,
        listener,
        scale=scale,
        channels=channels,
        labels=labels,
        image_size=image_size,
        allow_code=allow_code,
    )
    if request.dataset is None:
        raise DataError("Accuracy needs labelled images. Give them as --data.")
    require_classes(request.dataset, "Accuracy", least=1)
    opened = open_model(request, provider, listener)
    splits = request.splits(opened.labels, JUDGING)
    assert splits
    predictions = request.answer_test(opened, splits)
    if not np.isfinite(predictions.probabilities).all():
        raise ModelFileError(f"{opened.name} returns NaN or infinity, so it has no accuracy. Check --scale.")
    alike = NearDuplicates.of(predictions, splits)
    return replace(
        score(predictions, splits.held_out), model=opened.name, data=request.data_source, near_duplicates=alike
    )
