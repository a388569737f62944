"""`export`: a model as proven files."""

from edgecnn.data import DataOption, with_label_column
from edgecnn.data.labels import LabelsOption
from edgecnn.exporting.api import export_model
from edgecnn.exporting.options import ExportOptions, Formats, Input
from edgecnn.files import StrPath, check_report_paths
from edgecnn.listener import SILENT, Listener
from edgecnn.metrics.paired import DEFAULT_BUDGET, parse_budget
from edgecnn.models.request import Channels, ModelHints, ModelOption, ModelRequest
from edgecnn.parity.results import ParityResult
from edgecnn.report.page import write_report
from edgecnn_runtime.card import Preprocessing


def export(
    model: ModelOption | None = None,
    format: Formats = "all",
    *,
    quantize: str = "auto",
    input: Input | None = None,
    data: DataOption | None = None,
    label_column: str | None = None,
    out: StrPath | None = None,
    max_drop: str = DEFAULT_BUDGET,
    c_array: bool = False,
    embed_pictures: bool = False,
    report: StrPath | None = None,
    scale: str | None = None,
    channels: Channels | None = None,
    labels: LabelsOption | None = None,
    image_size: int | None = None,
    allow_code: bool = False,
    preprocess: Preprocessing | None = None,
    force: bool = False,
    listener: Listener = SILENT,
) -> ParityResult:
    """Export a run, or a saved or live Keras model; by default, the last finished run.

    A file that parity rejects is not written: its entry in the result has `shipped` False.
    One that cannot be made at all is an error, which is raised once the others are written.
    """
    options = ExportOptions(format, quantize, input, preprocess, parse_budget(max_drop), c_array, embed_pictures, force)
    check_report_paths(report)
    hints = ModelHints(scale, channels, labels, image_size, allow_code)
    request = ModelRequest.find(model, with_label_column(data, label_column), listener, hints)
    result = export_model(request, out, options, listener)
    if report is not None:
        write_report(report, result)
    return result
