"""The pictures in a folder. Finds the one that a table's cell names, however much of its path the cell has."""

import unicodedata
from collections import defaultdict
from pathlib import Path

from edgecnn.data.parts import left_out
from edgecnn_runtime.pictures import PICTURE_SUFFIXES, find_pictures

_DOCUMENTS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".txt", ".md", ".json", ".jsonl", ".xml", ".yaml", ".labels")


class PictureIndex:
    def __init__(self, folder: Path) -> None:
        others: list[Path] = []
        self.folder, depth = folder, len(folder.parts)
        self.names = ["/".join(path.parts[depth:]) for path in find_pictures(folder, others)]
        self.others = ["/".join(path.parts[depth:]) for path in others]
        self._above = _steps(folder.as_posix())
        self._by_file: dict[str, list[str]] = defaultdict(list)
        for name in self.names:
            file = _steps(name)[-1]
            self._by_file[file].append(name)
            self._by_file[_as_id(file.rpartition(".")[0])].append(name)

    def notes(self) -> list[str]:
        """On the files that are passed over, and could be pictures."""
        unknown = [name for name in self.others if not name.lower().endswith(_DOCUMENTS)]
        return left_out("are hidden, or not pictures of a known format", unknown)

    def find(self, cell: str) -> list[str]:
        """The pictures that fit best. There are several where the cell leaves out what tells them apart."""
        *folders, file = _steps(cell) or [""]
        fitting = [name for name in self._by_file.get(_as_id(file), []) if self._lies_in(name, folders)]
        if len(fitting) < 2:
            return fitting
        # Letter case and leading zeros get lost on the way, so they count only here.
        spelled = "/" + cell.strip().replace("\\", "/")
        exact = [name for name in fitting if spelled in (f"/{name}", f"/{name.rpartition('.')[0]}")]
        ending = [name for name in fitting if any(f"/{n}".endswith(spelled) for n in (name, name.rpartition(".")[0]))]
        return exact or ending or fitting

    def _lies_in(self, name: str, folders: list[str]) -> bool:
        """The cell's folders are the last of the picture's, or the other way round: it was written elsewhere."""
        if not folders:
            return True
        within = _steps(name)[:-1]
        shared = within or self._above[-1:]
        return (self._above + within)[-len(folders) :] == folders or folders[-len(shared) :] == shared


def has_picture_suffix(cell: str) -> bool:
    return cell.strip().lower().endswith(tuple(PICTURE_SUFFIXES))


def leads_outside(cell: str) -> bool:
    path = cell.strip().replace("\\", "/")
    return path.startswith(("/", "~/")) or ":/" in path or ".." in path.split("/")


def _steps(path: str) -> list[str]:
    plain = unicodedata.normalize("NFC", path.strip()).casefold().replace("\\", "/")
    return [step for step in plain.split("/") if step not in ("", ".")]


def _as_id(stem: str) -> str:
    """A spreadsheet saves the id 007 as 7, and pandas may save it as 7.0."""
    whole = stem.removesuffix(".0")
    return whole.lstrip("0") or "0" if whole.isdecimal() else stem
