"""The labels that Teachable Machine saves beside a model."""

import json
from contextlib import suppress
from pathlib import Path


def labels_beside(model: Path) -> tuple[str, ...]:
    """Only under its own file names, since another labels.txt may be about anything."""
    model = model.parent if model.name == "saved_model.pb" else model
    with suppress(OSError, ValueError, KeyError, TypeError):
        if model.name == "model.json":
            labels = json.loads(model.with_name("metadata.json").read_bytes())["labels"]
            return tuple(map(str, labels)) if isinstance(labels, list) else ()
        if model.name in ("keras_model.h5", "model.savedmodel"):
            lines = model.with_name("labels.txt").read_text("utf-8-sig").strip().splitlines()
            if all(line.startswith(f"{number} ") for number, line in enumerate(lines)):
                return tuple(line.partition(" ")[2].strip() for line in lines)
    return ()
