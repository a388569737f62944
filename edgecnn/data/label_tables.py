"""Pictures whose labels are in a table of `filename,label`, as on Kaggle."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from edgecnn.data.csv_columns import holds_pixels, no_such_column
from edgecnn.data.csv_rows import is_csv
from edgecnn.data.file_names import labelled_by_names
from edgecnn.data.folders import own_words, read_folders
from edgecnn.data.label_columns import LabelTable
from edgecnn.data.label_rows import listed_parts
from edgecnn.data.parts import Parts, SplitName, split_named_in, words_in
from edgecnn.data.picture_index import PictureIndex, has_picture_suffix
from edgecnn.errors import DataError

_ANSWERS = re.compile(r"submi(ssion|t)|predict|\bpreds?\b|sample_?sub", re.IGNORECASE)
_SHARD_WORDS = {"part", "batch", "fold", "shard", "chunk"}


def is_label_table(path: Path) -> bool:
    if not is_csv(path) or holds_pixels(path):
        return False
    return LabelTable.read(path, PictureIndex(path.parent)) is not None


def read_label_table(path: Path, label_column: str | None = None) -> Parts:
    """One table, with the pictures that lie in or under its folder."""
    pictures = PictureIndex(path.parent)
    table = LabelTable.read(path, pictures, label_column)
    assert table
    if label_column and not table.labels():
        raise no_such_column(path, label_column, table.names)
    if _holds_answers(table):
        raise DataError(f"{path} holds sample answers or predictions, not true labels. Give the table that has those.")
    found = listed_parts({"train": table}, {"train": _split_of(path, path.parent)}, pictures)
    return _noting(found, *pictures.notes())


def read_pictures(folder: Path, label_column: str | None = None) -> Parts:
    """A folder of pictures. Their labels are those of class folders, else of tables, else in their names."""
    pictures = PictureIndex(folder)
    found = _read_column(pictures, label_column) if label_column else _read_any_labels(pictures)
    return _noting(found, *pictures.notes())


def _read_column(pictures: PictureIndex, label_column: str) -> Parts:
    if not (tables := _tables_in(pictures, label_column)):
        raise DataError(f"{pictures.folder} has no table that lists its pictures. Leave --label-column out.")
    if not (by_tables := _read_tables(tables, pictures)):
        raise no_such_column(tables[0].path, label_column, tables[0].names)
    return by_tables


def _read_any_labels(pictures: PictureIndex) -> Parts:
    folder = pictures.folder
    try:
        by_folders = read_folders(folder, pictures.names)
    except DataError:
        if by_tables := _read_tables(_tables_in(pictures), pictures):
            return by_tables
        raise
    classes = _labels_by_picture(by_folders)
    if not _could_be_classes(set(classes.values())):
        by_tables = _read_tables(_tables_in(pictures), pictures)
        if classes and not by_tables and (bare := [*folder.glob("train.csv"), *folder.glob("labels.csv")]):
            raise DataError(f"{bare[0]} has no labels. It needs a row for each picture, with its file and its label.")
        # A lone folder such as 'images' or 'train' is no class.
        is_class = any(own_words(name) or not words_in(name) for name in set(classes.values()))
        return by_tables or (by_folders if is_class else labelled_by_names(by_folders, pictures.others))
    # Class folders are complete without a table, so one that is broken or about something else does no harm.
    try:
        tables = _tables_in(pictures)
        by_tables = _read_tables(tables, pictures)
    except DataError as error:
        return _noting(by_folders, f"The folders are the classes, and no table is used: {error}")
    if not by_tables:
        return by_folders
    if _agree(classes, _labels_by_picture(by_tables)):
        return _completed(by_folders, by_tables, classes)
    if any(table.names_its_label() for table in tables):
        return _noting(by_tables, f"The labels come from {tables[0].path.name}, not from the folders.")
    return _noting(by_folders, f"The folders are the classes. To use {tables[0].path} instead, give --label-column.")


def _noting(found: Parts, *notes: str) -> Parts:
    return Parts(found.parts, [*found.notes, *notes])


def _completed(by_folders: Parts, by_tables: Parts, classes: dict[str, str]) -> Parts:
    """Beside a train/ of class folders, the labels of a flat test/ are often in a table."""
    parts = dict(by_folders.parts)
    for split, part in by_tables.parts.items():
        labels = _labels_by_picture(Parts({split: part}))
        fits = labels and labels.keys().isdisjoint(classes) and set(labels.values()) <= set(classes.values())
        if fits and split in parts and parts[split].labels is None:
            parts[split] = part
    return Parts(parts, by_folders.notes)


def _tables_in(pictures: PictureIndex, label_column: str | None = None) -> list[LabelTable]:
    """Those that list pictures: at the top of the folder, however it is wrapped, or else one level down."""
    top = pictures.folder
    while len(within := list(top.glob("[!._]*"))) == 1 and within[0].is_dir() and not within[0].is_symlink():
        top = within[0]
    for pattern in ("[!.~]*.[cCtT][sS][vV]*", "[!._]*/[!.~]*.[cCtT][sS][vV]*"):
        paths = [path for path in sorted(top.glob(pattern)) if is_csv(path) and not _ANSWERS.search(path.name)]
        found = (LabelTable.read(path, pictures, label_column) for path in paths if not holds_pixels(path))
        tables = [table for table in found if table and not _holds_answers(table) and _is_meant(table, pictures)]
        if tables:
            return tables
    return []


def _is_meant(table: LabelTable, pictures: PictureIndex) -> bool:
    """Whether it is about these pictures, or it or its label column is named as if it were."""
    named = _split_of(table.path, pictures.folder) or "labels" in words_in(table.path.name)
    return (
        bool(named)
        or (table.names_its_label() and any(map(has_picture_suffix, table.files)))
        or any(map(pictures.find, table.files))
    )


def _holds_answers(table: LabelTable) -> bool:
    has_confidence = not table.label_column and "confidence" in map(str.lower, table.names)
    return has_confidence or bool(_ANSWERS.search(table.path.name))


def _read_tables(tables: list[LabelTable], pictures: PictureIndex) -> Parts | None:
    homes = {table.path: _split_of(table.path, pictures.folder) for table in tables}
    by_split: dict[SplitName, list[LabelTable]] = defaultdict(list)
    for table in tables:
        by_split[homes[table.path] or "train"].append(table)
    chosen: dict[SplitName, LabelTable] = {}
    for split, rivals in sorted(by_split.items(), key=lambda item: item[0] != "train"):
        if train := chosen.get("train"):
            rivals = [table.like(train) for table in rivals]
        # train.csv and labels.csv come before metadata.csv and the like.
        plain = [table for table in rivals if homes[table.path] or "label" in table.path.name.lower()] or rivals
        if len(labelled := [table for table in plain if table.labels()]) > 1:
            first, second, *_ = (table.path.relative_to(pictures.folder) for table in labelled)
            raise DataError(f"{pictures.folder} has labels in both {first} and {second}. Give one of them as --data.")
        if labelled:
            chosen[split] = labelled[0]
    if not chosen:
        return None
    return listed_parts(chosen, {split: homes[table.path] for split, table in chosen.items()}, pictures)


def _split_of(table: Path, folder: Path) -> SplitName | None:
    """The split in a table's name, such as trainLabels.csv, or else in that of its folder."""
    own = split_named_in(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", table.name))
    return own or split_named_in(table.parent.relative_to(folder).name)


def _labels_by_picture(found: Parts) -> dict[str, str]:
    labelled = [(part.images, part.labels) for part in found.parts.values() if part.labels is not None]
    return {images.name(at): str(label) for images, labels in labelled for at, label in enumerate(labels.tolist())}


def _could_be_classes(folders: set[str]) -> bool:
    """'images_part_1' and 'images_part_2' only hold pictures."""
    alike = len({frozenset(own_words(name)) for name in folders}) == 1
    shards = all(words_in(name) & _SHARD_WORDS or words_in(name) > own_words(name) for name in folders)
    return len(folders) > 1 and not (alike and shards)


def _agree(classes: dict[str, str], labels: dict[str, str]) -> bool:
    """Whether each class folder that the table reaches has a label of its own there, under whatever name."""
    within: dict[str, Counter[str]] = defaultdict(Counter)
    for picture in classes.keys() & labels.keys():
        within[classes[picture]][labels[picture]] += 1
    usual = {max(sorted(counts), key=counts.__getitem__) for counts in within.values()}
    return len(usual) == len(within) != 1
