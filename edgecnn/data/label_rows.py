"""From the rows of label tables to pictures and labels, each picture once."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from edgecnn.data.csv_rows import typed_labels
from edgecnn.data.label_columns import LabelTable
from edgecnn.data.parts import Part, Parts, SplitName, flat_labels, left_out, split_named_in
from edgecnn.data.picture_files import PictureFiles
from edgecnn.data.picture_index import PictureIndex, leads_outside
from edgecnn.errors import DataError

# A table of test pictures often has one label throughout, in place of those to be predicted.
_LEAST_PLACEHOLDERS = 10
_NO_VALUE = {"", "n/a", "#n/a", "nan", "null", "?"}


class _Row(NamedTuple):
    place: str
    split: SplitName
    label: str


def listed_parts(
    tables: dict[SplitName, LabelTable], homes: dict[SplitName, SplitName | None], pictures: PictureIndex
) -> Parts:
    """`homes` has the split that each table's name speaks of, which says where to look for its pictures first."""
    rows: dict[str, _Row] = {}
    repeated: list[str] = []
    for split, table in tables.items():
        names = _pictures_of(table, homes[split] or "train", pictures)
        labels = table.labels() or [""] * len(names)
        own_splits = table.splits() or (None if homes[split] else _splits_by_folder(table, names, labels))
        for name, line, label, own in zip(
            names, table.line_numbers, labels, own_splits or [split] * len(names), strict=True
        ):
            row = _Row(f"{table.path}, line {line}", own or split, "" if label.lower() in _NO_VALUE else label)
            if (earlier := rows.setdefault(name, row)) is not row:
                _refuse_conflict(name, earlier, row)
                repeated.append(name)
    first = next(iter(tables.values()))
    notes = first.notes() + left_out("repeat an earlier row of the table", repeated)
    notes += left_out("have no label in the table", [name for name in pictures.names if name not in rows])
    members: dict[SplitName, dict[str, _Row]] = defaultdict(dict)
    for name in filter(rows.__contains__, pictures.names):
        members[rows[name].split][name] = rows[name]
    parts = {split: _part(split, own, tables.get(split, first), pictures) for split, own in members.items()}
    return Parts(parts, notes)


def _pictures_of(table: LabelTable, home: SplitName, pictures: PictureIndex) -> list[str]:
    if not table.files:
        raise DataError(f"{table.path} has a header and no rows. Give it a row for each picture.")
    found = [pictures.find(cell) for cell in table.files]
    # Where train/ and test/ both number their pictures from 1, a missing train/7.png must not become test/7.png.
    if any(len(names) > 1 for names in found):
        beside = "".join(f"{step}/" for step in table.path.parent.relative_to(pictures.folder).parts)
        found = _narrowed(found, lambda name: name.startswith(beside))
        found = _narrowed(found, lambda name: _split_by_folder(name) == home)
    for line, cell, names in zip(table.line_numbers, table.files, found, strict=True):
        place = f"{table.path}, line {line}"
        if len(names) > 1:
            raise DataError(f"{place}: {cell!r} could be {names[0]} or {names[1]}. Write its folder and extension too.")
        if not cell:
            raise DataError(f"{place}: the file's name is empty. Fill it in, or remove the row.")
        if not names and leads_outside(cell):
            example = "".join(f", such as {name}" for name in pictures.names[:1])
            raise DataError(
                f"{place}: {cell[:200]!r} lies outside {pictures.folder}. "
                f"Put the table and its pictures in one folder, and give their paths within it{example}."
            )
        if not names:
            raise DataError(
                f"{place}: there is no picture {cell[:200]!r} in {pictures.folder} ({found.count([]):,} of the "
                f"{len(found):,} listed are missing). Unpack or restore the pictures, or remove their rows."
            )
    return [names[0] for names in found]


def _narrowed(found: list[list[str]], is_near: Callable[[str], bool]) -> list[list[str]]:
    near = [list(filter(is_near, names)) for names in found]
    return near if any(near) else found


def _split_by_folder(name: str) -> SplitName | None:
    return next(filter(None, map(split_named_in, reversed(name.split("/")[:-1]))), None)


def _splits_by_folder(table: LabelTable, names: list[str], labels: list[str]) -> list[SplitName | None] | None:
    """For one table of pictures that lie in train/ and test/. A folder of one label may be the class 'train'."""
    splits = [_split_by_folder(name) for name in names]
    if all(splits):
        return splits if "train" in splits else None
    if len({label for split, label in zip(splits, labels, strict=True) if split == "train"}) > 1:
        at = splits.index(None)
        raise DataError(
            f"{table.path}, line {table.line_numbers[at]}: {names[at]} lies in no split's folder, and other pictures "
            "do. Name the folders train, val and test, or give the table a column 'split'."
        )
    return None


def _refuse_conflict(name: str, earlier: _Row, row: _Row) -> None:
    if earlier.split != row.split:
        raise DataError(
            f"{row.place}: {name} is a {row.split} picture here, and a {earlier.split} picture in {earlier.place}. "
            "Keep it in one split."
        )
    if earlier.label != row.label:
        raise DataError(
            f"{row.place}: {name} is '{row.label}' here, and '{earlier.label}' in {earlier.place}. "
            "Give each picture one class."
        )


def _part(split: SplitName, rows: dict[str, _Row], table: LabelTable, pictures: PictureIndex) -> Part:
    images, labels = PictureFiles(pictures.folder, list(rows)), [row.label for row in rows.values()]
    if not any(labels) or (split == "test" and len(labels) >= _LEAST_PLACEHOLDERS and len(set(labels)) == 1):
        return Part(images, None)
    if blank := [row for row in rows.values() if not row.label]:
        raise DataError(f"{blank[0].place}: the picture has no label. Fill it in, or remove the row.")
    return Part(images, flat_labels(typed_labels(labels, table.path), str(table.path)))
