"""A .keras file: a zip of a config and weights, which Keras 2.12 to 2.15 and Keras 3 each write in their own way."""

import importlib
import json
import re
import tempfile
import zipfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import keras

from edgecnn_converters.loading.functions import revive
from edgecnn_converters.loading.legacy.layers import TRAINING_ONLY
from edgecnn_converters.loading.legacy.rebuild import Rebuilt, rebuild
from edgecnn_converters.loading.losses import loss_text
from edgecnn_converters.loading.refusal import Refusal, cause_of, saved_by
from edgecnn_converters.loading.screening import Config, lacking_code, objects_in, registered, screen
from edgecnn_converters.loading.weights import LARGEST_BYTES, assign, open_h5

_CONFIG, _METADATA, _WEIGHTS = "config.json", "metadata.json", "model.weights.h5"
# The packages that Keras itself imports for a file.
_ADD_ONS = ("keras_hub", "keras_cv", "keras_nlp")
# The order of the weights of layers that hold layers. HDF5 lists them by the alphabet.
_INNER_ORDER = ("query", "key", "value", "output", "forward", "backward")


def read_archive(path: Path, allow_code: bool) -> Any:
    if path.is_dir():
        return _read_folder(path, allow_code)
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
        members = [member for member in archive.infolist() if member.filename in (_CONFIG, _METADATA, _WEIGHTS)]
        if not {_CONFIG, _WEIGHTS} <= {member.filename for member in members}:
            raise Refusal("is a zip archive, but no .keras file. Unpack it, and give the Keras model inside.")
        if sum(member.file_size for member in members) > LARGEST_BYTES:
            raise Refusal(f"unpacks to more than the limit of {LARGEST_BYTES >> 30} GB. Give a smaller model.")
        archive.extractall(folder, members)
        return _read_folder(Path(folder), allow_code)


def _read_folder(folder: Path, allow_code: bool) -> Any:
    config = json.loads((folder / _CONFIG).read_bytes())
    metadata = json.loads((folder / _METADATA).read_bytes()) if (folder / _METADATA).exists() else {}
    screen(config, allow_code)
    version = metadata.get("keras_version", "")
    loss = loss_text((config.get("compile_config") or {}).get("loss"))
    with saved_by(version):
        net = from_config_and_weights(config, folder / _WEIGHTS, 2 if version.startswith("2.") else 3, allow_code)
    net.loss = loss
    return net


def from_config_and_weights(config: Config, weights: Path, era: int, allow_code: bool) -> Any:
    """From a config that has been screened, and a `.weights.h5` file."""
    with open_h5(weights) as file:
        if era == 2:
            model = rebuild(config, era)
            _assign_by_class(model, "", _weights_by_layer(file))
            return model.layer
    functions = _mend(config)
    net = keras.saving.deserialize_keras_object(config, custom_objects=functions, safe_mode=not allow_code)
    net.load_weights(weights)
    return net


def _mend(config: Config) -> dict[str, Any]:
    """Rid a Keras 3 config of the user's code that only training needs. Returns the functions that it names."""
    functions: dict[str, Any] = {}
    for entry, layer in objects_in(config):
        entry.pop("compile_config", None)
        kind, settings = entry["class_name"], entry.get("config")
        if kind in ("function", "__lambda__"):
            # Found by our rules and handed to Keras, which would also find functions that download or write files.
            functions[name := f"edgecnn>function{len(functions)}"] = revive(entry, layer)
            entry.update(class_name="function", config=name)
        elif (package := _package_of(entry)) in _ADD_ONS:
            _require(package)
        elif _is_users_own(entry):
            raise lacking_code(layer, kind)
        elif isinstance(settings, dict):
            for key in [key for key in settings if TRAINING_ONLY.fullmatch(key)]:
                if any(_is_users_own(inner) for inner, _ in objects_in(settings[key])):
                    del settings[key]
    return functions


def _is_users_own(entry: Config) -> bool:
    return _package_of(entry) != "keras" and not registered(entry.get("registered_name"))


def _package_of(entry: Config) -> str:
    return str(entry.get("module", "keras")).partition(".")[0]


def _require(package: str) -> None:
    try:
        importlib.import_module(package)
    except Exception as error:  # One that is installed may still not suit this Keras.
        raise Refusal(
            f"is built with {package}, which cannot be imported: {cause_of(error)}. "
            f"Run `pip install {package.replace('_', '-')}`, in a version that suits Keras {keras.__version__}; "
            "or export a SavedModel where the model loads, and give that folder."
        ) from error


def _weights_by_layer(file: Any) -> dict[str, list[Any]]:
    """Keras 2's datasets by the path of their layer, such as '/sequential/conv2d1'."""
    found: list[tuple[str, Any]] = []
    file.visititems(lambda name, item: found.append((name, item)) if hasattr(item, "dtype") else None)
    layers: dict[str, list[tuple[list[int], Any]]] = defaultdict(list)
    for name, dataset in found:
        # Windows wrote backslashes, and Keras 2.12 and 2.13 had another name for 'layers'.
        path = "/" + name.replace("\\", "/").replace("_layer_checkpoint_dependencies", "layers")
        if parts := re.fullmatch(r"((?:/layers/\w+)+)(.*)/vars/(\d+)", path):
            order = [index for index, word in enumerate(_INNER_ORDER) if word in parts[2]]
            layers[parts[1].replace("/layers", "").replace("_", "")].append(([*order, int(parts[3])], dataset))
    return {path: [dataset for _, dataset in sorted(items, key=lambda item: item[0])] for path, items in layers.items()}


def _assign_by_class(model: Rebuilt, path: str, weights: dict[str, list[Any]]) -> None:
    """Keras 2 files weights under each layer's class and a counter, whatever the layer's name."""
    seen: Counter[str] = Counter()
    for child in model.children:
        kind = child.kind.rpartition(">")[2].lower().replace("_", "")
        within = f"{path}/{kind}{seen[kind] or ''}"
        seen[kind] += 1
        if child.children:
            _assign_by_class(child, within, weights)
        elif child.layer.weights:
            assign(child, [dataset[()] for dataset in weights.get(within, [])])
