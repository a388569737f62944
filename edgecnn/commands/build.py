"""`build`: the whole way through."""

from edgecnn.data import SAMPLE, DataOption, Dataset, open_data, with_label_column
from edgecnn.data.cache import remembering
from edgecnn.errors import UsageError
from edgecnn.exporting.api import export_model
from edgecnn.exporting.options import ExportOptions, Formats, Input
from edgecnn.files import StrPath
from edgecnn.listener import SILENT, Listener
from edgecnn.metrics.paired import DEFAULT_BUDGET, parse_budget
from edgecnn.models.request import ModelRequest
from edgecnn.models.runs import REPORT, Run
from edgecnn.parity.results import ParityResult
from edgecnn.report.page import write_report
from edgecnn.training.api import run_to_resume, train
from edgecnn_runtime.card import Preprocessing


@remembering()
def build(
    data: DataOption | None = None,
    recipe: str | None = None,
    out: StrPath | None = None,
    *,
    label_column: str | None = None,
    backbone: str | None = None,
    seed: int | None = None,
    image_size: int | None = None,
    preprocess: Preprocessing | None = None,
    weights: StrPath | None = None,
    max_size: int | None = None,
    max_ram: int | None = None,
    epochs: float | None = None,
    steps: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    dropout: float | None = None,
    l2: float | None = None,
    augmentation: float | None = None,
    mirror: bool | None = None,
    average_weights: bool | None = None,
    eval_every: int | None = None,
    tensorboard: bool = False,
    resume: bool = False,
    format: Formats = "all",
    quantize: str = "auto",
    input: Input | None = None,
    max_drop: str = DEFAULT_BUDGET,
    c_array: bool = False,
    embed_pictures: bool = False,
    force: bool = False,
    listener: Listener = SILENT,
) -> tuple[Run, ParityResult]:
    """`train`, then `export` into the run folder, with `report.html` beside the files."""
    options = ExportOptions(format, quantize, input, None, parse_budget(max_drop), c_array, embed_pictures, force)
    data = with_label_column(data, label_column) or (run_to_resume(out).data if resume else SAMPLE)
    dataset = data if isinstance(data, Dataset) else open_data(data)
    if input == "photo" and dataset.channels == 3:
        raise UsageError(f"{dataset.source} is in colour, so its model takes RGB pictures as it is. Leave --input out.")
    run = train(
        dataset,
        recipe,
        out,
        backbone=backbone,
        seed=seed,
        image_size=image_size,
        preprocess=preprocess,
        weights=weights,
        max_size=max_size,
        max_ram=max_ram,
        epochs=epochs,
        steps=steps,
        batch_size=batch_size,
        learning_rate=learning_rate,
        dropout=dropout,
        l2=l2,
        augmentation=augmentation,
        mirror=mirror,
        average_weights=average_weights,
        eval_every=eval_every,
        tensorboard=tensorboard,
        resume=resume,
        force=force,
        listener=listener,
    )
    listener.note(f"Trained {run.model_path} in {run.seconds:.0f} s.")
    result = export_model(ModelRequest.find(run.folder, dataset, listener), None, options, listener)
    write_report(run.folder / REPORT, result, run)
    return run, result
