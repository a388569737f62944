"""`check_parity`: the gate."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from edgecnn.data import Dataset, open_data
from edgecnn.data.labels import LabelsOption, read_labels
from edgecnn.data.split_policy import JUDGING
from edgecnn.errors import UsageError
from edgecnn.files import StrPath
from edgecnn.listener import SILENT, Listener
from edgecnn.metrics.paired import DEFAULT_BUDGET, parse_budget
from edgecnn.models.model import Model
from edgecnn.models.model_files import ModelFile, is_model_file, open_model_file
from edgecnn.models.opening import open_model, open_original
from edgecnn.models.request import ModelRequest
from edgecnn.models.runs import run_at
from edgecnn.parity.comparison import Comparison
from edgecnn.parity.reference import is_export_of
from edgecnn.parity.reference_file import ReferenceFile
from edgecnn.parity.reports import explain, is_accepted
from edgecnn.parity.results import Check, ParityResult
from edgecnn.parity.retrained import check_retrained, without_added_classes
from edgecnn.parity.verdict import check_file, check_of
from edgecnn_runtime.backends import Provider
from edgecnn_runtime.card import Preprocessing, has_card, read_card
from edgecnn_runtime.classifier import read_model


def check_parity(
    files: StrPath | Iterable[StrPath],
    source: Any = None,
    data: StrPath | Dataset | None = None,
    *,
    reference: StrPath | None = None,
    max_drop: str = DEFAULT_BUDGET,
    provider: Provider = "cpu",
    layers: bool = False,
    retrained: bool = False,
    scale: str | None = None,
    channels: str | None = None,
    labels: LabelsOption | None = None,
    image_size: int | None = None,
    allow_code: bool = False,
    listener: Listener = SILENT,
) -> ParityResult:
    """Judge .tflite and .onnx files against their `source` on `data`, or against a `reference` file.

    With `retrained`, the files are of a new version of the model, and only have to be as accurate.
    """
    budget = parse_budget(max_drop)
    paths = [files] if isinstance(files, str | os.PathLike) else list(files)
    if not paths:
        raise UsageError("There is no file to check.")
    if (source is None) == (reference is None):
        raise UsageError("Give either --source, the original model, or --reference, the file that export wrote.")
    if layers and retrained:
        raise UsageError("--layers finds where a file departs from its original, and a retrained model has none.")
    if reference is not None:
        if layers or scale or channels or labels:
            raise UsageError("--layers, --scale, --channels and --labels go with --source, not with --reference.")
        stored = ReferenceFile.read(reference)
        opened = [open_model_file(path, provider, stored.card.input_shape) for path in paths]
        # What comes from the reference's own model is no new version, and has the closer checks to pass.
        new = [file for file in opened if retrained and not is_export_of(file.card, stored.card)]
        loaded = stored.load(data, photos=any(file.takes_photos for file in opened if file not in new))
        digests = stored.arrays.get("tensor_digests", loaded.tensor.pixel_digests)
        judged = (
            check_retrained(file, loaded.tensor, digests, loaded.convention, budget)
            if file in new
            else check_file(file, loaded, budget)
            for file in opened
        )
        return ParityResult(tuple(judged), budget, loaded.synthetic, loaded.held_out, loaded.data)

    if retrained and data is not None and (known := _labels_of_production(source, labels)):
        data = data if isinstance(data, Dataset) else open_data(data)
        data = without_added_classes(data, known, max(map(_labels_in, paths), key=len), listener)
    request = ModelRequest.find(
        source,
        data,
        listener,
        scale=scale,
        channels=channels,
        labels=labels,
        image_size=image_size,
        allow_code=allow_code,
    )
    opened = [open_model_file(path, provider, request.data_shape()) for path in paths]
    if retrained:
        production = replace(open_model(request, provider, listener), resizes_arrays=True)
        if isinstance(production, ModelFile) or not all(is_export_of(f.card, production.card) for f in opened):
            return _check_against_production(opened, production, request, budget)
    if request.dataset is None and (int8 := [file.path for file in opened if file.precision.integer_arithmetic]):
        raise UsageError(f"{int8[0]} is int8, which only real images can prove. Give them as --data.")
    cards = [file.card for file in opened if file.card]
    if cards and request.labels is None and not request.run and not (request.dataset and request.dataset.classes):
        request = replace(request, labels=cards[0].labels)
    checks: dict[ModelFile, Check] = {}
    held_out = True
    for preprocessing in dict.fromkeys(map(_preprocessing_of, opened)):
        alike = [file for file in opened if _preprocessing_of(file) == preprocessing]
        found, held_out = _check_against_source(alike, request, preprocessing, budget, layers, listener)
        checks |= found
    return ParityResult(
        tuple(checks[file] for file in opened), budget, request.dataset is None, held_out, request.data_source
    )


def assert_parity(
    files: StrPath | Iterable[StrPath], *arguments: Any, allow_unproven: bool = False, **options: Any
) -> None:
    """For a test suite: `check_parity`, raising an AssertionError that explains any verdict but a pass."""
    __tracebackhide__ = True
    result = check_parity(files, *arguments, **options)
    if bad := [check for check in result.exports if not is_accepted(check, allow_unproven)]:
        raise AssertionError("\n".join(f"{check.path}: {check.verdict}. " + "\n".join(explain(check)) for check in bad))


def _check_against_production(
    files: list[ModelFile], production: Model, request: ModelRequest, budget: float
) -> ParityResult:
    if not (splits := request.splits(production.labels, JUDGING)):
        raise UsageError("--retrained compares accuracies, so it needs labelled pictures as --data.")
    answers = request.answer_test(production, splits)

    def check(file: ModelFile) -> Check:
        if isinstance(production, ModelFile) and file.content == production.content:
            reason = "It is the very file that is in production."
            return replace(check_of(file, Comparison(answers, answers, budget)), reason=reason, assumptions="")
        return check_retrained(file, answers, answers.pictures.digests, production.convention, budget)

    return ParityResult(tuple(map(check, files)), budget, held_out=splits.held_out, data=request.data_source)


def _labels_of_production(source: Any, labels: LabelsOption | None) -> tuple[str, ...]:
    """As far as they are known before the data is read."""
    if labels is not None:
        return read_labels(labels)
    if is_model_file(source):
        return _labels_in(source)
    run = run_at(Path(source)) if isinstance(source, str | os.PathLike) else None
    return run.labels if run else ()


def _labels_in(path: StrPath) -> tuple[str, ...]:
    content, name = read_model(path)
    return read_card(content, name).labels if has_card(content) else ()


def _preprocessing_of(file: ModelFile) -> Preprocessing:
    return (file.card.front_end or file.card.preprocessing) if file.card else "resize"


def _check_against_source(
    files: list[ModelFile],
    request: ModelRequest,
    preprocessing: Preprocessing,
    budget: float,
    layers: bool,
    listener: Listener,
) -> tuple[dict[ModelFile, Check], bool]:
    """The checks, and whether their pictures were held out."""
    original = open_original(request, preprocessing, listener, names_matter=False)
    from edgecnn.parity.layers import with_layers
    from edgecnn.parity.recording import record_reference

    splits = request.splits(original.labels, JUDGING)
    with_photos = any(file.takes_photos for file in files)
    reference = record_reference(request, original, splits, with_photos, listener)
    checks = {}
    for file in files:
        listener.working(f"Checking {file.path}")
        checks[file] = check_file(file, reference, budget)
        if layers and not file.takes_photos:
            checks[file] = with_layers(checks[file], file, original.source, reference.tensor)
    return checks, reference.held_out
