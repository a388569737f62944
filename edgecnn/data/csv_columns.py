"""Which columns of a table are the label and the pixels."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from edgecnn.errors import DataError

Row = list[str]

_LABEL_NAMES = {"label", "labels", "class", "target", "y", "digit", "category", "character"}
# The empty name and 'unnamed: 0' are what pandas calls its index.
_ROW_NUMBER_NAME = re.compile(r"|unnamed: \d+|(image_?)?id|index|#")


@dataclass(frozen=True)
class Columns:
    width: int
    label: int | None
    pixels: list[int]
    has_header: bool


def find_columns(rows: list[Row], path: Path) -> Columns:
    """The columns of a table that begins with these rows."""
    first = rows[0]
    width = max(column + 1 for column, cell in enumerate(first) if cell.strip())
    if not _is_header(first):
        return _by_content(list(range(width)), width, rows, path, has_header=False)
    names = [name.strip().lower() for name in first[:width]]
    columns = [column for column, name in enumerate(names) if not _ROW_NUMBER_NAME.fullmatch(name)]
    match [column for column in columns if names[column] in _LABEL_NAMES]:
        case []:
            return _by_content(columns, width, rows, path, has_header=True)
        case [label]:
            # Where pixels are numbered, as in pixel7 or 1x7, a column such as 'usage' or 'notes' is none.
            others = [column for column in columns if column != label]
            numbered = [column for column in others if re.search(r"\d", names[column])]
            return Columns(width, label, numbered or others, has_header=True)
        case labels:
            raise DataError(f"{path} has two label columns, '{first[labels[0]]}' and '{first[labels[1]]}'. Keep one.")


def as_number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def _is_header(row: Row) -> bool:
    """A header is mostly words, or counts up from 0 or 1, as pandas names the columns of a bare array."""
    numbers = [number for cell in row if (number := as_number(cell)) is not None]
    words = sum(bool(cell.strip()) for cell in row) - len(numbers)
    return words > len(numbers) or numbers in (list(range(len(numbers))), list(range(1, len(numbers) + 1)))


def _by_content(columns: list[int], width: int, rows: list[Row], path: Path, has_header: bool) -> Columns:
    """With no column named as the label, it is the one too many for a square picture: the first or the last."""
    count = len(columns)
    if count < 5 or math.isqrt(count - 1) ** 2 != count - 1:
        return Columns(width, None, columns, has_header)
    body = [row for row in rows[has_header:] if len(row) >= width]
    first, second, *_, before_last, last = ([row[column] for row in body] for column in (*columns[:2], *columns[-2:]))
    # Which end is a pixel? The one that holds numbers; else the one that is background, like the pixel beside it.
    clues = (
        [all(as_number(cell) is not None for cell in end) for end in (first, last)],
        [_mostly_equal(first, second), _mostly_equal(last, before_last)],
    )
    for first_is_pixel, last_is_pixel in clues:
        if first_is_pixel != last_is_pixel:
            label = columns[-1] if first_is_pixel else columns[0]
            return Columns(width, label, [column for column in columns if column != label], has_header)
    raise DataError(
        f"{path} does not show whether its first or its last column is the label. "
        "Give it a header row in which that column is named 'label'."
    )


def _mostly_equal(one: list[str], other: list[str]) -> bool:
    return sum(a == b for a, b in zip(one, other, strict=True)) >= 0.9 * len(one)
