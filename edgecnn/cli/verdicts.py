"""Prints what `build`, `export` and `parity` found."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

from edgecnn.cli.terminal import messages, print_json, print_table, printable, results
from edgecnn_runtime.precision import FLOAT, PRECISIONS

if TYPE_CHECKING:
    from edgecnn.parity.results import Check, ParityResult
    from edgecnn_converters.summary import Footprint

PARITY_FAILED = 1
UNPROVEN = 3
_MOST_RAM_OF_A_MICROCONTROLLER = 1_000_000
_COLOURS = {"pass": None, "unproven": "yellow", "fail": "red"}


def show_parity(result: "ParityResult", as_json: bool) -> None:
    out = messages if as_json else results
    for check in result.exports:
        _show_evidence(check, out)
    _show_table(result, out)
    if as_json:
        print_json(result.to_json())


def show_export(result: "ParityResult", report: Path | None, c_array: bool, as_json: bool, verbose: bool) -> int:
    """One table, the file to ship and the report, in 15 lines at most unless `verbose`. Returns the exit code."""
    out, shipped = messages if as_json else results, [check for check in result.exports if check.shipped]
    for check in result.exports if verbose else ():
        _show_evidence(check, out)
        _show_attempts(check, out)
    out.print()
    _show_table(result, out, without=() if verbose else ("Format", "Evidence"))
    for line in () if verbose else _what_did_not_pass(result):
        out.print(printable(line), style="yellow")
    for check in shipped:
        if check.footprint and (c_array or verbose or check.footprint.arena <= _MOST_RAM_OF_A_MICROCONTROLLER):
            out.print(footprint_text(check.footprint))
    # No other file can stand in for a C array.
    for line in _what_to_ship([check for check in shipped if check.format == "tflite" or not c_array], result, c_array):
        out.print(printable(line), style="bold")
    if report:
        out.print(f"Report: {printable(str(report))}")
    if as_json:
        print_json(result.to_json())
    return 0 if len(shipped) == len(result.exports) else PARITY_FAILED


def footprint_text(cost: "Footprint") -> str:
    from edgecnn.parity.reports import size_text

    flash, *arenas = map(size_text, (cost.flash, cost.cortex_m_arena, cost.esp32_arena, cost.esp32_s3_arena))
    return (
        f"In TFLite Micro: {flash} of flash, {cost.multiply_adds / 1e6:,.2f} M multiply-adds, "
        "and an arena of {} on Cortex-M, {} on ESP32 or {} on ESP32-S3.".format(*arenas)
    )


def _show_table(result: "ParityResult", out: Console, without: tuple[str, ...] = ()) -> None:
    from edgecnn.parity.reports import accuracy_caveat, table_of

    columns = [column for column in zip(*table_of(result), strict=True) if column[0] not in without]
    print_table(list(zip(*columns, strict=True)), out, text_columns=2 if "Format" in without else 3)
    counts = " or ".join(f"{count:,}" for count in sorted({check.images for check in result.exports}))
    kind = "synthetic" if result.synthetic else "test"
    out.print(accuracy_caveat(result) or f"Each file was compared with the original on {counts} {kind} images.")
    if result.poor:
        out.print(result.poor, style="red")


def _show_evidence(check: "Check", out: Console) -> None:
    from edgecnn.parity.reports import explain

    lines = "\n".join(map(printable, explain(check)))
    out.print(f"{printable(str(check.path))}: {check.verdict}. {lines}", style=_COLOURS[check.verdict])


def _show_attempts(check: "Check", out: Console) -> None:
    from edgecnn.parity.reports import size_text, time_text

    for attempt in check.tried[:-1]:
        size = "" if attempt.bytes is None else f" ({size_text(attempt.bytes)})"
        out.print(f"  {PRECISIONS[attempt.quantization].title}{size}: {attempt.verdict}. {printable(attempt.reason)}")
    if check.float_latency and check.precision != FLOAT:
        out.print(f"  In float, its latency would be {time_text(check.float_latency)}.")


def _what_did_not_pass(result: "ParityResult") -> Iterator[str]:
    """The files that have no pass, or else the smaller precisions that have none."""
    lines: dict[str, list[str]] = {}
    if rejected := [check for check in result.exports if check.verdict != "pass"]:
        for check in rejected:
            fate = "but written as asked" if check.shipped else "so not written"
            lines.setdefault(f"{check.verdict}, {fate}. {check.reason}", []).append(check.path.name)
        yield from (f"{', '.join(names)}: {line}" for line, names in lines.items())
        notes = dict.fromkeys(note for check in rejected for note in check.notes)
        yield " ".join([*notes, "--verbose shows the answers that changed."])
        return
    for name, precision in PRECISIONS.items():
        tried = {
            c.path.name: attempt for c in result.exports for attempt in c.tried[:-1] if attempt.quantization == name
        }
        if tried:
            yield f"{precision.title} is not used for {', '.join(tried)}. {next(iter(tried.values())).reason}"


def _what_to_ship(shipped: "list[Check]", result: "ParityResult", c_array: bool) -> Iterator[str]:
    """The first file of each kind stands for its twin in the other format."""
    files = {bool(check.card and check.card.front_end): check for check in reversed(shipped)}
    photo, plain = files.get(True), files.get(False)
    ship = "Once the model is good enough, ship" if result.poor else "Ship"
    if photo:
        yield f"{ship} {photo.path} in an app: it finds the digit in a camera picture by itself."
    if plain and plain.card:
        height, width, channels = plain.card.input_shape
        pixels = f"{width}x{height} {'grey' if channels == 1 else 'RGB'} pixels"
        name = f"{plain.path}" + " (as C: model.cc and model.h)" * (c_array and plain.format == "tflite")
        if plain.card.preprocessing == "ink":
            yield f"{ship} {name} for edgecnn's runtime or a microcontroller: it takes the digit cut out, as {pixels}."
        else:
            yield f"{ship} {name}: it takes the picture as {pixels}." + " Only digit models need model.photo.*." * (
                not photo
            )
