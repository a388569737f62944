"""`build`: the whole way through."""

from typing import Any

from edgecnn.commands.bench import with_latencies
from edgecnn.data import SAMPLE, Dataset, open_data
from edgecnn.errors import UsageError
from edgecnn.exporting.api import export
from edgecnn.exporting.options import QUANTIZE, Input, check_choice
from edgecnn.files import StrPath
from edgecnn.listener import SILENT, Listener
from edgecnn.metrics.paired import DEFAULT_BUDGET, parse_budget
from edgecnn.models.runs import REPORT, Run
from edgecnn.parity.results import ParityResult
from edgecnn.report.page import write_report
from edgecnn.training.api import train


def build(
    data: StrPath | Dataset | None = None,
    recipe: str | None = None,
    out: StrPath | None = None,
    *,
    quantize: str = "auto",
    input: Input | None = None,
    max_drop: str = DEFAULT_BUDGET,
    embed_pictures: bool = False,
    force: bool = False,
    listener: Listener = SILENT,
    **training_options: Any,
) -> tuple[Run, ParityResult]:
    """Train, export both formats into the run folder, time the files and write the report.

    Other options are those of `train`.
    """
    check_choice("quantize", quantize, QUANTIZE)
    check_choice("input", input, Input)
    parse_budget(max_drop)
    dataset = data if isinstance(data, Dataset) else open_data(data or SAMPLE)
    if input == "photo" and dataset.channels == 3:
        raise UsageError(f"{dataset.source} is in colour, so its model takes RGB pictures as it is. Leave --input out.")
    run = train(dataset, recipe, out, force=force, listener=listener, **training_options)
    listener.note(f"Trained {run.model_path} in {run.seconds:.0f} s.")
    result = export(
        run.folder,
        quantize=quantize,
        input=input,
        data=dataset,
        max_drop=max_drop,
        embed_pictures=embed_pictures,
        force=force,
        listener=listener,
    )
    listener.working("Timing the files")
    result = with_latencies(result)
    write_report(run.folder / REPORT, result, run)
    return run, result
