"""EMNIST, as IDX files or as Kaggle's tables: several sets in one folder, numbered characters, transposed images."""

import re
from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase, digits

import numpy as np

from edgecnn.data.arrays import ArrayImages
from edgecnn.data.csv_rows import is_csv
from edgecnn.data.csv_table import read_csv, read_csv_files
from edgecnn.data.digits import are_digits
from edgecnn.data.idx import is_idx, read_idx
from edgecnn.data.parts import Part, Parts
from edgecnn.data.storage import open_file
from edgecnn.errors import DataError

_MERGED = dict(enumerate(digits + ascii_uppercase + "abdefghnqrt"))
# What the published mapping files say, for the many copies that lack them.
_CHARACTERS = {
    "balanced": _MERGED,
    "byclass": dict(enumerate(digits + ascii_uppercase + ascii_lowercase)),
    "bymerge": _MERGED,
    "digits": dict(enumerate(digits)),
    "letters": dict(enumerate(ascii_uppercase, 1)),
    "mnist": dict(enumerate(digits)),
}
_SET = re.compile(rf"emnist[-_]({'|'.join(_CHARACTERS)})(?![a-z])")


def is_emnist(path: Path) -> bool:
    return bool(_files_of(path))


def read_emnist(path: Path) -> Parts:
    """A folder, one of its files, or one of its sets by the start of the files' names: `gzip/emnist-digits`."""
    sets = _files_of(path)
    if len(sets) > 1:
        example = path / min(sets, key=lambda name: ("digits" not in name, name))
        listed = ", ".join(sorted(sets))
        raise DataError(f"{path} holds several of EMNIST's sets: {listed}. Choose one, as in --data {example}.")
    ((name, files),) = sets.items()
    folder = files[0].parent
    if any(map(is_idx, files)):
        stored = read_idx(folder, name)
    else:
        stored = read_csv(path) if path.is_file() else read_csv_files(folder, [file.name for file in files])
    characters = _mapping(folder / f"{name}-mapping.txt") or _CHARACTERS[name[len("emnist-") :]]
    named = replace(stored, parts={split: _named(part, characters, path) for split, part in stored.parts.items()})
    # A copy that someone has turned upright already keeps its name. Only its digits can give it away.
    return named if _shows_digits(named) else _transposed(named)


def upright_digits(stored: Parts) -> Parts:
    """People give EMNIST's digits MNIST's file names, so that their programs find them."""
    turned = _transposed(stored)
    return turned if _shows_digits(turned) and not _shows_digits(stored) else stored


def _files_of(path: Path) -> dict[str, list[Path]]:
    """The files that a path stands for, by set."""
    if path.exists():
        paths = sorted(path.iterdir()) if path.is_dir() else [path]
    else:
        paths = sorted(path.parent.glob(f"{path.name}[-_]*")) if _SET.fullmatch(path.name.lower()) else []
    sets: dict[str, list[Path]] = {}
    for file in paths:
        if (name := _SET.match(file.name.lower())) and (is_idx(file) or is_csv(file)):
            sets.setdefault(name[0], []).append(file)
    return sets


def _mapping(path: Path) -> dict[int, str]:
    """Each line has a label and its character's code. For letters, the code of the small letter follows."""
    if not path.is_file():
        return {}
    with open_file(path) as stream:
        lines = [line.split() for line in stream.read(1 << 20).decode("utf-8-sig").splitlines() if line.strip()]
    try:
        return {int(label): chr(int(code)) for label, code, *_ in lines}
    except (ValueError, OverflowError) as error:
        raise DataError(
            f"{path} is not a label and a character's code on each line, such as '10 65'. Mend it, or remove it."
        ) from error


def _named(part: Part, characters: dict[int, str], path: Path) -> Part:
    if part.labels is None or part.labels.dtype.kind == "U":
        return part
    numbers, which = np.unique(part.labels, return_inverse=True)
    if unknown := [number for number in numbers if number not in characters]:
        raise DataError(
            f"{path} has the label {unknown[0]}, and this set of EMNIST has {min(characters)} to {max(characters)}. "
            "Use the files as they were published, or put a mapping file that fits beside them."
        )
    return replace(part, labels=np.array([characters[number] for number in numbers])[which])


def _transposed(stored: Parts) -> Parts:
    parts = {}
    for split, part in stored.parts.items():
        assert isinstance(part.images, ArrayImages)
        parts[split] = replace(part, images=replace(part.images, values=part.images.values.swapaxes(1, 2)))
    note = "These images are stored transposed, as EMNIST's are, and have been turned upright."
    return Parts(parts, [*stored.notes, note], stored_transposed=True)


def _shows_digits(stored: Parts) -> bool:
    part = next(iter(stored.parts.values()))
    if part.labels is None:
        return False
    spread = np.arange(0, len(part.labels), 1 + len(part.labels) // 2_000)
    chosen = spread[np.isin(part.labels[spread].astype(str), list(digits))]
    # Fewer values than these could be symmetrical ones, or match by chance.
    if len(np.unique(part.labels[chosen])) < len(digits):
        return False
    pixels = part.images.read(chosen, next(part.images.shapes(chosen)), "resize", adapt=False)
    return are_digits(pixels, part.labels[chosen].astype(np.int64))
