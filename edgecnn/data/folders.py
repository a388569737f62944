"""Pictures in a folder for each class, with or without train, validation and test folders above them."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from edgecnn.data.parts import Part, Parts, SplitName, by_split, split_named_in
from edgecnn.data.picture_files import PictureFiles
from edgecnn.errors import DataError
from edgecnn_runtime.pictures import PICTURE_SUFFIXES, find_pictures

_LEFT_BY_SYSTEMS = {"thumbs.db", "desktop.ini", "icon\r", "__macosx"}


def holds_pictures(path: Path) -> bool:
    return path.is_dir() and any(find_pictures(path))


def read_folders(folder: Path) -> Parts:
    depth = len(folder.parts)
    names = ["/".join(path.parts[depth:]) for path in find_pictures(folder)]
    notes = _note("are not pictures of a known format", _other_files(folder, names))
    return Parts(_read_level(folder, "", names, notes), notes)


def _read_level(folder: Path, prefix: str, names: list[str], notes: list[str]) -> dict[SplitName, Part]:
    """The parts under `prefix`, which is a level of splits or of classes."""
    groups, loose = _by_subfolder(prefix, names)
    if _is_wrapper(prefix, groups, loose):
        (only,) = groups
        parts = _read_level(folder, f"{prefix}{only}/", names, notes)
        return {split_named_in(only) or "train": parts["train"]} if parts.keys() == {"train"} else parts
    named = {name for name in groups if split_named_in(name)}
    # Among vehicles, 'train' is a class. It is a split where it holds classes, or stands beside other splits only.
    holds_classes = any(_by_subfolder(f"{prefix}{name}/", groups[name])[0] for name in named)
    if not holds_classes and (len(named) < 2 or named != groups.keys()):
        return {"train": _read_classes(folder, prefix, names, notes)}
    others = sorted(groups.keys() - named)
    if others and len(named) == 1:
        raise DataError(
            f"{folder / prefix} has both '{min(named)}', which looks like a split, and '{others[0]}', which does not. "
            "Pass the folder that holds the classes, or name the splits train, val and test."
        )
    notes += _note("are in no split", loose + [name for other in others for name in groups[other]])
    splits = by_split(named, folder / prefix)
    return {split: _read_classes(folder, f"{prefix}{name}/", groups[name], notes) for split, name in splits.items()}


def _read_classes(folder: Path, prefix: str, names: list[str], notes: list[str]) -> Part:
    groups, loose = _by_subfolder(prefix, names)
    if not groups:
        return Part(PictureFiles(folder, loose), None)
    if _is_wrapper(prefix, groups, loose):
        return _read_classes(folder, f"{prefix}{next(iter(groups))}/", names, notes)
    if 2 * len(loose) >= len(names):
        raise DataError(
            f"{folder / prefix} has pictures both in folders, such as '{min(groups)}', and beside them, "
            f"such as {loose[0]}. Put every picture in the folder of its class, or none."
        )
    notes += _note("are in no class folder", loose)
    empty = [path.name for path in _listing(folder / prefix) if path.name not in groups and path.is_dir()]
    notes += [f"{prefix}{name} holds no pictures, so it is no class." for name in empty]
    labels = np.repeat(list(groups), [len(within) for within in groups.values()])
    return Part(PictureFiles(folder, [name for within in groups.values() for name in within]), labels)


def _by_subfolder(prefix: str, names: list[str]) -> tuple[dict[str, list[str]], list[str]]:
    """The pictures under each folder in `prefix`, and those that lie in it directly."""
    groups: dict[str, list[str]] = defaultdict(list)
    for name in names:
        first, slash, _ = name[len(prefix) :].partition("/")
        groups[first if slash else ""].append(name)
    return groups, groups.pop("", [])


def _is_wrapper(prefix: str, groups: dict[str, list[str]], loose: list[str]) -> bool:
    """Whether all there is, is one folder of folders, as unzipping leaves it."""
    return len(groups) == 1 and not loose and not any(_by_subfolder(f"{prefix}{n}/", w)[1] for n, w in groups.items())


def _other_files(folder: Path, names: list[str]) -> list[str]:
    """What lies beside the pictures and is not read."""
    parents = sorted({name.rpartition("/")[0] for name in names})
    paths = (path for parent in parents for path in _listing(folder / parent))
    return [path.relative_to(folder).as_posix() for path in paths if not path.is_dir()]


def _listing(folder: Path) -> Iterable[Path]:
    """A folder's entries, other than pictures and what systems leave."""
    with os.scandir(folder) as entries:
        names = sorted(entry.name for entry in entries if not entry.name.lower().endswith(tuple(PICTURE_SUFFIXES)))
    return [folder / name for name in names if not name.startswith(".") and name.lower() not in _LEFT_BY_SYSTEMS]


def _note(reason: str, names: list[str]) -> list[str]:
    listed = ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
    return [f"Left out, because they {reason}: {listed}."] if names else []
