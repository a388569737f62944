"""Prints the precisions that an export tried, and what the shipped ones gain in speed."""

from typing import TYPE_CHECKING

from edgecnn.cli.terminal import messages, printable
from edgecnn_runtime.precision import FLOAT, PRECISIONS

if TYPE_CHECKING:
    from edgecnn.parity.results import ParityResult


def show_precisions(result: "ParityResult") -> None:
    from edgecnn.parity.reports import size_text

    for check in result.exports:
        messages.print(printable(check.path.name))
        for attempt in check.tried:
            size = "" if attempt.bytes is None else size_text(attempt.bytes)
            title = PRECISIONS[attempt.quantization].title
            messages.print(f"  {title:12} {size:>9}  {attempt.verdict:8}  {printable(attempt.reason)}")
        if check.latencies:
            beside = "" if check.precision == FLOAT else f", and float {_time_text(check.latencies.float_file)}"
            messages.print(
                f"  On one thread of this machine, a picture takes {_time_text(check.latencies.file)}{beside}."
            )


def _time_text(seconds: float) -> str:
    return f"{seconds * 1e3:,.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} us"
