"""Prints what `build`, `export` and `parity` found."""

from typing import TYPE_CHECKING

from edgecnn.cli.terminal import messages, print_json, print_table, results

if TYPE_CHECKING:
    from edgecnn.parity.results import ParityResult

PARITY_FAILED = 1
UNPROVEN = 3
_COLOURS = {"pass": None, "unproven": "yellow", "fail": "red"}


def show_verdicts(result: "ParityResult", as_json: bool) -> None:
    from edgecnn.parity.reports import explain, table_of

    out = messages if as_json else results
    for check in result.exports:
        if check.verdict != "pass" or check.notes or check.layers or result.synthetic:
            fate = "" if check.shipped else ", so it was not written"
            out.print(
                f"{check.path}: {check.verdict}{fate}. " + "\n".join(explain(check)), style=_COLOURS[check.verdict]
            )
    if as_json:
        print_json(result.to_json())
        return
    print_table(table_of(result), text_columns=3)


def show_what_to_ship(result: "ParityResult") -> None:
    from edgecnn.parity.reports import few_images_caveat

    shipped = [check.path for check in result.exports if check.shipped]
    if shipped:
        messages.print(f"Checked on {result.exports[0].images:,} images. The files are in {shipped[0].parent}.")
    if caveat := few_images_caveat(result):
        messages.print(caveat)
    if any(".photo." in path.name for path in shipped):
        messages.print(
            "In an app, use model.photo.*: it takes an RGB picture and prepares it itself. "
            "With edgecnn's runtime or on a microcontroller, use model.*."
        )


def exit_code_of_export(result: "ParityResult") -> int:
    return 0 if all(check.shipped for check in result.exports) else PARITY_FAILED
