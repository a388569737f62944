"""Which columns of a table are the label and the pixels."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from edgecnn.data.csv_rows import OPENING_ROWS, Row, as_number, open_table
from edgecnn.data.parts import split_named_in
from edgecnn.errors import DataError

LABEL_NAMES = {"label", "labels", "class", "target", "y", "digit", "category", "character"}
# The empty name and 'unnamed: 0' are what pandas calls its index.
_ROW_NUMBER_NAME = re.compile(r"|unnamed: \d+|(image_?)?id|index|#")
_NUMBER = re.compile(r"\d{1,9}")


@dataclass(frozen=True)
class Columns:
    width: int
    label: int | None
    pixels: list[int]
    """Row by row of the picture."""
    has_header: bool


def find_columns(rows: list[Row], path: Path, label_column: str | None = None) -> Columns:
    """The columns of a table that begins with these rows."""
    first = rows[0]
    width = max(column + 1 for column, cell in enumerate(first) if cell.strip())
    if not _is_header(first):
        if label_column:
            raise DataError(f"{path} has no header row, so no column has a name. Leave --label-column out.")
        return _by_content(list(range(width)), width, rows, path, has_header=False)
    names = [name.strip().lower() for name in first[:width]]
    given = [column for column, name in enumerate(names) if same_name(name, label_column)]
    columns = [column for column, name in enumerate(names) if not (_ROW_NUMBER_NAME.fullmatch(name) or column in given)]
    # Where pixels are numbered, as in pixel7 or 1x7, a column such as 'usage' or 'notes' is none.
    numbered = [column for column in columns if _NUMBER.search(names[column])]
    unnumbered = sorted(set(columns) - set(numbered))
    named = [column for column in columns if names[column] in LABEL_NAMES]
    if label_column and not given:
        if split_named_in(path.name) != "test":  # A competition's test.csv has no labels.
            raise no_such_column(path, label_column, [first[column] for column in unnumbered])
        return Columns(width, None, _in_reading_order(numbered or columns, names, path), has_header=True)
    match given or named or (unnumbered if len(unnumbered) == 1 and _is_square(len(numbered)) else []):
        case []:
            return _by_content(_in_reading_order(columns, names, path), width, rows, path, has_header=True)
        case [label]:
            pixels = numbered or [column for column in columns if column != label]
            return Columns(width, label, _in_reading_order(pixels, names, path), has_header=True)
        case labels:
            raise DataError(
                f"{path} has two label columns, '{first[labels[0]]}' and '{first[labels[1]]}'. "
                "Keep one, or name it with --label-column."
            )


def same_name(name: str, given: str | None) -> bool:
    return given is not None and name.strip().casefold() == given.strip().casefold()


def no_such_column(path: Path, given: str, names: list[str]) -> DataError:
    listed = ", ".join(f"'{name}'" for name in names[:20]) or "(none)"
    return DataError(f"{path} has no labels in a column '{given}'. Give --label-column one of its others: {listed}.")


def holds_pixels(path: Path) -> bool:
    """Whether a table's rows have a picture's worth of numbers, and not just a one-hot label."""
    with open_table(path) as lines:
        rows = [row for _, row in islice(lines, OPENING_ROWS)]
    if not rows:
        return False
    try:
        pixels = find_columns(rows, path).pixels
    except DataError:
        pixels = list(range(len(rows[0])))
    if len(pixels) < 48 and not (len(pixels) >= 16 and _is_square(len(pixels))):
        return False
    values = ([as_number(row[column]) for column in pixels] for row in rows[1:] if len(row) > max(pixels))
    return any(None not in row and sum(filter(None, row)) > 1 for row in values)


def _is_square(count: int) -> bool:
    return count >= 4 and math.isqrt(count) ** 2 == count


def _in_reading_order(columns: list[int], names: list[str], path: Path) -> list[int]:
    """By the numbers in their names, where these follow one pattern: pixel2 before pixel10, 1x28 before 2x1."""
    patterns = {_NUMBER.sub("#", names[column]) for column in columns}
    if len(patterns) != 1 or "#" not in (pattern := patterns.pop()):
        return columns
    places = {column: tuple(map(int, _NUMBER.findall(names[column]))) for column in columns}
    counts = Counter(places.values())
    if twice := [names[column] for column in columns if counts[places[column]] > 1]:
        raise DataError(f"{path} has more than one column for the pixel '{twice[0]}'. Give each pixel its own number.")
    by_first = sorted(columns, key=lambda column: places[column])
    by_last = sorted(columns, key=lambda column: places[column][::-1])
    if re.search(r"r(ow)?\W?_?#", pattern.partition("#")[0] + "#"):
        return by_first
    # Names such as 2x1 do not say which number is the row, so a table that is in either order stays in it.
    if columns in (by_first, by_last):
        return columns
    return by_last if re.match(r"[^#]*(\b|_)(x|c|col|column)\W?_?#", pattern) else by_first


def _is_header(row: Row) -> bool:
    """A header is mostly words, or the numbers from 0 or 1 up, as pandas names the columns of a bare array."""
    numbers = sorted(number for cell in row if (number := as_number(cell)) is not None)
    words = sum(bool(cell.strip()) for cell in row) - len(numbers)
    return words > len(numbers) or numbers in (list(range(len(numbers))), list(range(1, len(numbers) + 1)))


def _by_content(columns: list[int], width: int, rows: list[Row], path: Path, has_header: bool) -> Columns:
    """With no column named as the label, it is the one too many for a square picture: the first or the last."""
    if not _is_square(len(columns) - 1):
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
