"""`build`: the whole way through."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from edgecnn.data import SAMPLE, Dataset, open_data
from edgecnn.errors import UsageError
from edgecnn.exporting.api import export
from edgecnn.exporting.options import Input, Quantize, check_choice
from edgecnn.files import StrPath
from edgecnn.listener import SILENT, Listener
from edgecnn.parity.results import Check, ParityResult
from edgecnn.parity.statistics import DEFAULT_BUDGET, parse_budget
from edgecnn.runs import Run
from edgecnn.timing import time_calls
from edgecnn.training.api import train
from edgecnn_converters.contract import synthetic_pictures
from edgecnn_runtime import Classifier


def build(
    data: StrPath | Dataset | None = None,
    recipe: str | None = None,
    out: StrPath | None = None,
    *,
    quantize: Quantize = "auto",
    input: Input | None = None,
    max_drop: str = DEFAULT_BUDGET,
    force: bool = False,
    listener: Listener = SILENT,
    **training_options: Any,
) -> tuple[Run, ParityResult]:
    """Train, export both formats into the run folder, and time the files. Other options are those of `train`."""
    check_choice("quantize", quantize, Quantize)
    check_choice("input", input, Input)
    parse_budget(max_drop)
    dataset = data if isinstance(data, Dataset) else open_data(data or SAMPLE)
    if input == "photo" and dataset.input_shape()[2] == 3:
        raise UsageError(f"{dataset.source} is in colour, so its model takes RGB pictures as it is. Leave --input out.")
    run = train(dataset, recipe, out, force=force, listener=listener, **training_options)
    listener.note(f"Trained {run.model_path} in {run.seconds:.0f} s.")
    result = export(
        run.folder, quantize=quantize, input=input, data=dataset, max_drop=max_drop, force=force, listener=listener
    )
    listener.working("Timing the files")
    return run, replace(result, exports=tuple(map(_timed, result.exports)))


def _timed(check: Check) -> Check:
    if not check.shipped:
        return check
    classifier = Classifier(check.path)
    picture = synthetic_pictures(classifier.card.input_shape, 1)
    return replace(check, latency=float(np.median(time_calls(partial(classifier.run, picture), 0.1))))
