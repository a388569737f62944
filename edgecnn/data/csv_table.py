"""A CSV with a row for each image, its label and its pixels, as on Kaggle; or a folder with one for each split."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, dropwhile, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.csv_columns import Columns, Row, as_number, find_columns
from edgecnn.data.parts import Part, Parts, array_part, by_split, split_named_in
from edgecnn.data.storage import collect, open_file
from edgecnn.errors import DataError
from edgecnn_runtime.pictures import find_pictures

_SUFFIXES = (".csv", ".csv.gz", ".tsv", ".tsv.gz")
_DELIMITERS = ",;\t|"
_OPENING_BYTES = 1 << 20
_CELLS_AT_ONCE = 1 << 19
_BYTE_VALUES = {str(value): value for value in range(256)}

Line = tuple[int, Row]
"""A row, and its line number."""


def is_csv(path: Path) -> bool:
    return path.name.lower().endswith(_SUFFIXES) and path.is_file()


def holds_csv(path: Path) -> bool:
    """Beside folders of pictures, a train.csv is a list of those and holds no pixels."""
    return path.is_dir() and bool(_tables_in(path)) and all(picture.parent == path for picture in find_pictures(path))


def read_csv(path: Path) -> Parts:
    return Parts({"train": _read_table(path, "image")})


def read_csv_folder(folder: Path) -> Parts:
    tables = by_split(_tables_in(folder), folder)
    return Parts({split: _read_table(folder / name, f"{split} image") for split, name in tables.items()})


def _tables_in(folder: Path) -> list[str]:
    return [path.name for path in folder.glob("[!.]*") if is_csv(path) and split_named_in(path.name)]


def _read_table(path: Path, title: str) -> Part:
    with open_file(path) as stream, io.TextIOWrapper(stream, encoding="utf-8-sig", newline="") as text:
        lines = _table_lines(text, path)
        opening = list(islice(lines, 200))
        if not opening:
            raise DataError(f"{path} holds no table. It needs a row for each image: its label, then its pixels.")
        columns = find_columns([row for _, row in opening], path)
        body = chain(opening[columns.has_header :], lines)
        labels: list[str] = []
        pixels = collect(_parse(body, columns, labels, path), (len(columns.pixels),), np.dtype(np.float32))
    return array_part(pixels, None if columns.label is None else _typed(labels, path), str(path), title)


def _table_lines(text: io.TextIOWrapper, path: Path) -> Iterator[Line]:
    """The rows, without empty ones and the title above the table."""
    opening = text.readlines(_OPENING_BYTES)
    # Commas count half, since beside any other delimiter there may be a decimal comma in every cell.
    delimiter = max(_DELIMITERS, key=lambda mark: "".join(opening).count(mark) / (2 if mark == "," else 1))
    width = max((line.count(delimiter) + 1 for line in opening), default=0)
    reader = csv.reader(chain(opening, text), delimiter=delimiter, skipinitialspace=True)
    lines = ((reader.line_num, row) for row in reader if any(map(str.strip, row)))
    try:
        yield from dropwhile(lambda line: 2 * sum(map(bool, line[1])) <= width, lines)
    except csv.Error as error:
        raise DataError(f"{path}, line {reader.line_num}: {error}. Check the quotes, and save it as CSV.") from error


def _parse(lines: Iterator[Line], columns: Columns, labels: list[str], path: Path) -> Iterator[NDArray[np.float32]]:
    """The pixels, some rows at a time. The labels are added to `labels` on the way."""
    while chunk := list(islice(lines, max(1, _CELLS_AT_ONCE // columns.width))):
        for number, row in chunk:
            if len(row) < columns.width or any(map(str.strip, row[columns.width :])):
                raise DataError(
                    f"{path}, line {number}: {len(row)} values where the table has {columns.width} columns. "
                    "Mend the row, or remove it."
                )
            if columns.label is not None:
                labels.append(row[columns.label].strip())
                if not labels[-1]:
                    raise DataError(f"{path}, line {number}: the label is empty. Fill it in, or remove the row.")
        yield np.stack([_pixels_of(line, columns, path) for line in chunk])


def _pixels_of(line: Line, columns: Columns, path: Path) -> NDArray[np.float32]:
    number, row = line
    cells = [row[column] for column in columns.pixels]
    # Looking the usual values up is four times as quick as parsing them.
    with suppress(KeyError):
        return np.frombuffer(bytes(map(_BYTE_VALUES.__getitem__, cells)), np.uint8).astype(np.float32)
    try:
        return np.array(cells, np.float32)
    except ValueError:
        values = [as_number(cell) for cell in cells]
    if None in values:
        raise DataError(
            f"{path}, line {number}: {cells[values.index(None)][:40]!r} is no pixel value. "
            "Each row must be an image's label and its pixels, as numbers."
        )
    return np.array(values, np.float32)


def _typed(labels: list[str], path: Path) -> NDArray[np.float64] | NDArray[np.str_]:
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
