"""`check_parity`: the gate, and its reports."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import ParamSpec

from edgecnn.data import DataOption, with_label_column
from edgecnn.data.labels import LabelsOption
from edgecnn.errors import UsageError
from edgecnn.files import StrPath, append_text, check_report_paths, write_file
from edgecnn.listener import SILENT, Listener
from edgecnn.metrics.paired import DEFAULT_BUDGET, parse_budget
from edgecnn.models.model_files import open_model_file
from edgecnn.models.request import Channels, ModelHints, ModelOption
from edgecnn.models.timing import latency_of
from edgecnn.parity.api import check_against_reference, check_against_source
from edgecnn.parity.reports import explain, is_accepted, to_junit, to_markdown
from edgecnn.parity.results import ParityResult
from edgecnn.report.page import write_report
from edgecnn_runtime.backends import Provider

_Arguments = ParamSpec("_Arguments")


def check_parity(
    files: StrPath | Iterable[StrPath],
    source: ModelOption | None = None,
    data: DataOption | None = None,
    *,
    label_column: str | None = None,
    reference: StrPath | None = None,
    max_drop: str = DEFAULT_BUDGET,
    allow_unproven: bool = False,
    provider: Provider = "cpu",
    layers: bool = False,
    retrained: bool = False,
    junit: StrPath | None = None,
    markdown: StrPath | None = None,
    report: StrPath | None = None,
    scale: str | None = None,
    channels: Channels | None = None,
    labels: LabelsOption | None = None,
    image_size: int | None = None,
    allow_code: bool = False,
    listener: Listener = SILENT,
) -> ParityResult:
    """Judge .tflite and .onnx files against their `source` on `data`, or against a `reference` file.

    With `retrained`, the files are of a new version of the model, and only have to be as accurate.
    `allow_unproven` changes no verdict: it lets such a file through `assert_parity`, and skips it in `junit`.
    """
    budget, data = parse_budget(max_drop), with_label_column(data, label_column)
    check_report_paths(junit, markdown, report)
    paths = [files] if isinstance(files, str | os.PathLike) else list(files)
    if not paths:
        raise UsageError("There is no file to check.")
    if layers and retrained:
        raise UsageError("--layers finds where a file departs from its original, and a retrained model has none.")
    if source is not None and reference is None:
        hints = ModelHints(scale, channels, labels, image_size, allow_code)
        result = check_against_source(paths, source, data, hints, budget, provider, layers, retrained, listener)
    elif reference is not None and source is None:
        if layers or scale or channels or labels:
            raise UsageError("--layers, --scale, --channels and --labels go with --source, not with --reference.")
        result = check_against_reference(paths, reference, data, budget, provider, retrained)
    else:
        raise UsageError("Give either --source, the original model, or --reference, the file that export wrote.")
    if junit is not None:
        write_file(Path(junit), to_junit(result, allow_unproven))
    if report is not None:
        timed = (replace(c, latency=latency_of(open_model_file(c.path))) if c.shipped else c for c in result.exports)
        write_report(report, replace(result, exports=tuple(timed)))
    if markdown is not None:
        append_text(Path(markdown), to_markdown(result))
    return result


def _asserting(judge: Callable[_Arguments, ParityResult]) -> Callable[_Arguments, None]:
    def assert_parity(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> None:
        """For a test suite: `check_parity`, raising an AssertionError that explains any verdict but a pass."""
        __tracebackhide__ = True
        checks = judge(*arguments, **options).exports
        if bad := [check for check in checks if not is_accepted(check, bool(options.get("allow_unproven")))]:
            raise AssertionError("\n".join(f"{c.path}: {c.verdict}. " + "\n".join(explain(c)) for c in bad))

    vars(assert_parity)["__signature__"] = signature(judge).replace(return_annotation=None)
    return assert_parity


assert_parity = _asserting(check_parity)
