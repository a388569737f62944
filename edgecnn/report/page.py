"""`write_report`: fills the templates."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from edgecnn.files import StrPath, write_file
from edgecnn.metrics.coverage import coverage_at, coverage_table
from edgecnn.metrics.predictions import Predictions
from edgecnn.metrics.scores import Score
from edgecnn.models.runs import Run
from edgecnn.parity.reports import accuracy_caveat, size_text, worst_class_text
from edgecnn.parity.results import ParityResult
from edgecnn.report import pictures
from edgecnn.report.confusion import Confusion
from edgecnn.report.curves import DropAxis, curve
from edgecnn.report.file_entries import entries_of, why_accuracies_differ, worst_of
from edgecnn.report.names import breakable


def write_report(path: StrPath, result: ParityResult | Score, run: Run | None = None) -> None:
    """The page for what `export`, `check_parity` or `evaluate` returned, with the training of `run` if given.

    It shows test pictures, so it is as private as they are.
    """
    parts = _parity_parts(result) if isinstance(result, ParityResult) else _score_parts(result)
    parts |= {"data": result.data, "poor": result.poor, "now": datetime.now(UTC)}
    parts |= _training_parts(run) if run else {}
    write_page(Path(path), "page.html", parts)


def write_page(path: Path, template: str, parts: dict[str, Any]) -> None:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("edgecnn.report"), autoescape=True)
    environment.filters |= {"percent": "{:.2%}".format, "count": "{:,}".format, "size": size_text, "name": breakable}
    write_file(path, environment.get_template(template).render(parts).encode(errors="replace"))


def _score_parts(score: Score) -> dict[str, Any]:
    return {
        "score": score,
        "subject": score.model,
        "images": score.images,
        "caveat": score.caveat,
        **_answer_parts(score.predictions),
    }


def _parity_parts(result: ParityResult) -> dict[str, Any]:
    entries = entries_of(result)
    worst = worst_of(entries)
    return {
        "result": result,
        "subject": worst.name,
        "images": max(check.images for check in result.exports),
        "caveat": accuracy_caveat(result),
        "entries": entries,
        "columns": [column for column in worst.figures if any(entry.figures[column] for entry in entries)],
        "worst_class_text": worst_class_text,
        "why_accuracies_differ": why_accuracies_differ(entries),
        "axis": DropAxis.of([entry.bar for entry in entries if entry.bar], result.max_drop),
        **_answer_parts(worst.check.predictions),
    }


def _answer_parts(predictions: Predictions) -> dict[str, Any]:
    parts: dict[str, Any] = {"labels": predictions.labels, "samples": pictures.samples(predictions)}
    if np.isfinite(predictions.probabilities).all():
        parts["unsure"] = _unsure_parts(predictions)
    if predictions.truth is not None:
        parts["confusion"] = confusion = Confusion.of(predictions, predictions.truth)
        parts["mistakes_by_class"], parts["mistakes"] = pictures.mistakes(
            predictions, predictions.truth, confusion.weakest
        )
    return parts


def _unsure_parts(predictions: Predictions) -> dict[str, Any]:
    thresholds = sorted({*np.linspace(0, 0.99, 100).tolist(), predictions.unsure_below})
    points = [coverage_at(predictions, threshold) for threshold in thresholds]
    accuracies = {point.threshold: point.accuracy for point in points if point.accuracy is not None}
    return {
        "own": coverage_at(predictions, predictions.unsure_below),
        "table": coverage_table(predictions),
        "kept": curve(thresholds, [point.kept for point in points], 1),
        "accuracy": curve(list(accuracies), list(accuracies.values()), 1) if accuracies else None,
    }


def _training_parts(run: Run) -> dict[str, Any]:
    steps = [point.step for point in run.history]
    return {
        "run": run,
        "model_bytes": run.model_path.stat().st_size,
        "loss": curve(steps, [point.loss for point in run.history], steps[-1]),
        "validation": curve(steps, [point.validation_accuracy for point in run.history], steps[-1]),
    }
