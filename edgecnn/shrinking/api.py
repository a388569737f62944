"""`shrink`: a smaller model of the same accuracy, as a run folder."""

from pathlib import Path
from typing import Any

from edgecnn.data import Dataset
from edgecnn.errors import UsageError
from edgecnn.files import StrPath, check_writable
from edgecnn.labels import LabelsOption
from edgecnn.listener import SILENT, Listener
from edgecnn.original import Origin
from edgecnn.parity.statistics import DEFAULT_BUDGET, parse_budget
from edgecnn.runs import RUNS, refuse_to_replace_run
from edgecnn.shrinking.result import ShrinkResult
from edgecnn.training.recipes import RECIPES, check_seed


def shrink(
    model: Any = None,
    data: StrPath | Dataset | None = None,
    out: StrPath | None = None,
    *,
    max_size: int | None = None,
    max_drop: str = DEFAULT_BUDGET,
    epochs: float | None = None,
    seed: int = 0,
    scale: str | None = None,
    labels: LabelsOption | None = None,
    image_size: int | None = None,
    allow_code: bool = False,
    force: bool = False,
    listener: Listener = SILENT,
) -> ShrinkResult:
    """Train ever wider nets on the model's answers, and keep the first that holds the budget.

    With `max_size`, keep the widest whose int8 file has at most that many bytes, whatever it loses.
    """
    budget = parse_budget(max_drop)
    check_seed(seed)
    recipe = RECIPES["edge"].with_options(epochs=epochs)
    if max_size is not None and max_size < 1:
        raise UsageError(f"--max-size is a number of bytes, and cannot be {max_size}.")
    origin = Origin.find(
        model, data, listener, scale=scale, labels=labels, image_size=image_size, allow_code=allow_code
    )
    if origin.dataset is None:
        raise UsageError("Shrinking needs pictures to learn from, with or without labels. Give them as --data.")
    folder = None if out is None else Path(out)
    check_writable(folder or RUNS)
    if folder and not force:
        refuse_to_replace_run(folder)

    source = origin.open(None, listener)
    from edgecnn.shrinking.job import ShrinkJob

    return ShrinkJob(origin, source, recipe, seed, listener).complete(folder, budget, max_size, force)
