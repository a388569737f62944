"""`write_report`: fills the template."""

from pathlib import Path
from typing import Any

import jinja2

from edgecnn.files import StrPath, write_file
from edgecnn.metrics.scores import MAYBE_SEEN, Score
from edgecnn.models.runs import Run
from edgecnn.parity.reports import accuracy_caveat, size_text, table_of, worst_class_text
from edgecnn.parity.results import Check, ParityResult
from edgecnn.report import pictures
from edgecnn.report.curves import DropAxis, curve


def write_report(path: StrPath, result: ParityResult | Score, run: Run | None = None) -> None:
    """The page for what `export`, `check_parity` or `evaluate` returned, with the training of `run` if given.

    It shows test pictures, so it is as private as they are.
    """
    parts: dict[str, Any] = _parity_parts(result) if isinstance(result, ParityResult) else _score_parts(result)
    predictions = result.exports[0].predictions if isinstance(result, ParityResult) else result.predictions
    parts |= {"labels": predictions.labels, "samples": pictures.samples(predictions)}
    if predictions.truth is not None:
        parts["confusion"] = pictures.confusion(predictions, predictions.truth)
        parts["mistakes"] = pictures.surest_mistakes(predictions, predictions.truth)
    if run:
        steps = [point.step for point in run.history]
        parts["run"] = run
        parts["model_size"] = size_text(run.model_path.stat().st_size)
        parts["loss"] = curve(steps, [point.loss for point in run.history])
        parts["validation"] = curve(steps, [point.validation_accuracy for point in run.history])
    environment = jinja2.Environment(loader=jinja2.PackageLoader("edgecnn.report", "."), autoescape=True)
    environment.filters["percent"] = "{:.2%}".format
    environment.filters["count"] = "{:,}".format
    write_file(Path(path), environment.get_template("template.html").render(parts).encode(errors="replace"))


def _score_parts(score: Score) -> dict[str, Any]:
    return {"score": score, "caveat": None if score.held_out else MAYBE_SEEN}


def _parity_parts(result: ParityResult) -> dict[str, Any]:
    return {
        "result": result,
        "table": table_of(result),
        "worst_class_text": worst_class_text,
        "caveat": accuracy_caveat(result),
        "axis": DropAxis.of(result.exports, result.max_drop),
        "to_ship": [check for check in result.exports if check.shipped and check.verdict == "pass"],
        "changes": [(check, _changed_pictures(check)) for check in result.exports if check.changed],
    }


def _changed_pictures(check: Check) -> list[pictures.Figure]:
    return [
        pictures.figure(
            check.predictions.images[change.position],
            f"{change.original} \N{RIGHTWARDS ARROW} {change.export}",
            "" if change.label is None else f"is {change.label}",
        )
        for change in check.changed[: pictures.SHOWN]
    ]
