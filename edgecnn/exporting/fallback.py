"""Tries precisions from the smallest up, and gives each one try on the test data."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from edgecnn.exporting.int8_search import describe_plan
from edgecnn.listener import Listener
from edgecnn.models.model_files import ExportedFile
from edgecnn.parity.checks import least_images
from edgecnn.parity.reference import Reference
from edgecnn.parity.results import Check
from edgecnn.parity.verdict import check_file
from edgecnn_converters.converter import Plan
from edgecnn_runtime.precision import Precision


class Candidate(NamedTuple):
    check: Check
    """Says whether the file may ship."""
    content: bytes
    plan: Plan


def export_with_fallback(
    path: Path,
    precisions: Sequence[Precision],
    convert: Callable[[Precision], tuple[Plan, bytes]],
    reference: Reference,
    budget: float,
    listener: Listener,
) -> Candidate:
    """The first candidate that may ship, or else the last one tried."""
    notes = []
    for precision in precisions:
        # Whoever asks for int8 by name may have hardware that runs nothing else.
        insisted = len(precisions) == 1 and precision.integer_arithmetic
        if precision.integer_arithmetic and not insisted and (obstacle := _why_unprovable(reference, budget)):
            notes.append(f"Not {precision.name}: {obstacle}")
            continue
        listener.working(f"Making {path.name} ({precision.name})")
        plan, content = convert(precision)
        listener.working(f"Checking {path.name} ({precision.name})")
        check = check_file(ExportedFile.load(str(path), content), reference, budget)
        shipped = check.verdict == "pass" or (check.verdict == "unproven" and insisted)
        check = replace(check, shipped=shipped, notes=(*notes, *describe_plan(plan)))
        if shipped:
            break
        notes.append(f"Not {precision.name}, whose verdict was {check.verdict}: {check.reason}")
    return Candidate(check, content, plan)


def _why_unprovable(reference: Reference, budget: float) -> str | None:
    if reference.synthetic:
        return "it needs real images, as --data, to calibrate and to prove."
    if len(reference.tensor) < least_images(budget):
        return (
            f"proving it takes at least {least_images(budget):,} test images, and there are "
            f"{len(reference.tensor):,}. --quantize int8 ships it unproven."
        )
    return None
