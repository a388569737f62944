"""Names for a model's outputs."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from edgecnn.data import Dataset
from edgecnn.errors import DataError
from edgecnn.files import StrPath

LabelsOption = StrPath | Sequence[str]

_MOST_BYTES = 16 << 20
# A spreadsheet may write the number as "1" or 1.0. In '1.5 V' the point belongs to the name.
_NUMBERED = re.compile(r'"?(\d{1,9})(?:\.0+(?=[,;\t]))?"?(?!\.\d)[\s:,;.]+(\S.*)')


def read_labels(labels: LabelsOption) -> tuple[str, ...]:
    """From a list, or a UTF-8 file of one label a line. Lines may be numbered, from 0 or from 1."""
    if isinstance(labels, str | os.PathLike):
        name, names = str(labels), _read_lines(Path(labels))
    else:
        name, names = "The list of labels", [str(label) for label in labels]
    if repeated := [label for label, count in Counter(names).items() if count > 1]:
        raise DataError(f"{name} has the label '{repeated[0]}' more than once. Give each class its own.")
    if len(names) < 2:
        raise DataError(
            f"{name} has fewer than two labels. Write one label a line, in the order of the model's outputs."
        )
    return tuple(names)


def name_numbered_classes(dataset: Dataset, labels: tuple[str, ...]) -> Dataset:
    """Where data only numbers its classes, labels that the user gave say what each number stands for."""
    if not set(dataset.classes).isdisjoint(labels):
        return dataset
    for first in (0, 1):
        numbers = {str(number): label for number, label in enumerate(labels, first)}
        if set(dataset.classes) <= numbers.keys():
            return replace(dataset, classes=tuple(numbers[name] for name in dataset.classes))
    return dataset


def likely_orders(classes: tuple[str, ...], outputs: int) -> list[tuple[str, ...]]:
    """The orders in which a model with this many outputs may have learned these classes."""
    numbers = tuple(map(str, range(outputs)))
    if len(classes) != outputs:
        return [numbers, tuple(sorted(numbers))] if set(classes) <= set(numbers) else []
    natural = sorted(classes, key=lambda name: [int(x) if x.isdecimal() else x for x in re.split(r"(\d+)", name)])
    return list(dict.fromkeys([classes, tuple(sorted(classes)), tuple(natural), tuple(sorted(classes, key=str.upper))]))


def _read_lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise DataError(f"{path} is over {_MOST_BYTES >> 20} MB, so it is no list of labels.")
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}. --labels takes a text file with one label a line.") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it as UTF-8, with one label a line.") from error
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    rows = [line for line in lines if line.strip(",;")]
    numbered = {int(match[1]): _cell_text(match[2]) for match in map(_NUMBERED.fullmatch, rows) if match}
    names = [numbered[number] for number in sorted(numbered)]
    # In '1 euro', '2 euro' the number is part of the name.
    counts_up = any(sorted(numbered) == list(range(first, first + len(rows))) for first in (0, 1))
    return names if rows and counts_up and len(set(names)) == len(names) else lines


def _cell_text(cell: str) -> str:
    """Without a spreadsheet's quotes, and the separators of its empty columns."""
    text = cell.rstrip(",; \t") or cell
    return text[1:-1].replace('""', '"') if len(text) > 2 and text[0] == text[-1] == '"' else text
