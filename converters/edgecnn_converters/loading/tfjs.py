"""A TensorFlow.js layers model, as Teachable Machine exports it: a model.json, and its weights in .bin files."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecnn_converters.loading.legacy.rebuild import rebuild
from edgecnn_converters.loading.losses import loss_text
from edgecnn_converters.loading.refusal import Refusal
from edgecnn_converters.loading.screening import Config, screen
from edgecnn_converters.loading.weights import assign


def tfjs_files(path: Path) -> list[Path]:
    """The files of weights that a model.json names. None at all for a JSON of another kind."""
    content = json.loads(path.read_bytes())
    groups = content.get("weightsManifest", []) if isinstance(content, dict) else []
    return [shard for group in groups for shard in _shards_of(group, path)]


def read_tfjs(path: Path, allow_code: bool) -> Any:
    content = json.loads(path.read_bytes())
    config = content["modelTopology"].get("model_config", content["modelTopology"])
    if "class_name" not in config:
        raise Refusal("is a TensorFlow.js graph model. Give the SavedModel or Keras file that it was converted from.")
    screen(config, allow_code)
    model = rebuild(config, era=3 if str(content["modelTopology"].get("keras_version")).startswith("3") else 2)
    weights = [named for group in content["weightsManifest"] for named in _weights_in(group, path)]
    for leaf in model.leaves():
        if leaf.layer.weights:
            assign(leaf, [value for name, value in weights if f"/{leaf.name}/" in f"/{name}"])
    model.layer.loss = loss_text((content["modelTopology"].get("training_config") or {}).get("loss"))
    return model.layer


def _shards_of(group: Config, path: Path) -> list[Path]:
    """Only ever beside model.json, whatever address it gives."""
    shards = [path.with_name(Path(name).name) for name in group["paths"]]
    if missing := [shard.name for shard in shards if not shard.is_file()]:
        raise Refusal(f"lacks {missing[0]}, which holds its weights. Put it beside {path.name}.")
    return shards


def _weights_in(group: Config, path: Path) -> Iterator[tuple[str, NDArray[Any]]]:
    content, offset = b"".join(shard.read_bytes() for shard in _shards_of(group, path)), 0
    for entry in group["weights"]:
        stored = entry.get("quantization", entry)
        values = np.frombuffer(content, stored["dtype"], math.prod(entry["shape"]), offset)
        offset += values.nbytes
        real = values.astype(np.float32) * stored.get("scale", 1) + stored.get("min", 0)
        yield entry["name"], real.reshape(entry["shape"])
