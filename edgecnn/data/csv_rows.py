"""The rows of a CSV as people and spreadsheets save it, whatever it is a table of."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, dropwhile, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.storage import open_file
from edgecnn.errors import DataError

Row = list[str]
Line = tuple[int, Row]
"""A row, and its line number."""

OPENING_ROWS = 200
"""How many rows are looked at to tell the columns apart."""

_SUFFIXES = (".csv", ".csv.gz", ".tsv", ".tsv.gz")
_DELIMITERS = ",;\t|"
_OPENING_BYTES = 1 << 20


def is_csv(path: Path) -> bool:
    return path.name.lower().endswith(_SUFFIXES) and path.is_file()


@contextmanager
def open_table(path: Path) -> Iterator[Iterator[Line]]:
    """The rows, without empty ones and the title above the table."""
    with open_file(path) as stream, io.TextIOWrapper(stream, encoding="utf-8-sig", newline="") as text:
        opening = text.readlines(_OPENING_BYTES)
        # Commas count half, since beside any other delimiter there may be a decimal comma in every cell.
        delimiter = max(_DELIMITERS, key=lambda mark: "".join(opening).count(mark) / (2 if mark == "," else 1))
        reader = csv.reader(chain(opening, text), delimiter=delimiter, skipinitialspace=True)
        lines = ((reader.line_num, row) for row in reader if any(map(str.strip, row)))
        try:
            first = list(islice(lines, OPENING_ROWS))
            width = max((_filled(row) for _, row in first), default=0)
            yield dropwhile(lambda line: 2 * _filled(line[1]) <= width, chain(first, lines))
        except csv.Error as error:
            advice = "Check the quotes, and save it as CSV."
            raise DataError(f"{path}, line {reader.line_num}: {error}. {advice}") from error


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def as_number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def typed_labels(labels: list[str], path: Path) -> NDArray[np.float64] | NDArray[np.str_]:
    """Numbers if all the labels are numbers, so that '7.0' and '7' are one class."""
    counts = Counter(labels)
    words = [label for label in counts if as_number(label) is None]
    if not words:
        return np.array([as_number(label) for label in labels], np.float64)
    # Beside numbers, a letter or a word with its share of images is a class. A rare word is 'n/a' or 'Total'.
    rare = max(1, len(labels) // len(counts) // 10)
    if 2 * len(words) < len(counts) and (strays := [word for word in words if len(word) > 1 and counts[word] <= rare]):
        raise DataError(
            f"{path} has the label {strays[0][:40]!r} in row {labels.index(strays[0]) + 1} of its images, "
            "among labels that are numbers. Mend the row, or remove it."
        )
    return np.array(labels)
