"""The page of an audit, which shows the pictures that it found."""

from pathlib import Path

from edgecnn.report.page import write_page
from edgecnn.report.pictures import Figure, figure_of
from edgecnn.training.pretrained.findings import LEAST_DISTINCT, Audit

_SUSPECTS, _CONFLICTS, _BURSTS, _OF_A_BURST = 120, 60, 30, 6


def write_audit(path: Path, audit: Audit) -> None:
    def figure(row: int, **facts: str) -> Figure:
        return figure_of(audit.survey.images[row], audit.survey.pictures.name(row), facts)

    parts = {
        "audit": audit,
        "least_distinct": LEAST_DISTINCT,
        "suspects": [figure(s.row, **{"Label": s.label, "Looks like": s.likely}) for s in audit.suspects[:_SUSPECTS]],
        "conflicts": [
            [figure(row, Label=label) for row, label in zip(conflict.rows, conflict.labels, strict=True)]
            for conflict in audit.conflicts[:_CONFLICTS]
        ],
        "bursts": [(burst, list(map(figure, burst.rows[:_OF_A_BURST]))) for burst in audit.near_duplicates[:_BURSTS]],
    }
    write_page(path, "audit.html", parts)
