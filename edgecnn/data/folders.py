"""Pictures in a folder for each class, with or without train, validation and test folders above them."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from edgecnn.data.parts import SPLIT_WORDS, Part, Parts, SplitName, by_split, left_out, split_named_in, words_in
from edgecnn.data.picture_files import PictureFiles
from edgecnn.errors import DataError
from edgecnn_runtime.pictures import PICTURE_SUFFIXES, find_pictures

_LEFT_BY_SYSTEMS = {"thumbs.db", "desktop.ini", "icon\r", "__macosx"}
_LEFT_BY_TOOLS = re.compile(r"\.(_|@|git|svn|hg|dvc|ipynb|cache|venv|thumb|trash|apple|picasa|sync)", re.IGNORECASE)
_FILLER_WORDS = {"data", "dataset", "set", "split", "images", "image", "imgs", "img", "pictures", "photos"}


def holds_pictures(path: Path) -> bool:
    return path.is_dir() and any(find_pictures(path))


def picture_names(folder: Path) -> list[str]:
    """The paths of the pictures within a folder."""
    depth = len(folder.parts)
    return ["/".join(path.parts[depth:]) for path in find_pictures(folder)]


def read_folders(folder: Path, names: list[str]) -> Parts:
    notes = left_out("are not pictures of a known format", _other_files(folder, names))
    return Parts(_read_level(folder, "", names, notes), notes)


def own_words(name: str) -> set[str]:
    """What a folder's name says besides its split and its number: nothing for 'train_images_2'."""
    return words_in(name).difference(_FILLER_WORDS, *SPLIT_WORDS.values())


def _read_level(folder: Path, prefix: str, names: list[str], notes: list[str]) -> dict[SplitName, Part]:
    """The parts under `prefix`, which is a level of splits or of classes."""
    groups, loose = _by_subfolder(prefix, names)
    if _is_wrapper(prefix, groups, loose):
        (only,) = groups
        parts = _read_level(folder, f"{prefix}{only}/", names, notes)
        return {split_named_in(only) or "train": parts["train"]} if parts.keys() == {"train"} else parts
    named = {name for name in groups if split_named_in(name)}
    if not _are_splits(named, prefix, groups):
        return {"train": _read_classes(folder, prefix, names, notes)}
    others = sorted(groups.keys() - named)
    if others and len(named) == 1:
        raise DataError(
            f"{folder / prefix} has both '{min(named)}', which looks like a split, and '{others[0]}', which does not. "
            "Pass the folder that holds the classes, or name the splits train, val and test."
        )
    notes += left_out("are in no split", loose + [name for other in others for name in groups[other]])
    splits = by_split(named, folder / prefix)
    return {split: _read_classes(folder, f"{prefix}{name}/", groups[name], notes) for split, name in splits.items()}


def _are_splits(named: set[str], prefix: str, groups: dict[str, list[str]]) -> bool:
    """Whether the folders with a split's word in their names are splits. Among vehicles, 'train' is a class."""
    words = sorted(map(own_words, named), key=len)
    alike = all(own == words[0] for own in words)
    splits = set(map(split_named_in, named))
    if len(splits) == 1 and not alike:  # 'positive test' and 'negative test'
        return False
    if any(_inner_folders(f"{prefix}{name}/", groups[name]) for name in named):
        return True
    if named == groups.keys():
        return len(named) > 1 and all(words[0] <= own for own in words)
    return alike and len(splits) > len(groups) - len(named)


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
    for name, within in groups.items():
        _check_inner_folders(folder, f"{prefix}{name}", within, groups.keys())
    notes += left_out("are in no class folder", loose)
    notes += left_out("are hidden by the dot before their names", _hidden_classes(folder, prefix, groups.keys()))
    empty = [path.name for path in _listing(folder / prefix) if path.name not in groups and path.is_dir()]
    notes += [f"{prefix}{name} holds no pictures, so it is no class." for name in empty]
    labels = np.repeat(list(groups), [len(within) for within in groups.values()])
    return Part(PictureFiles(folder, [name for within in groups.values() for name in within]), labels)


def _check_inner_folders(folder: Path, outer: str, names: list[str], siblings: Collection[str]) -> None:
    """A class's pictures may lie in batches, such as '2024' or 'patient7'. Folders with other names may be classes."""
    inner = _inner_folders(f"{outer}/", names)
    named = list({frozenset(own): name for name in inner if (own := own_words(name))}.values())
    # Each of many patients or slides has the same few numbered classes.
    numbered = inner[:2] == ["0", "1"] and len(inner) < len(siblings) and len(set(map(_pattern, siblings))) == 1
    if len(named) > 1 or numbered:
        first, second, *_ = inner if numbered else sorted(named)
        raise DataError(
            f"{folder / outer} has folders of its own, such as '{first}' and '{second}', so either level could be the "
            "classes. Put each picture directly in the folder of its class, or list them in a labels.csv of file,label."
        )


def _pattern(name: str) -> str:
    return re.sub(r"\d+", "#", name)


def _hidden_classes(folder: Path, prefix: str, classes: Collection[str]) -> list[str]:
    """Folders of pictures that someone may have meant as classes, or hidden on purpose."""
    dotted = (path for path in sorted((folder / prefix).glob(".*")) if path.name not in classes)
    unknown = (path for path in dotted if not _LEFT_BY_TOOLS.match(path.name))
    return [prefix + path.name for path in unknown if any(p.suffix.lower() in PICTURE_SUFFIXES for p in path.glob("*"))]


def _inner_folders(prefix: str, names: list[str]) -> list[str]:
    """The folders in `prefix`, if they hold most of its pictures."""
    groups, loose = _by_subfolder(prefix, names)
    return list(groups) if 2 * len(loose) < len(names) else []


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
