"""Pictures whose labels are in their names: `cat.0.jpg`, `cat_12.jpg` or `cat (3).jpg`."""

import re
from pathlib import PurePosixPath

import numpy as np

from edgecnn.data.folders import own_words
from edgecnn.data.parts import Part, Parts, words_in

# An id after a dot may be any text with a digit, as Edge Impulse's are. Roboflow's 'photo_jpg.rf.<hash>' has no label.
_LABELLED = re.compile(r"([^\d.]*\d{0,4}[^\d.]*)\.(?!rf\.).*\d.*|([^\d.]+?)[ _-]*\(?\d+\)?")
_DEVICE = re.compile(r"dsc[nf]?|mg|dji|pxl|gopr|mvimg|vid|video|frame|scan|screenshot|capture|pic|picture|photo")
_LIST_SUFFIXES = (".json", ".jsonl", ".parquet", ".xlsx")


def labelled_by_names(found: Parts, other_files: list[str]) -> Parts:
    """For pictures that have no labels from folders or tables. Unlabelled, unless their names clearly have them."""
    parts = {split: Part(part.images, None) for split, part in found.parts.items()}
    if lists := list(filter(_may_hold_labels, other_files)):
        return Parts(parts, [*found.notes, f"{lists[0]} is not read. Labels in a file must be in a CSV table."])
    named = {}
    for split, part in parts.items():
        if all(labels := [_label_in(part.images.name(at)) for at in range(len(part.images))]):
            named[split] = Part(part.images, np.array(labels))
    main = named.get("train" if "train" in parts else min(parts))
    if main is None or main.labels is None or not 2 <= len(set(main.labels)) <= len(main.labels) / 2:
        return Parts(parts, found.notes)
    note = f"The labels are taken from the file names: {main.images.name(0)} is '{main.labels[0]}'."
    return Parts(parts | named, [*found.notes, note])


def _label_in(name: str) -> str:
    match = _LABELLED.fullmatch(PurePosixPath(name).stem)
    label = (match[1] or match[2] or "").strip() if match else ""
    return label if not all(map(_DEVICE.fullmatch, own_words(label))) else ""


def _may_hold_labels(name: str) -> bool:
    path = PurePosixPath(name.lower())
    return path.suffix in _LIST_SUFFIXES or (path.suffix == ".txt" and bool(words_in(path.stem) & {"train", "labels"}))
