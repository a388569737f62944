"""What the report says of each file: what it is for, and what it lost."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgecnn.parity.reports import file_names, size_text
from edgecnn.parity.results import Check, ParityResult
from edgecnn.report import pictures
from edgecnn.report.curves import DropBar


@dataclass(frozen=True)
class FileEntry:
    check: Check
    name: str
    bar: DropBar | None
    changes: list[pictures.Figure]

    @property
    def takes_photos(self) -> bool:
        return bool(self.check.card and self.check.card.front_end)

    @property
    def figures(self) -> dict[str, str | None]:
        """Its row in the table of files."""
        check = self.check
        return {
            "File": self.name,
            "Precision": check.precision.title,
            "Size": size_text(check.bytes),
            "Latency": None if check.latency is None else f"{check.latency * 1e6:,.0f} µs",
            "Accuracy": None if check.accuracy is None else f"{check.accuracy:.2%}",
            "Original": None if check.source_accuracy is None else f"{check.source_accuracy:.2%}",
            "Changed": f"{check.disagreements:,} of {check.images:,}",
            "Verdict": check.verdict,
        }

    @property
    def purpose(self) -> str:
        card, is_tflite = self.check.card, self.check.format == "tflite"
        if card is None:
            return f"For {'LiteRT' if is_tflite else 'onnxruntime'}. Another tool made it."
        if card.preprocessing == "ink":
            micro = " and microcontrollers" if self.check.precision.runs_on_micro else ""
            where = f"edgecnn's runtime{micro}" if is_tflite else "servers, in edgecnn's runtime"
            return f"For {where}. It takes one character, already cut out and centred. The runtime does that for you."
        where = "Android, iOS and browser apps" if is_tflite else "apps on onnxruntime"
        if self.takes_photos:
            return f"For {where}. It takes a camera picture, and finds the digit or character in it."
        micro = ", and for microcontrollers that have the memory" if self.check.footprint else ""
        return f"For {where}{micro}." if is_tflite else f"For servers, and {where}."


def entries_of(result: ParityResult) -> list[FileEntry]:
    return [
        FileEntry(check, name, DropBar.of(check, result.max_drop), pictures.changed_answers(check))
        for check, name in zip(result.exports, file_names(result), strict=True)
    ]


def worst_of(entries: Sequence[FileEntry]) -> FileEntry:
    """The file whose answers are shown in detail. If all pass, the first of those with the most images."""

    def badness(entry: FileEntry) -> tuple[bool, bool, float]:
        check = entry.check
        passed = check.verdict == "pass"
        return check.verdict == "fail", not passed, check.images if passed else check.drop_upper_bound

    return max(entries, key=badness)


def why_accuracies_differ(entries: Sequence[FileEntry]) -> str | None:
    """Of the one original, which is given what each file is given."""
    if len({entry.check.source_accuracy for entry in entries}) == 1:
        return None
    opening = "The original's accuracy differs between rows, because it is given the same inputs as each file."
    photo = next((entry.check for entry in entries if entry.takes_photos), None)
    tensor = next((entry.check for entry in entries if not entry.takes_photos), None)
    if not (photo and tensor):
        return f"{opening} These files differ in their preprocessing."
    sample = f"{photo.images:,} of the {tensor.images:,} images" if photo.images < tensor.images else "the images"
    return f"{opening} For model.photo.*, {sample} are turned into RGB pictures, and the character is found in those."
