"""`evaluate`: the accuracy of a model or an exported file."""

from dataclasses import replace

import numpy as np

from edgecnn.data import DataOption, with_label_column
from edgecnn.data.labels import LabelsOption, require_classes
from edgecnn.data.split_policy import JUDGING
from edgecnn.errors import DataError
from edgecnn.files import StrPath, check_report_paths
from edgecnn.listener import SILENT, Listener
from edgecnn.metrics.scores import NearDuplicates, Score, score
from edgecnn.models.opening import open_model
from edgecnn.models.request import Channels, ModelHints, ModelOption, ModelRequest
from edgecnn.report.page import write_report
from edgecnn_runtime.backends import Provider
from edgecnn_runtime.errors import ModelFileError


def evaluate(
    model: ModelOption | None = None,
    data: DataOption | None = None,
    *,
    label_column: str | None = None,
    scale: str | None = None,
    channels: Channels | None = None,
    labels: LabelsOption | None = None,
    image_size: int | None = None,
    allow_code: bool = False,
    provider: Provider = "cpu",
    report: StrPath | None = None,
    listener: Listener = SILENT,
) -> Score:
    """Score a run, a saved or live Keras model, or a .tflite or .onnx file on the held-out images of `data`."""
    check_report_paths(report)
    hints = ModelHints(scale, channels, labels, image_size, allow_code)
    request = ModelRequest.find(model, with_label_column(data, label_column), listener, hints)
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
    result = replace(
        score(predictions, splits.held_out), model=opened.name, data=request.data_source, near_duplicates=alike
    )
    if report is not None:
        write_report(report, result)
    return result
