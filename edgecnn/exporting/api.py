"""`export`: no file gets its name before it is proven."""

import os
import re
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, get_args

from edgecnn.data import Dataset
from edgecnn.data.labels import LabelsOption
from edgecnn.data.split_policy import EXPORTING
from edgecnn.errors import UsageError
from edgecnn.exporting.earlier_export import reference_as_it_is, request_as_before
from edgecnn.exporting.options import QUANTIZE, Formats, Input, check_choice, file_name
from edgecnn.exporting.plan_file import plan_files
from edgecnn.files import StrPath, check_writable, locked
from edgecnn.listener import SILENT, Listener
from edgecnn.metrics.paired import DEFAULT_BUDGET, parse_budget
from edgecnn.metrics.scores import NearDuplicates
from edgecnn.models.opening import load_original, open_original
from edgecnn.models.request import ModelRequest
from edgecnn.models.tensorflow_setup import require_tensorflow
from edgecnn.parity.reference_file import REFERENCE_PATH, ReferenceFile
from edgecnn.parity.results import Check, ParityResult
from edgecnn_converters.errors import ConversionError
from edgecnn_runtime.card import Format, ModelCard, Preprocessing
from edgecnn_runtime.errors import EdgecnnError
from edgecnn_runtime.precision import PRECISIONS

EXPORTS = Path("exports")


def export(
    model: Any = None,
    format: Formats = "all",
    *,
    quantize: str = "auto",
    input: Input | None = None,
    data: StrPath | Dataset | None = None,
    out: StrPath | None = None,
    max_drop: str = DEFAULT_BUDGET,
    c_array: bool = False,
    embed_pictures: bool = False,
    scale: str | None = None,
    channels: str | None = None,
    labels: LabelsOption | None = None,
    image_size: int | None = None,
    preprocess: Preprocessing | None = None,
    allow_code: bool = False,
    force: bool = False,
    listener: Listener = SILENT,
) -> ParityResult:
    """Export a run, or a saved or live Keras model; by default, the last finished run.

    A file that parity rejects is not written: its entry in the result has `shipped` False.
    One that cannot be made at all is an error, which is raised once the others are written.
    """
    check_choice("format", format, Formats)
    check_choice("quantize", quantize, QUANTIZE)
    check_choice("input", input, Input)
    check_choice("preprocess", preprocess, Preprocessing)
    budget = parse_budget(max_drop)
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
    folder = Path(out) if out is not None else request.run.folder if request.run else EXPORTS / _name_of(request.model)
    check_writable(folder)
    require_tensorflow("Exporting")
    from edgecnn.exporting.c_array import c_sources, has_c_sources, refuse_to_replace_sources
    from edgecnn.exporting.folder import ExportFolder
    from edgecnn.exporting.usage_readme import usage_files

    precision = PRECISIONS.get(quantize)
    makes_micro_file = format != "onnx" and input != "photo"
    # Sources from an earlier export are renewed, or a firmware would go on shipping the old model.
    c_array = c_array or (makes_micro_file and has_c_sources(folder))
    if c_array and ((precision and not precision.runs_on_micro) or not makes_micro_file):
        raise UsageError(
            f"The C array in {folder} is for TFLite Micro, which takes --format tflite, --input tensor, "
            "and neither fp16 nor int8-weights."
        )
    if c_array and not force:
        refuse_to_replace_sources(folder)

    loaded, earlier = load_original(request, listener), ExportFolder.read(folder)
    if not force:
        earlier.refuse_to_replace(loaded.fingerprint)
    kept = earlier.real_reference_of(loaded.fingerprint)
    if kept and request.dataset is None:
        request, preprocess = request_as_before(request, kept, listener), preprocess or earlier.preprocessing
    if precision and precision.integer_arithmetic and request.dataset is None:
        raise UsageError(f"{precision.title} needs real images to calibrate and to prove. Give them as --data.")
    original = open_original(request, preprocess, listener, loaded)
    inputs = _inputs_for(original.card, input)
    from edgecnn.exporting.job import ExportJob
    from edgecnn.parity.recording import record_reference

    splits = request.splits(original.labels, EXPORTING)
    if kept and splits is None:
        original = replace(original, unsure_below=original.unsure_below or earlier.unsure_below)
        reference, stored = reference_as_it_is(kept, original.card), kept
    else:
        with_photos = "photo" in inputs or earlier.has_photo_files_of(original.card)
        reference = record_reference(request, original, splits, with_photos, listener)
        # A gate that relies on a reference's pictures would stop working without them.
        embed_pictures = embed_pictures or bool(kept and kept.holds_pictures and kept.facts["data"])
        stored = ReferenceFile.of(reference, folder / REFERENCE_PATH, embed_pictures)
        if not force:
            earlier.refuse_to_weaken(stored)

    job = ExportJob(original, splits, reference, listener, for_micro=c_array)
    formats = get_args(Format) if format == "all" else (format,)
    checks = []
    files: dict[Path, bytes] = {}
    failures: dict[str, Exception] = {}
    for format, input in product(formats, inputs):
        try:
            check, content, plan = job.make(folder, format, input, quantize, budget)
            if check.shipped:
                sources = c_sources(folder, content) if c_array and (format, input) == ("tflite", "tensor") else {}
                companions = usage_files(check, content) | plan_files(check.path, content, plan) | sources
                files |= {check.path: content, **companions}
            checks.append(check)
        except Exception as error:  # Whatever goes wrong with one file, the others are still made.
            failures[file_name(format, input)] = error

    if files:
        listener.working("Writing the files")
        with locked(folder):
            # Read again, since another command may have written here meanwhile.
            earlier = ExportFolder.read(folder)
            if not force:
                earlier.refuse_to_replace(loaded.fingerprint)
            earlier.publish(files, reference, stored, budget, listener)
    if failures:
        raise _incomplete(failures, checks) from next(iter(failures.values()))
    alike = NearDuplicates.of(reference.tensor, splits)
    return ParityResult(tuple(checks), budget, reference.synthetic, reference.held_out, reference.data, alike)


def _incomplete(failures: dict[str, Exception], checks: list[Check]) -> EdgecnnError:
    """Why some files could not be made, and what became of the others."""
    sentences = [
        str(error) if isinstance(error, EdgecnnError) else f"edgecnn failed to make {name}: {error!r}."
        for name, error in failures.items()
    ]
    for check in checks:
        fate = "was written" if check.shipped else "was not written"
        sentences.append(f"{check.path} ({check.precision.title}, parity: {check.verdict}) {fate}.")
    if len(whole := {check.format for check in checks if check.shipped}) == 1:
        sentences.append(f"--format {whole.pop()} exports that format alone.")
    kind = next((type(error) for error in failures.values() if isinstance(error, EdgecnnError)), ConversionError)
    return kind(" ".join(dict.fromkeys(sentences)))


def _inputs_for(card: ModelCard, input: Input | None) -> tuple[Input, ...]:
    if input == "photo" and card.input_shape[2] == 3:
        raise UsageError("This model takes RGB pictures as it is, so it has no photo file. Leave --input out.")
    return (input,) if input else ("tensor", "photo") if card.preprocessing == "ink" else ("tensor",)


def _name_of(model: Any) -> str:
    if not isinstance(model, str | os.PathLike):
        return re.sub(r"[^\w-]", "_", getattr(model, "name", "model"))
    path = Path(model).resolve()
    return path.name if path.is_dir() else path.stem
