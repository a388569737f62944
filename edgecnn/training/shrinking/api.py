"""`shrink`: a smaller model of the same accuracy, as a run folder."""

from functools import partial
from pathlib import Path

from edgecnn.data import DataOption, with_label_column
from edgecnn.data.cache import remembering
from edgecnn.data.labels import LabelsOption
from edgecnn.errors import UsageError
from edgecnn.files import StrPath, check_writable
from edgecnn.listener import SILENT, Listener
from edgecnn.metrics.paired import DEFAULT_BUDGET, parse_budget
from edgecnn.models.opening import open_original
from edgecnn.models.recipe import Recipe
from edgecnn.models.request import Channels, ModelHints, ModelOption, ModelRequest
from edgecnn.models.runs import RUNS, refuse_to_replace_run
from edgecnn.training.recipes import RECIPES, check_seed
from edgecnn.training.shrinking.result import ShrinkResult


@remembering()
def shrink(
    model: ModelOption | None = None,
    data: DataOption | None = None,
    out: StrPath | None = None,
    *,
    label_column: str | None = None,
    max_size: int | None = None,
    max_ram: int | None = None,
    max_drop: str = DEFAULT_BUDGET,
    epochs: float | None = None,
    weights: StrPath | None = None,
    seed: int = 0,
    scale: str | None = None,
    channels: Channels | None = None,
    labels: LabelsOption | None = None,
    image_size: int | None = None,
    allow_code: bool = False,
    force: bool = False,
    listener: Listener = SILENT,
) -> ShrinkResult:
    """Distil the model into the smallest net that loses at most `max_drop` of accuracy on validation images.

    With `max_size` or `max_ram`, in bytes, keep the most accurate one whose int8 file fits, whatever it loses.
    """
    budget = parse_budget(max_drop)
    check_seed(seed)
    customize = partial(Recipe.with_options, epochs=epochs, max_size=max_size, max_ram=max_ram)
    scratch = customize(RECIPES["edge"])
    pretrained = [customize(RECIPES[name], weights=weights) for name in ("mobile", "micro")]
    hints = ModelHints(scale, channels, labels, image_size, allow_code)
    request = ModelRequest.find(model, with_label_column(data, label_column), listener, hints)
    if request.dataset is None:
        raise UsageError("Shrinking needs pictures to learn from, with or without labels. Give them as --data.")
    folder = None if out is None else Path(out)
    check_writable(folder or RUNS)
    if folder and not force:
        refuse_to_replace_run(folder)

    original = open_original(request, None, listener)
    from edgecnn.training.shrinking.job import ShrinkJob

    job = ShrinkJob(request, original, seed, pretrained[0].weights, listener)
    return job.complete(scratch, pretrained, folder, budget, force)
