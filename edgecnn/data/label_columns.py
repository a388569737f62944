"""Which columns of a label table hold the picture, its label and its split."""

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

from edgecnn.data.csv_columns import LABEL_NAMES
from edgecnn.data.csv_rows import OPENING_ROWS, Line, as_number, open_table
from edgecnn.data.parts import SplitName, split_named_in, words_in
from edgecnn.data.picture_index import PictureIndex, has_picture_suffix
from edgecnn.errors import DataError

_FILE_NAME = re.compile(r"(image|img|file|picture|photo)s?[ _]?(id|name|path|file)?|(id|name|path)(_code)?")
_INDEX_NAME = re.compile(r"|unnamed: \d+|index|#")
_OTHER_WORDS = {"width", "height", "size", "fold", "kfold", "date", "note", "notes", "comment", "comments", "license"}
_LABEL_WORDS = LABEL_NAMES - {"y"} | {"classid", "classname", "breed", "species", "diagnosis", "dx"}


@dataclass(frozen=True)
class LabelTable:
    path: Path
    line_numbers: list[int]
    files: list[str]
    others: list[tuple[str, list[str]]]
    """The other columns that are not empty, each with its name."""

    @classmethod
    def read(cls, path: Path, pictures: PictureIndex) -> Self | None:
        """None for a table that lists no pictures."""
        with open_table(path) as stream:
            rows = ((number, [cell.strip() for cell in row]) for number, row in stream)
            lines = list(islice(rows, OPENING_ROWS))
            if not lines or (column := _file_column(lines, pictures)) is None:
                return None
            lines += rows
        header = lines[0][1]
        # Pandas calls the columns of a bare array 0 and 1.
        is_id = header[column].isdecimal() and not has_picture_suffix("".join(lines[-1][1][column : column + 1]))
        if is_id or has_picture_suffix(header[column]) or pictures.find(header[column]):
            header = [f"column {number + 1}" for number in range(len(header))]
        else:
            lines = [line for line in lines[1:] if line[1] != header]
        for number, row in lines:
            if any(row[len(header) :]):
                raise DataError(
                    f"{path}, line {number}: {len(row)} values where the table has {len(header)} columns. "
                    "Put quotes around a value that holds the delimiter."
                )
        columns = [[row[at] if at < len(row) else "" for _, row in lines] for at in range(len(header))]
        others = [pair for at, pair in enumerate(zip(header, columns, strict=True)) if at != column and any(pair[1])]
        return cls(path, [number for number, _ in lines], columns[column], others)

    def splits(self) -> list[SplitName | None] | None:
        """Each row's split, if a column has them."""
        return next(([split_named_in(cell) for cell in cells] for _, cells in self.others if _are_splits(cells)), None)

    def names_its_label(self) -> bool:
        return any(name.lower() in LABEL_NAMES for name, _ in self.others)

    def labels(self) -> list[str] | None:
        """Each row's label, which may be empty. None if the table has no labels."""
        others = [pair for pair in self.others if pair[0].lower() not in _OTHER_WORDS and not _are_splits(pair[1])]
        named = [(name, cells) for name, cells in others if name.lower() in LABEL_NAMES - {"y"}]
        flags = {name: cells for name, cells in others if _are_flags(cells)}
        if not named and len(flags) > 1 and (one_hot := self._one_hot(flags, len(flags) == len(others))):
            return one_hot
        named = named or [(name, cells) for name, cells in others if words_in(name) & _LABEL_WORDS]
        # Ids, sizes and captions differ in every row, and labels repeat.
        repeating = [(name, cells) for name, cells in others if len(set(cells)) < len(cells) or len(cells) < 3]
        if not (candidates := named or repeating):
            return None
        # A class's number and its name say the same, and the name says it better.
        name, labels = max(candidates, key=lambda column: as_number(column[1][0]) is None)
        for other, cells in candidates:
            if not len(set(cells)) == len(set(labels)) == len(set(zip(cells, labels, strict=True))):
                raise DataError(
                    f"{self.path} does not show whether '{name}' or '{other}' holds the labels. "
                    "Name that column, and no other, 'label'."
                )
        return labels

    def _one_hot(self, flags: dict[str, list[str]], alone: bool) -> list[str] | None:
        for name, cells in flags.items():
            for line, cell in zip(self.line_numbers, cells, strict=True):
                if alone and _flag(cell) is None:
                    raise DataError(f"{self.path}, line {line}: '{name}' is {cell[:40]!r}. Mark classes with 0 or 1.")
        rows = zip(*flags.values(), strict=True)
        marked = [[name for name, cell in zip(flags, row, strict=True) if _flag(cell)] for row in rows]
        faulty = [(line, names) for line, names in zip(self.line_numbers, marked, strict=True) if len(names) != 1]
        if not faulty or not any(marked):
            return ["".join(names) for names in marked]
        if not alone and 2 * len(faulty) > len(marked):
            return None
        line, names = faulty[0]
        found = f"both '{names[0]}' and '{names[1]}'" if names else "none of the classes"
        raise DataError(f"{self.path}, line {line}: the picture is marked as {found}. Give each picture one class.")


def _file_column(lines: list[Line], pictures: PictureIndex) -> int | None:
    header, body = lines[0][1], [row for _, row in lines[1:] or lines]
    ranks = {}
    for column, name in enumerate(name.lower() for name in header):
        cells = {row[column] for row in body if column < len(row)}
        suffixes, found = sum(map(has_picture_suffix, cells)), sum(bool(pictures.find(cell)) for cell in cells)
        is_named = bool(_FILE_NAME.fullmatch(name))
        if (2 * max(suffixes, found) > len(cells) and (suffixes or 2 * found > len(body))) or is_named:
            ranks[column] = (bool(found), bool(suffixes), is_named, not _INDEX_NAME.fullmatch(name), found)
    return max(ranks, key=ranks.__getitem__, default=None)


def _are_splits(cells: list[str]) -> bool:
    """As 'train' and 'val' are, and 'positive test' and 'negative test' are not."""
    return all(len(words_in(cell)) == 1 and split_named_in(cell) for cell in set(cells))


def _are_flags(cells: list[str]) -> bool:
    return sum(_flag(cell) is None for cell in cells) <= len(cells) // 10


def _flag(cell: str) -> bool | None:
    number = {"true": 1.0, "false": 0.0, "": 0.0}.get(cell.lower(), as_number(cell))
    return bool(number) if number in (0, 1) else None
