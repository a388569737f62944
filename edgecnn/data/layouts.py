"""The one way in: finds which layout a source has, and reads it."""

import os
from collections.abc import Callable
from pathlib import Path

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
from edgecnn.errors import DataError

# How to recognize each layout, and how to read it. The first that fits is used.
LAYOUTS: tuple[tuple[Callable[[Path], bool], Callable[[Path], Parts]], ...] = (
    (is_npz, read_npz),
    (is_emnist, read_emnist),
    (is_label_table, read_label_table),
    (is_csv, read_csv),
    (holds_idx, lambda folder: upright_digits(read_idx(folder))),
    (holds_csv, read_csv_folder),
    (holds_pictures, read_pictures),
)
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar")


def open_data(source: str | os.PathLike[str]) -> Dataset:
    """The data at a path, or of a name. A path that exists comes first, so that nothing is downloaded in its place."""
    path = Path(os.path.realpath(Path(source).expanduser()))
    try:
        if source and (contents := _read(path)):
            return assemble(str(path), contents)
    except OSError as error:
        raise DataError(f"{error.filename or path} cannot be read: {error.strerror}.") from error
    if (name := os.fspath(source).lower().replace("_", "-")) in NAMED:
        return assemble(name, NAMED[name]())
    if not source or not path.exists():
        raise DataError(f"There is no data at '{source}'. Give a path, or one of: {', '.join(NAMED)}.")
    if path.name.lower().endswith(_ARCHIVES):
        raise DataError(f"{source} is an archive. Unpack it, and give the folder.")
    raise DataError(
        f"{source} holds no data in a known layout. "
        "Give a folder of class folders with pictures, a folder of IDX files, an .npz or a .csv."
    )


def _read(path: Path) -> Parts | None:
    for fits, read in LAYOUTS:
        if fits(path):
            return read(path)
    # Unzipping adds a folder, and so does torchvision's MNIST/raw.
    within = [entry for entry in path.glob("[!._]*") if not entry.is_symlink()]
    return _read(within[0]) if len(within) == 1 else None
