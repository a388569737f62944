"""A CSV with a row for each image, its label and its pixels, as on Kaggle; or a folder with one for each split."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.csv_columns import Columns, find_columns, holds_pixels
from edgecnn.data.csv_rows import OPENING_ROWS, Line, as_number, is_csv, open_table, typed_labels
from edgecnn.data.parts import Part, Parts, array_part, by_split, split_named_in
from edgecnn.data.storage import collect
from edgecnn.errors import DataError
from edgecnn_runtime.pictures import find_pictures

_CELLS_AT_ONCE = 1 << 19
_BYTE_VALUES = {str(value): value for value in range(256)}


def holds_csv(path: Path) -> bool:
    """Beside pictures, a train.csv may be a list of those. Folders of pictures come first in any case."""
    if not path.is_dir() or not (tables := _tables_in(path)) or any(p.parent != path for p in find_pictures(path)):
        return False
    return not any(find_pictures(path)) or holds_pixels(path / tables[0])


def read_csv(path: Path, label_column: str | None = None) -> Parts:
    return Parts({"train": _read_table(path, "image", label_column)})


def read_csv_folder(folder: Path, label_column: str | None = None) -> Parts:
    return read_csv_files(folder, _tables_in(folder), label_column)


def read_csv_files(folder: Path, names: list[str], label_column: str | None = None) -> Parts:
    tables = by_split(names, folder)
    return Parts({split: _read_table(folder / name, f"{split} image", label_column) for split, name in tables.items()})


def _tables_in(folder: Path) -> list[str]:
    return [path.name for path in folder.glob("[!.]*") if is_csv(path) and split_named_in(path.name)]


def _read_table(path: Path, title: str, label_column: str | None) -> Part:
    with open_table(path) as lines:
        opening = list(islice(lines, OPENING_ROWS))
        if not opening:
            raise DataError(f"{path} holds no table. It needs a row for each image: its label, then its pixels.")
        columns = find_columns([row for _, row in opening], path, label_column)
        body = chain(opening[columns.has_header :], lines)
        labels: list[str] = []
        pixels = collect(_parse(body, columns, labels, path), (len(columns.pixels),), np.dtype(np.float32))
    return array_part(pixels, None if columns.label is None else typed_labels(labels, path), str(path), title)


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
            f"{path}, line {number}: {cells[values.index(None)][:40]!r} is not a pixel value. "
            "Each row must be an image's label and its pixels, as numbers."
        )
    return np.array(values, np.float32)
