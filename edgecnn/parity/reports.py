"""A verdict in words, as JUnit XML and as Markdown. Labels and file names stay text in each."""

import re
from xml.etree import ElementTree

import numpy as np

from edgecnn.metrics.paired import PairedCounts
from edgecnn.metrics.scores import MAYBE_SEEN
from edgecnn.parity.results import Check, ParityResult

_LISTED = 5
_ENOUGH_FOR_ACCURACY = 500
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def is_accepted(check: Check, allow_unproven: bool) -> bool:
    return check.verdict == "pass" or (allow_unproven and check.verdict == "unproven")


def file_names(result: ParityResult) -> list[str]:
    """With their folders, if that is what tells them apart."""
    names = [check.path.name for check in result.exports]
    return names if len(set(names)) == len(names) else [str(check.path) for check in result.exports]


def table_of(result: ParityResult) -> list[tuple[str, ...]]:
    """A header, and a row for each file. Columns with nothing to say are left out."""
    is_timed = any(check.latency is not None for check in result.exports)
    rows = [
        {
            "File": name,
            "Format": check.format,
            "Precision": check.precision.title,
            "Size": size_text(check.bytes),
            "Latency": None if check.latency is None else time_text(check.latency),
            "Accuracy" if result.held_out else "On these images": None
            if check.accuracy is None
            else f"{check.accuracy:.2%}",
            "Original": None if check.source_accuracy is None else f"{check.source_accuracy:.2%}",
            "Changed": None if is_timed else f"{check.disagreements:,} of {check.images:,}",
            "Evidence": check.evidence,
            "Verdict": check.verdict,
        }
        for check, name in zip(result.exports, file_names(result), strict=True)
    ]
    header = tuple(column for column in rows[0] if any(row[column] for row in rows))
    return [header, *(tuple(row[column] or "-" for column in header) for row in rows)]


def accuracy_caveat(result: ParityResult) -> str | None:
    """Parity compares a file with its original. How good that is, only many unseen pictures can say."""
    check = result.exports[0]
    if result.near_duplicates:
        return str(result.near_duplicates)
    if check.source_accuracy is not None and not result.held_out:
        return MAYBE_SEEN
    # Kish's effective sample size: near-duplicates are mostly right or wrong together.
    sizes = np.unique(check.predictions.pictures.groups, return_counts=True)[1]
    count = sizes.sum() ** 2 / np.square(sizes).sum()
    if check.source_accuracy is None or count >= _ENOUGH_FOR_ACCURACY:
        return None
    right = PairedCounts(count, check.source_accuracy * count, 0)
    groups = f" in {len(sizes):,} groups of near-duplicates" * (len(sizes) < check.images)
    return (
        f"With only {check.images:,} test images{groups}, the original's true accuracy could be anywhere from "
        f"{max(0.0, right.lower_bound):.0%} to {right.upper_bound:.0%}."
    )


def size_text(size: int) -> str:
    return f"{size / 1e6:,.2f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"


def time_text(seconds: float) -> str:
    return f"{seconds * 1e3:,.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} us"


def worst_class_text(check: Check) -> str:
    if not check.suffered:
        return "No class lost more answers than it gained."
    worst = check.suffered[0]
    return f"The worst class is '{worst.label}': it lost {worst.lost} and gained {worst.gained} of {worst.images:,}."


def explain(check: Check) -> list[str]:
    """The reason, what it assumes, and where the file did worst."""
    lines = [" ".join(filter(None, [check.reason, check.assumptions])), *check.notes]
    if check.verdict == "pass" and check.accuracy is not None:
        lines.append(worst_class_text(check))
    if check.verdict != "pass" and check.suffered:
        worst = (f"{c.label} (lost {c.lost} and gained {c.gained} of {c.images})" for c in check.suffered[:_LISTED])
        lines.append(f"Classes that suffered most: {', '.join(worst)}.")
    if check.verdict != "pass" and check.changed:
        lines.append(f"{check.disagreements:,} of {check.images:,} answers changed, such as:")
        for change in check.changed[:_LISTED]:
            truth = "" if change.label is None else f" (labelled {change.label})"
            lines.append(f"  {change.name}: {change.original} became {change.export}{truth}")
    if check.layers:
        where = (
            f"first departs from the original at the layer '{check.departs_at}'"
            if check.departs_at
            else "stays close to the original at every layer"
        )
        lines.append(f"It {where}. Error by layer:")
        lines += (
            f"  {layer.layer}: {'fused away' if layer.error is None else f'{layer.error:.1%}'}"
            for layer in check.layers
        )
    return lines


def to_junit(result: ParityResult, allow_unproven: bool = False) -> bytes:
    """One test case a file. An unproven file is a failure, or is skipped where that is allowed."""
    outcomes = [
        None if check.verdict == "pass" else "skipped" if is_accepted(check, allow_unproven) else "failure"
        for check in result.exports
    ]
    totals = {"tests": len(outcomes), "failures": outcomes.count("failure"), "skipped": outcomes.count("skipped")}
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        suites, "testsuite", {k: str(v) for k, v in totals.items()}, name="edgecnn parity", errors="0"
    )
    for check, outcome in zip(result.exports, outcomes, strict=True):
        case = ElementTree.SubElement(suite, "testcase", classname="parity", name=str(check.path))
        ElementTree.SubElement(
            ElementTree.SubElement(case, "properties"), "property", name="evidence", value=check.evidence
        )
        attributes: dict[str, str] = {"type": check.verdict} if outcome == "failure" else {}
        if outcome:
            attributes["message"] = check.reason
        ElementTree.SubElement(case, outcome or "system-out", attributes).text = "\n".join(explain(check))
    return _NOT_IN_XML.sub("\ufffd", ElementTree.tostring(suites, "unicode")).encode()


def to_markdown(result: ParityResult) -> str:
    header, *body = table_of(result)
    rows = [header, ("---",) * len(header), *(tuple(map(markdown_text, row)) for row in body)]
    lines = [f"## Parity: {result.verdict}", "", *(f"| {' | '.join(row)} |" for row in rows)]
    for caveat in filter(None, [result.poor, accuracy_caveat(result)]):
        lines += ["", markdown_text(caveat)]
    for check in result.exports:
        lines += ["", f"**{markdown_text(check.path.name)}**", ""]
        lines += (f"{'  ' * line.startswith(' ')}- {markdown_text(line.strip())}" for line in explain(check))
    return "\n".join(lines) + "\n"


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~#$@!])", r"\\\1", " ".join(text.splitlines()))
