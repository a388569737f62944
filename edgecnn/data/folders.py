"""Pictures in a folder for each class, with or without train, validation and test folders above them."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import numpy as np

from edgecnn.data.parts import SPLIT_WORDS, Part, Parts, SplitName, by_split, left_out, split_named_in, words_in
from edgecnn.data.picture_files import PictureFiles
from edgecnn.errors import DataError
from edgecnn_runtime.pictures import find_pictures

_IMAGE_WORDS = {"images", "image", "imgs", "img", "jpegimages"}
_FILLER_WORDS = {"data", "dataset", "set", "split", "pictures", "photos", *_IMAGE_WORDS}
_HELD_OUT_WORDS = {"eval", "evaluation", "holdout", "heldout", "unseen"}
_MASK = r"((mask|trimap|segmentation|annotation|label|ground[ _-]?truth)s?|seg|segmented|gt)"
_MASK_MARK = re.compile(rf"(?<![^/]){_MASK}(/|[ _.-]+)|[ _.-]+{_MASK}(_\d+)?$")
_IMAGE_MARK = re.compile(rf"(?<![^/])({'|'.join(_IMAGE_WORDS)})(/|[ _.-]+)")


def holds_pictures(path: Path) -> bool:
    return path.is_dir() and any(find_pictures(path))


def read_folders(folder: Path, names: list[str]) -> Parts:
    masks = _masks_among(names)
    notes = left_out("are the masks of other pictures", sorted(masks))
    return Parts(_read_level(folder, "", [name for name in names if name not in masks], notes), notes)


def own_words(name: str) -> set[str]:
    """What a folder's name says besides its split and its number: nothing for 'train_images_2'."""
    return words_in(name).difference(_FILLER_WORDS, *SPLIT_WORDS.values())


def _masks_among(names: list[str]) -> set[str]:
    """'masks/1.png' beside 'images/1.jpg', or '1_mask.png' beside '1.png'. Beside 'gloves', 'masks' is a class."""
    stems = {name: _IMAGE_MARK.sub("", name.lower().rpartition(".")[0]) for name in names}
    unmarked = {name: _MASK_MARK.sub("", stem) for name, stem in stems.items()}
    pictures = {stem for name, stem in stems.items() if stem == unmarked[name]}
    return {name for name, stem in stems.items() if stem != unmarked[name] and unmarked[name] in pictures}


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
    if "train" in splits and any(words_in(name) & _HELD_OUT_WORDS for name in groups):
        return True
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
    _refuse_companions(folder / prefix, groups.keys())
    for name, within in groups.items():
        _check_inner_folders(folder, f"{prefix}{name}", within, groups.keys())
    notes += left_out("are in no class folder", loose)
    unused = (path for path in sorted((folder / prefix).glob("[!._@$]*/")) if path.name not in groups)
    notes += [f"{prefix}{path.name} holds no pictures to use, so it is left out." for path in unused]
    labels = np.repeat(list(groups), [len(within) for within in groups.values()])
    return Part(PictureFiles(folder, [name for within in groups.values() for name in within]), labels)


def _check_inner_folders(folder: Path, outer: str, names: list[str], siblings: Collection[str]) -> None:
    """A class's pictures may lie in batches, such as '2024' or 'patient7'. Folders with other names may be classes."""
    inner = _inner_folders(f"{outer}/", names)
    _refuse_companions(folder / outer, inner)
    named = list({frozenset(own): name for name in inner if (own := own_words(name))}.values())
    # Each of many patients or slides has the same few numbered classes.
    numbered = inner[:2] == ["0", "1"] and len(inner) < len(siblings) and len(set(map(_pattern, siblings))) == 1
    if len(named) > 1 or numbered:
        first, second, *_ = inner if numbered else sorted(named)
        raise DataError(
            f"{folder / outer} has folders of its own, such as '{first}' and '{second}', so either level could be the "
            "classes. Put each picture directly in the folder of its class, or list them in a labels.csv of file,label."
        )


def _refuse_companions(parent: Path, folders: Collection[str]) -> None:
    """Beside 'images' lie depth maps, overlays or thumbnails, which are neither a class nor more pictures of one."""
    images = [name for name in folders if name.lower() in _IMAGE_WORDS]
    if images and (others := [name for name in folders if own_words(name)]):
        raise DataError(
            f"{parent} has '{others[0]}' beside '{images[0]}', so it is unclear which pictures to use. Move what is "
            "not to be used away, name each folder after its class, or list the pictures in a labels.csv of file,label."
        )


def _pattern(name: str) -> str:
    return re.sub(r"\d+", "#", name)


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
