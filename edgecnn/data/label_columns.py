"""Which columns of a label table hold the picture, its label and its split."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Self

from edgecnn.data.csv_columns import LABEL_NAMES, same_name
from edgecnn.data.csv_rows import OPENING_ROWS, Line, as_number, open_table
from edgecnn.data.parts import SplitName, split_named_in, words_in
from edgecnn.data.picture_index import PictureIndex, has_picture_suffix
from edgecnn.errors import DataError

Column = tuple[str, list[str]]
"""Its name, and its cells."""

_FILE_NAME = re.compile(r"(image|img|file|picture|photo)s?[ _]?(id|name|path|file)?|path")
_ID_NAME = re.compile(r"(id|name)(_code)?")
_INDEX_NAME = re.compile(r"|unnamed: \d+|index|#")
_OTHER_WORDS = {"width", "height", "size", "fold", "kfold", "date", "note", "notes", "comment", "comments", "license"}
_LABEL_NAMES = LABEL_NAMES - {"y"}
_LABEL_WORDS = _LABEL_NAMES | {"classid", "classname", "breed", "species", "diagnosis", "dx"}
# As in 'class_id' and 'true label'. 'label_source' and 'class_weight' are about the label, and not the label.
_BESIDE_LABEL_WORDS = {"id", "idx", "index", "name", "num", "number", "code", "text", "true", "image", "finding"}
_SPLIT_NAMES = {"split", "subset", "partition"}


@dataclass(frozen=True)
class LabelTable:
    path: Path
    line_numbers: list[int]
    files: list[str]
    others: list[Column]
    """The other columns that are not empty."""
    label_column: str | None
    """The name that the user gave."""

    @classmethod
    def read(cls, path: Path, pictures: PictureIndex, label_column: str | None = None) -> Self | None:
        """None for a table that lists no pictures."""
        with open_table(path) as stream:
            rows = ((number, [cell.strip() for cell in row]) for number, row in stream)
            lines = list(islice(rows, OPENING_ROWS))
            if not lines or (column := _file_column(lines, pictures, path)) is None:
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
        return cls(path, [number for number, _ in lines], columns[column], others, label_column)

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.others]

    def like(self, train: "LabelTable") -> Self:
        """A test table often has the training table's columns less the label. None of the rest is the label then."""
        if train._label and train._label[0] and set(self.names) <= set(train.names):
            return replace(self, label_column=train._label[0])
        return self

    def splits(self) -> list[SplitName | None] | None:
        """Each row's split, if a column has them."""
        columns = [column for column in self.others if self._holds_splits(*column)]
        for name, cells in columns:
            if strays := [cell for cell in dict.fromkeys(cells) if not _is_split(cell)]:
                raise DataError(
                    f"{self.path}, line {self.line_numbers[cells.index(strays[0])]}: the column '{name}' seems to hold "
                    f"the splits, and {strays[0][:40]!r} is not one. Write train, val or test in each row, or remove "
                    "the column. If it holds the labels, give it as --label-column."
                )
        splits = [list(map(split_named_in, cells)) for _, cells in columns]
        if rivals := [name for (name, _), own in zip(columns, splits, strict=True) if own != splits[0]]:
            raise DataError(f"{self.path} has splits in both '{columns[0][0]}' and '{rivals[0]}'. Keep one of them.")
        return splits[0] if splits else None

    def names_its_label(self) -> bool:
        return any(name.lower() in LABEL_NAMES for name in self.names)

    def labels(self) -> list[str] | None:
        """Each row's label, which may be empty. None if the table has no labels."""
        return self._label[1] if self._label else None

    def notes(self) -> list[str]:
        """Which column was taken, where no name said so."""
        name = self._label[0] if self._label else ""
        rivals = [other for other, cells in self.others if other != name and not self._holds_splits(other, cells)]
        if not name or not rivals or self.label_column or _names_a_label(name):
            return []
        return [f"The labels are those in the column '{name}' of {self.path.name}. For another, give --label-column."]

    @cached_property
    def _label_names(self) -> set[str]:
        return set(filter(_names_a_label, self.names))

    @cached_property
    def _label(self) -> Column | None:
        """One-hot columns have no one name."""
        if self.label_column:
            return self._only([column for column in self.others if same_name(column[0], self.label_column)])
        others = [pair for pair in self.others if pair[0].lower() not in _OTHER_WORDS and not self._holds_splits(*pair)]
        named = [(name, cells) for name, cells in others if name.lower() in _LABEL_NAMES]
        flags = {name: cells for name, cells in others if _are_flags(cells)}
        if not named and len(flags) > 1 and (one_hot := self._one_hot(flags, len(flags) == len(others))):
            return "", one_hot
        named = named or [(name, cells) for name, cells in others if _names_a_label(name)]
        # Ids, sizes and captions differ in every row, and labels repeat.
        repeating = [(name, cells) for name, cells in others if len(set(cells)) < len(cells) or len(cells) < 3]
        return self._only(named or repeating)

    def _only(self, candidates: list[Column]) -> Column | None:
        if not candidates:
            return None
        # A class's number and its name say the same, and the name says it better.
        name, labels = max(candidates, key=lambda column: as_number(column[1][0]) is None)
        for other, cells in candidates:
            if not len(set(cells)) == len(set(labels)) == len(set(zip(cells, labels, strict=True))):
                advice = "Rename one of them" if same_name(name, other) else "Name the column with --label-column"
                raise DataError(f"{self.path} does not show whether '{name}' or '{other}' holds the labels. {advice}.")
        return name, labels

    def _holds_splits(self, name: str, cells: list[str]) -> bool:
        """By its name or its values, even if some are no split. A flag such as 'is_valid' counts too."""
        words, values = words_in(name), set(cells)
        if same_name(name, self.label_column) or name.lower() in _LABEL_NAMES:
            return False
        if words & _SPLIT_NAMES or ("is" in words and split_named_in(name) and len(values) > 1):
            return True
        has_label = bool(self.label_column) or bool(self._label_names - {name})
        if has_label and _is_split(name) and _are_flags(cells):
            return len(values) > 1
        splits = set(filter(_is_split, values))
        share = sum(cell in splits for cell in cells) / len(cells)
        # Among vehicles, 'train' is a class.
        return len(splits) > 1 or share > 0.5 or (share > 0 and has_label and len(values) <= 3)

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


def _file_column(lines: list[Line], pictures: PictureIndex, path: Path) -> int | None:
    header, body = lines[0][1], [row for _, row in lines[1:] or lines]
    ranks, found = {}, {}
    for column, name in enumerate(name.lower() for name in header):
        cells = [row[column] if column < len(row) else "" for row in body]
        found[column], distinct = list(map(pictures.find, cells)), set(cells) - {""}
        suffixes, hits = sum(map(has_picture_suffix, distinct)), sum(bool(pictures.find(cell)) for cell in distinct)
        naming = 2 if _FILE_NAME.fullmatch(name) else 1 if _ID_NAME.fullmatch(name) else 0
        if (2 * max(suffixes, hits) > len(distinct) and (suffixes or 2 * hits > len(body))) or naming:
            # Row numbers fit pictures called 1.jpg, 2.jpg and so on by chance, so a fit of numbers counts last.
            fits_by_name = hits > 0 and any(as_number(cell) is None for cell in distinct)
            ranks[column] = (fits_by_name, suffixes > 0, naming, not _INDEX_NAME.fullmatch(name), hits > 0)
    best = max(ranks, key=ranks.__getitem__, default=None)
    for column in ranks:
        if best is not None and ranks[column] == ranks[best] and found[column] != found[best]:
            raise DataError(
                f"{path} does not show whether '{header[best]}' or '{header[column]}' names the pictures. "
                "Name that column, and no other, 'file'."
            )
    return best


def _names_a_label(name: str) -> bool:
    words = words_in(name) - _BESIDE_LABEL_WORDS
    return bool(words) and words <= _LABEL_WORDS


def _is_split(cell: str) -> bool:
    """As 'train' and 'val' are, and 'positive test' and 'negative test' are not."""
    return len(words_in(cell)) == 1 and split_named_in(cell) is not None


def _are_flags(cells: list[str]) -> bool:
    return sum(_flag(cell) is None for cell in cells) <= len(cells) // 10


def _flag(cell: str) -> bool | None:
    number = {"true": 1.0, "false": 0.0, "": 0.0}.get(cell.lower(), as_number(cell))
    return bool(number) if number in (0, 1) else None
