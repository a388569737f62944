"""The five steps of an export: resolve, open, record, convert, publish. No file gets its name before it is proven."""

import os
import re
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgecnn.data.split_policy import EXPORTING, Splits
from edgecnn.errors import UsageError
from edgecnn.exporting.c_array import c_sources, has_c_sources, refuse_to_replace_sources
from edgecnn.exporting.earlier_export import reference_as_it_is, request_as_before
from edgecnn.exporting.folder import ExportFolder
from edgecnn.exporting.options import ExportOptions, Input, file_name
from edgecnn.exporting.plan_file import plan_files
from edgecnn.exporting.usage_readme import usage_files
from edgecnn.exporting.wiring import WiringCheck, find_wiring_check
from edgecnn.files import StrPath, check_writable, locked
from edgecnn.listener import Listener
from edgecnn.metrics.scores import NearDuplicates
from edgecnn.models.opening import load_original, open_original
from edgecnn.models.request import ModelRequest
from edgecnn.models.tensorflow_setup import require_tensorflow
from edgecnn.parity.reference import Reference
from edgecnn.parity.reference_file import REFERENCE_PATH, ReferenceFile
from edgecnn.parity.results import Check, ParityResult
from edgecnn_converters.errors import ConversionError
from edgecnn_runtime import Classifier
from edgecnn_runtime.card import ModelCard
from edgecnn_runtime.errors import EdgecnnError

if TYPE_CHECKING:
    from edgecnn.exporting.job import ExportJob
    from edgecnn.models.original import Original

EXPORTS = Path("exports")


def export_model(
    request: ModelRequest, out: StrPath | None, options: ExportOptions, listener: Listener
) -> ParityResult:
    earlier, options = _resolve(request, out, options)
    request, original = _open(request, earlier, options, listener)
    inputs = _inputs_for(original.card, options.input)
    splits = request.splits(original.labels, EXPORTING)
    reference, stored = _record(request, original, splits, earlier, "photo" in inputs, options, listener)
    from edgecnn.exporting.job import ExportJob

    job = ExportJob(original, splits, reference, listener, options.c_array, request.run.recipe if request.run else None)
    checks, files, failures = _convert(job, earlier.path, inputs, options)
    if files:
        _publish(files, earlier.path, reference, stored, options, listener)
    if failures:
        raise _incomplete(failures, checks) from next(iter(failures.values()))
    alike = NearDuplicates.of(reference.tensor, splits)
    return ParityResult(tuple(checks), options.budget, reference.synthetic, reference.held_out, reference.data, alike)


def _resolve(request: ModelRequest, out: StrPath | None, options: ExportOptions) -> tuple[ExportFolder, ExportOptions]:
    """The folder as it is, and the options with what it adds to them."""
    folder = Path(out) if out is not None else request.run.folder if request.run else EXPORTS / _name_of(request.model)
    check_writable(folder)
    require_tensorflow("Exporting")
    # Sources from an earlier export are renewed, or a firmware would go on shipping the old model.
    if options.makes_micro_file and has_c_sources(folder):
        if not options.suits_micro:
            raise UsageError(f"The C array in {folder} is for TFLite Micro, which runs neither fp16 nor int8-weights.")
        options = replace(options, c_array=True)
    if options.c_array and not options.force:
        refuse_to_replace_sources(folder)
    return ExportFolder.read(folder), options


def _open(
    request: ModelRequest, earlier: ExportFolder, options: ExportOptions, listener: Listener
) -> "tuple[ModelRequest, Original]":
    """Without data, the request goes on from the earlier export of the same model."""
    loaded, preprocess = load_original(request, listener), options.preprocess
    if not options.force:
        earlier.refuse_to_replace(loaded.fingerprint)
    if request.dataset is None and (kept := earlier.real_reference_of(loaded.fingerprint)):
        request, preprocess = request_as_before(request, kept, listener), preprocess or earlier.preprocessing
    if options.precision and options.precision.integer_arithmetic and request.dataset is None:
        raise UsageError(f"{options.precision.title} needs real images to calibrate and to prove. Give them as --data.")
    original = open_original(request, preprocess, listener, loaded)
    if request.dataset is None and kept:
        original = replace(original, unsure_below=original.unsure_below or earlier.unsure_below)
    return request, original


def _record(
    request: ModelRequest,
    original: "Original",
    splits: Splits | None,
    earlier: ExportFolder,
    with_photos: bool,
    options: ExportOptions,
    listener: Listener,
) -> tuple[Reference, ReferenceFile]:
    from edgecnn.parity.recording import record_reference

    kept = earlier.real_reference_of(original.card.source)
    if kept and splits is None:
        return reference_as_it_is(kept, original.card), kept
    with_photos = with_photos or earlier.has_photo_files_of(original.card)
    reference = record_reference(request, original, splits, with_photos, listener)
    # A gate that relies on a reference's pictures would stop working without them.
    embed_pictures = options.embed_pictures or bool(kept and kept.holds_pictures and kept.facts["data"])
    stored = ReferenceFile.of(reference, earlier.path / REFERENCE_PATH, embed_pictures)
    if not options.force:
        earlier.refuse_to_weaken(stored)
    return reference, stored


def _convert(
    job: "ExportJob", folder: Path, inputs: tuple[Input, ...], options: ExportOptions
) -> tuple[list[Check], dict[Path, bytes], dict[str, Exception]]:
    """Each file's check, what is to be written, and the files that could not be made."""
    checks = []
    files: dict[Path, bytes] = {}
    failures: dict[str, Exception] = {}
    wirings: dict[Input, WiringCheck] = {}
    for format, input in product(options.formats, inputs):
        try:
            check, content, plan = job.make(folder, format, input, options.quantize, options.budget)
            if check.shipped:
                is_for_micro = options.c_array and (format, input) == ("tflite", "tensor")
                sources = c_sources(folder, content) if is_for_micro else {}
                wirings[input] = wiring = find_wiring_check(Classifier(content), wirings.get(input))
                note = usage_files(check, content, wiring, is_for_micro)
                files |= {check.path: content, **note, **plan_files(check.path, content, plan), **sources}
            checks.append(check)
        except Exception as error:  # Whatever goes wrong with one file, the others are still made.
            failures[file_name(format, input)] = error
    return checks, files, failures


def _publish(
    files: dict[Path, bytes],
    folder: Path,
    reference: Reference,
    stored: ReferenceFile,
    options: ExportOptions,
    listener: Listener,
) -> None:
    listener.working("Writing the files")
    with locked(folder):
        # Read again, since another command may have written here meanwhile.
        earlier = ExportFolder.read(folder)
        if not options.force:
            earlier.refuse_to_replace(reference.card.source)
        earlier.publish(files, reference, stored, options.budget, listener)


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
