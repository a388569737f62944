"""Judges files against a reference file, or against their original."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from edgecnn.data import DataOption, Dataset, open_data
from edgecnn.data.labels import LabelsOption, read_labels
from edgecnn.data.split_policy import JUDGING
from edgecnn.errors import UsageError
from edgecnn.files import StrPath
from edgecnn.listener import Listener
from edgecnn.models.model import Model
from edgecnn.models.model_files import ModelFile, is_model_file, open_model_file
from edgecnn.models.opening import open_model, open_original
from edgecnn.models.request import ModelHints, ModelOption, ModelRequest
from edgecnn.models.runs import run_at
from edgecnn.parity.comparison import Comparison
from edgecnn.parity.reference import is_export_of
from edgecnn.parity.reference_file import ReferenceFile
from edgecnn.parity.results import Check, ParityResult
from edgecnn.parity.retrained import check_retrained, without_added_classes
from edgecnn.parity.verdict import check_file, check_of
from edgecnn_runtime.backends import Provider
from edgecnn_runtime.card import Preprocessing, has_card, read_card
from edgecnn_runtime.classifier import read_model


def check_against_reference(
    paths: list[StrPath],
    reference: StrPath,
    data: DataOption | None,
    budget: float,
    provider: Provider,
    retrained: bool,
) -> ParityResult:
    stored = ReferenceFile.read(reference)
    opened = [open_model_file(path, provider, stored.card.input_shape) for path in paths]
    # What comes from the reference's own model is no new version, and has the closer checks to pass.
    new = [file for file in opened if retrained and not is_export_of(file.card, stored.card)]
    loaded = stored.load(data, photos=any(file.takes_photos for file in opened if file not in new))
    digests = stored.arrays.get("tensor_digests", loaded.tensor.pixel_digests)
    judged = (
        replace(check_retrained(file, loaded.tensor, digests, loaded.convention, budget), original=loaded.name)
        if file in new
        else check_file(file, loaded, budget)
        for file in opened
    )
    return ParityResult(tuple(judged), budget, loaded.synthetic, loaded.held_out, loaded.data)


def check_against_source(
    paths: list[StrPath],
    source: ModelOption,
    data: DataOption | None,
    hints: ModelHints,
    budget: float,
    provider: Provider,
    layers: bool,
    retrained: bool,
    listener: Listener,
) -> ParityResult:
    if retrained and data is not None and (known := _labels_of_production(source, hints.labels)):
        data = data if isinstance(data, Dataset) else open_data(data)
        data = without_added_classes(data, known, max(map(_labels_in, paths), key=len), listener)
    request = ModelRequest.find(source, data, listener, hints)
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
        found, held_out = _check_alike(alike, request, preprocessing, budget, layers, listener)
        checks |= found
    return ParityResult(
        tuple(checks[file] for file in opened), budget, request.dataset is None, held_out, request.data_source
    )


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

    checks = tuple(replace(check(file), original=production.name) for file in files)
    return ParityResult(checks, budget, held_out=splits.held_out, data=request.data_source)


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


def _check_alike(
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
            checks[file] = with_layers(checks[file], file, original, reference.tensor)
    return checks, reference.held_out
