"""`audit`: what is in the data, and what is wrong with it."""

from pathlib import Path

from edgecnn.data import SAMPLE, DataOption, Dataset, open_data, with_label_column
from edgecnn.data.cache import remembering
from edgecnn.data.labels import require_classes
from edgecnn.files import StrPath, check_report_paths
from edgecnn.listener import SILENT, Listener
from edgecnn.models.tensorflow_setup import require_tensorflow
from edgecnn.report.audit_page import write_audit
from edgecnn.training.pretrained.findings import Audit
from edgecnn.training.pretrained.survey import SURVEY_SIDE, Survey
from edgecnn.training.task import LEAST_PHOTO_SIDE, holds_photos


@remembering()
def audit(
    data: DataOption | None = None,
    *,
    label_column: str | None = None,
    report: StrPath | None = None,
    weights: StrPath | None = None,
    listener: Listener = SILENT,
) -> Audit:
    """Find near-duplicates, small classes and likely wrong labels in `data`. `report` is an HTML file to write."""
    require_tensorflow("Auditing")
    check_report_paths(report)
    data = with_label_column(data, label_column)
    dataset = data if isinstance(data, Dataset) else open_data(data or SAMPLE)
    require_classes(dataset, "An audit")
    for note in dataset.notes:
        listener.note(note)
    side = SURVEY_SIDE if holds_photos(dataset) else LEAST_PHOTO_SIDE
    result = Audit.of(Survey.of(dataset, None if weights is None else str(weights), listener, side))
    if report is not None:
        write_audit(Path(report), result)
    return result
