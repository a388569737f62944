"""Tries precisions from the smallest up, and gives each one try on the test data."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from edgecnn.listener import Listener
from edgecnn.models.model_files import ExportedFile
from edgecnn.parity.reference import Reference
from edgecnn.parity.results import Attempt, Check, Verdict
from edgecnn.parity.verdict import check_file
from edgecnn_converters.converter import Plan
from edgecnn_converters.errors import ConversionError
from edgecnn_runtime.precision import FLOAT, PRECISIONS, Precision


class Candidate(NamedTuple):
    check: Check
    """Says whether the file may ship."""
    content: bytes
    plan: Plan


def export_with_fallback(
    path: Path,
    precisions: Sequence[Precision],
    plan_for: Callable[[Precision], Plan | str],
    convert: Callable[[Plan], bytes],
    reference: Reference,
    budget: float,
    listener: Listener,
) -> Candidate:
    """The first candidate that passes, or else the last one tried. `plan_for` may give a reason to skip one."""
    attempts = []
    for precision in precisions:
        listener.working(f"Making {path.name} ({precision.title})")
        try:
            if isinstance(found := plan_for(precision), str):
                attempts.append(Attempt(precision.name, None, "skipped", found))
                continue
            plan, content = found, convert(found)
        except ConversionError as error:
            if precision == precisions[-1]:
                raise
            attempts.append(Attempt(precision.name, None, "skipped", str(error)))
            continue
        listener.working(f"Checking {path.name} ({precision.title})")
        check = check_file(ExportedFile.load(str(path), content), reference, budget)
        attempts.append(Attempt(precision.name, len(content), check.verdict, check.reason))
        if check.verdict == "pass":
            break
    notes = []
    if plan.float_layers and plan.precision.integer_arithmetic:
        notes.append(f"These layers stay float, as int8 hurts them most: {', '.join(sorted(plan.float_layers))}.")
    return Candidate(replace(check, notes=(*check.notes, *notes), tried=tuple(attempts)), content, plan)


def what_to_try_next(precision: Precision, verdict: Verdict, for_micro: bool) -> str:
    if precision == FLOAT:
        return (
            "Float differs too, so the cause is not quantization. Unless the model answers differently each time "
            "(dropout or augmentation left on), the fault is in edgecnn's conversion. Try the other --format."
        )
    if for_micro:
        unproven = (
            " More test pictures, or `export` with a larger --max-drop, could prove it, and `export --quantize int8` "
            "ships it unproven."
        )
        return (
            "For a microcontroller, the file is int8 in every layer, "
            f"and that {'failed' if verdict == 'fail' else 'is not proven'}."
            f"{unproven * (verdict == 'unproven')} `export --quantize none` writes a float one, which takes about "
            "four times the flash and the arena."
        )
    order = list(PRECISIONS.values())
    higher = order[order.index(precision) + 1]
    return f"Try --quantize {higher.name}, or --quantize auto, which ships the smallest file that passes."
