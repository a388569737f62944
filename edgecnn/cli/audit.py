from typing import TYPE_CHECKING

from typer import Context

from edgecnn.cli import options
from edgecnn.cli.terminal import JsonOption, VerboseOption, print_json, print_table, printable, results

if TYPE_CHECKING:
    from edgecnn.training.pretrained.findings import Audit

_LISTED = 10


def audit(
    context: Context,
    data: options.Data = None,
    label_column: options.LabelColumn = None,
    weights: options.Weights = None,
    report: options.Report = None,
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Find near-duplicates, pictures under two labels, classes with too few pictures, and likely wrong labels."""
    import edgecnn
    from edgecnn.cli.progress import long_command
    from edgecnn.metrics.scores import figures_of

    with long_command(verbose) as listener:
        result = edgecnn.audit(**options.of(context), listener=listener)
    if as_json:
        print_json(figures_of(result))
        return
    _show(result)
    results.print(
        f"The pictures are in {report}." if report else "--report FILE shows the pictures, and --json lists all."
    )


def _show(result: "Audit") -> None:
    rows = [(c.label, f"{c.images:,}", f"{c.distinct:,}", "too few" * c.too_few) for c in result.classes]
    print_table([("Class", "Images", "Distinct", ""), *rows])
    lists = {
        "Groups of near-duplicates": [
            f"{len(burst.inputs):,} of '{burst.label}', such as {burst.inputs[0]} and {burst.inputs[1]}"
            for burst in result.near_duplicates
        ],
        "Pictures under two labels": [
            " and ".join(f"{name} ({label})" for name, label in zip(conflict.inputs, conflict.labels, strict=True))
            for conflict in result.conflicts
        ],
        "Likely wrong labels": [
            f"{suspect.input} is labelled '{suspect.label}', and looks like '{suspect.likely}'"
            for suspect in result.suspects
            if suspect.is_clear
        ],
    }
    for title, lines in lists.items():
        results.print(f"\n{title}: {len(lines):,}" + f". The first {_LISTED}:" * (len(lines) > _LISTED))
        for line in lines[:_LISTED]:
            results.print(f"  {printable(line)}")
