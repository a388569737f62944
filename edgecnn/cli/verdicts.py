"""Prints what `build`, `export` and `parity` found."""

from typing import TYPE_CHECKING

from edgecnn.cli.terminal import messages, print_json, print_table, printable, results

if TYPE_CHECKING:
    from edgecnn.parity.results import ParityResult

PARITY_FAILED = 1
UNPROVEN = 3
_COLOURS = {"pass": None, "unproven": "yellow", "fail": "red"}


def show_verdicts(result: "ParityResult", as_json: bool, is_export: bool = True) -> None:
    from edgecnn.parity.reports import accuracy_caveat, explain, table_of

    out = messages if as_json else results
    for check in result.exports:
        fate = ", so it was not written" if is_export and not check.shipped else ""
        lines = "\n".join(map(printable, explain(check)))
        out.print(f"{printable(str(check.path))}: {check.verdict}{fate}. {lines}", style=_COLOURS[check.verdict])
    if caveat := accuracy_caveat(result):
        out.print(caveat)
    if as_json:
        print_json(result.to_json())
        return
    print_table(table_of(result), text_columns=3)


def show_what_to_ship(result: "ParityResult") -> None:
    shipped = [check.path for check in result.exports if check.shipped]
    if shipped:
        messages.print(f"Checked on {result.exports[0].images:,} images. The files are in {shipped[0].parent}.")
    if any(".photo." in path.name for path in shipped):
        messages.print(
            "In an app, use model.photo.*: it takes an RGB picture and prepares it itself. "
            "With edgecnn's runtime or on a microcontroller, use model.*."
        )


def exit_code_of_export(result: "ParityResult") -> int:
    return 0 if all(check.shipped for check in result.exports) else PARITY_FAILED
