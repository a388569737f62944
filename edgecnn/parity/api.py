"""`check_parity`: the gate."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from edgecnn.data import Dataset
from edgecnn.data.labels import LabelsOption
from edgecnn.data.split_policy import JUDGING
from edgecnn.errors import UsageError
from edgecnn.files import StrPath
from edgecnn.listener import SILENT, Listener
from edgecnn.metrics.paired import DEFAULT_BUDGET, parse_budget
from edgecnn.models.model_files import ModelFile, open_model_file
from edgecnn.models.opening import open_model, open_original
from edgecnn.models.request import ModelRequest
from edgecnn.parity.reference_file import ReferenceFile
from edgecnn.parity.reports import explain, is_accepted
from edgecnn.parity.results import Check, ParityResult
from edgecnn.parity.verdict import check_file, check_retrained
from edgecnn_converters.conventions import InputConvention
from edgecnn_runtime.backends import Provider
from edgecnn_runtime.card import Preprocessing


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
        loaded = stored.load(data, photos=not retrained and any(file.takes_photos for file in opened))
        if retrained:
            opened = [_as_successor(file, loaded.card.labels, loaded.convention) for file in opened]
        judged = (
            check_retrained(f, loaded.tensor, budget) if retrained else check_file(f, loaded, budget) for f in opened
        )
        return ParityResult(tuple(judged), budget, loaded.synthetic, loaded.held_out, loaded.data)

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
        return _check_against_production(opened, request, budget, provider, listener)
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
    files: list[ModelFile], request: ModelRequest, budget: float, provider: Provider, listener: Listener
) -> ParityResult:
    production = replace(open_model(request, provider, listener), resizes_arrays=True)
    if not (splits := request.splits(production.labels, JUDGING)):
        raise UsageError("--retrained compares accuracies, so it needs labelled pictures as --data.")
    answers = request.answer_test(production, splits)
    successors = (_as_successor(file, production.labels, production.convention) for file in files)
    checks = tuple(check_retrained(file, answers, budget) for file in successors)
    return ParityResult(checks, budget, held_out=splits.held_out, data=request.data_source)


def _as_successor(file: ModelFile, labels: tuple[str, ...], convention: InputConvention) -> ModelFile:
    """Another tool's file says nothing of itself, so it is used as the model in production is."""
    if not file.card and file.io.classes != len(labels):
        raise UsageError(f"{file.path} has {file.io.classes} outputs and no labels, and the model has {len(labels)}.")
    return replace(file.fed_as(convention), labels=file.labels or labels)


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
    original = open_original(request, preprocessing, listener)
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
