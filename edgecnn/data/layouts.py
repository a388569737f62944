"""The one way in: finds which layout a source has, and reads it."""

import os
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote, unquote

from edgecnn.data.csv_rows import is_csv
from edgecnn.data.csv_table import holds_csv, read_csv, read_csv_folder
from edgecnn.data.dataset import Dataset
from edgecnn.data.emnist import is_emnist, read_emnist, upright_digits
from edgecnn.data.folders import holds_pictures
from edgecnn.data.idx import holds_idx, read_idx
from edgecnn.data.label_tables import is_label_table, read_label_table, read_pictures
from edgecnn.data.named import NAMED
from edgecnn.data.npz import is_npz, read_npz
from edgecnn.data.parts import Parts, assemble
from edgecnn.errors import DataError, UsageError

DataOption = str | os.PathLike[str] | Dataset

# How to recognize each layout, and how to read it. The first that fits is used.
LAYOUTS: tuple[tuple[Callable[[Path], bool], Callable[[Path], Parts]], ...] = (
    (is_npz, read_npz),
    (is_emnist, read_emnist),
    (holds_idx, lambda folder: upright_digits(read_idx(folder))),
)
# Then those that may have a table, whose readers also take the name of its label column.
TABLE_LAYOUTS: tuple[tuple[Callable[[Path], bool], Callable[[Path, str | None], Parts]], ...] = (
    (is_label_table, read_label_table),
    (is_csv, read_csv),
    (holds_csv, read_csv_folder),
    (holds_pictures, read_pictures),
)
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar")
_COLUMN_MARK = "#label-column="


def with_label_column(data: DataOption | None, label_column: str | None) -> DataOption | None:
    """--data and --label-column as one source, so that whatever stores it opens the same labels again."""
    if not label_column:
        return data
    if data is None:
        raise UsageError("--label-column names a column of --data. Give --data too.")
    return _with_column(data.source if isinstance(data, Dataset) else os.fspath(data), label_column)


def _with_column(source: str, label_column: str | None) -> str:
    source = source.partition(_COLUMN_MARK)[0]
    return source + _COLUMN_MARK + quote(label_column, safe="") if label_column else source


def open_data(source: str | os.PathLike[str], label_column: str | None = None) -> Dataset:
    """The data at a path, or of a name. A path that exists comes first, so that nothing is downloaded in its place."""
    source, _, carried = os.fspath(source).partition(_COLUMN_MARK)
    label_column = label_column or unquote(carried) or None
    path = Path(os.path.realpath(Path(source).expanduser()))
    try:
        if source and (contents := _read(path, label_column)):
            return assemble(_with_column(str(path), label_column), contents)
    except OSError as error:
        raise DataError(f"{error.filename or path} cannot be read: {error.strerror}.") from error
    if (name := source.lower().replace("_", "-")) in NAMED:
        _refuse_column(name, label_column)
        return assemble(name, NAMED[name]())
    if not source or not path.exists():
        raise DataError(f"There is no data at '{source}'. Give a path, or one of: {', '.join(NAMED)}.")
    if path.name.lower().endswith(_ARCHIVES):
        raise DataError(f"{source} is an archive. Unpack it, and give the folder.")
    raise DataError(
        f"{source} holds no data in a known layout. Give a folder of IDX files, an .npz, a .csv, "
        "or a folder of pictures such as PNG or JPEG: in class folders, or with a labels.csv of file,label."
    )


def _read(path: Path, label_column: str | None) -> Parts | None:
    for fits, read in LAYOUTS:
        if fits(path):
            _refuse_column(path, label_column)
            return read(path)
    for fits, read_table in TABLE_LAYOUTS:
        if fits(path):
            return read_table(path, label_column)
    # Unzipping adds a folder, and so does torchvision's MNIST/raw.
    within = [entry for entry in path.glob("[!._]*") if not entry.is_symlink()]
    return _read(within[0], label_column) if len(within) == 1 else None


def _refuse_column(source: str | Path, label_column: str | None) -> None:
    if label_column:
        raise DataError(f"{source} has no columns to choose its labels from. Leave --label-column out.")
