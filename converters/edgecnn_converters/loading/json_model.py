"""An architecture that `to_json` wrote, beside the weights that `save_weights` wrote."""

import json
from pathlib import Path
from typing import Any

from edgecnn_converters.loading.h5_file import assign_by_name, holds_architecture
from edgecnn_converters.loading.keras_archive import from_config_and_weights
from edgecnn_converters.loading.legacy.rebuild import rebuild
from edgecnn_converters.loading.refusal import Refusal
from edgecnn_converters.loading.screening import screen
from edgecnn_converters.loading.weights import open_h5


def weights_beside(architecture: Path) -> Path:
    found = [path for path in _beside(architecture, "*.h5", "*.hdf5") if not holds_architecture(path)]
    if not found:
        raise Refusal("is an architecture without weights. Put the .h5 file that save_weights wrote beside it.")
    return _partner_of(architecture, found, "files of weights")


def architecture_beside(weights: Path) -> Path:
    found = [path for path in _beside(weights, "*.json") if is_architecture(path)]
    if not found:
        raise Refusal(
            "holds no architecture: at most weights, as save_weights writes them. Put the file that to_json() wrote "
            "beside it; or build the model, load these weights into it, and save the whole with model.save()."
        )
    return _partner_of(weights, found, "architectures")


def is_architecture(path: Path) -> bool:
    with path.open("rb") as file:
        opening = file.read(1 << 12)
    return b"class_name" in opening or b'"layers"' in opening


def read_json_model(architecture: Path, weights: Path, allow_code: bool) -> Any:
    config = json.loads(architecture.read_bytes())
    if isinstance(config, str):  # json.dump(model.to_json(), file) writes it as one string.
        config = json.loads(config)
    screen(config, allow_code)
    # Keras 3 alone leaves its version out.
    era = int(config.get("keras_version", "3" if "module" in config else "1")[0])
    with open_h5(weights) as file:
        if "layers" not in file:
            model = rebuild(config, era)
            assign_by_name(model, file, era)
            return model.layer
    return from_config_and_weights(config, weights, era, allow_code)


def _beside(path: Path, *patterns: str) -> list[Path]:
    return sorted(found for pattern in patterns for found in path.parent.glob(pattern) if found.name[0] != ".")


def _partner_of(path: Path, candidates: list[Path], what: str) -> Path:
    stem = path.name.partition(".")[0]
    named = [other for other in candidates if other.name.partition(".")[0] == stem] or candidates
    if len(named) > 1:
        names = ", ".join(other.name for other in named[:5])
        raise Refusal(f"has several {what} beside it: {names}. Put the pair that belongs together in its own folder.")
    return named[0]
