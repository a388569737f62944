"""The one way in: tells a model's kind from its content, never from its name, and hands it to that kind's loader."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import keras

from edgecnn_converters.loading.h5_file import holds_architecture, read_h5
from edgecnn_converters.loading.json_model import architecture_beside, is_architecture, read_json_model, weights_beside
from edgecnn_converters.loading.keras_archive import read_archive
from edgecnn_converters.loading.keras_model import from_keras, from_live_model
from edgecnn_converters.loading.loaded import LoadedModel
from edgecnn_converters.loading.refusal import Refusal, cause_of
from edgecnn_converters.loading.saved_model import load_saved_model
from edgecnn_converters.loading.teachable_machine import labels_beside
from edgecnn_converters.loading.tf1.files import checkpoint_at, checkpoint_files, read_graph, read_meta_graph
from edgecnn_converters.loading.tf1.model import load_graph
from edgecnn_converters.loading.tfjs import read_tfjs, tfjs_files
from edgecnn_runtime.errors import ModelFileError

_KINDS = "Give a .keras or .h5 file, a SavedModel folder, a model.json, or a TensorFlow 1 frozen graph or checkpoint."
# What to look for in a folder. The first kinds that it has hide the others.
_MODEL_FILES = (
    ("*.keras", "*.h5", "*.hdf5", "*/saved_model.pb"),
    ("model.json",),
    ("*.meta", "*.index"),
    ("*.pb",),
)


def load_model(model: str | os.PathLike[str] | Any, *, allow_code: bool = False) -> LoadedModel:
    """A saved model, or a live one. Only local files are read, none is changed, and no code in them runs unasked."""
    if isinstance(model, str | os.PathLike):
        name, is_path = os.fspath(model), True
    elif isinstance(model, keras.Model):
        name, is_path = model.name, False
    else:
        kind = f"{type(model).__module__}.{type(model).__name__}"
        raise ModelFileError(f"A {kind} is not a Keras 3 model. Save it, and give the path. {_KINDS}")
    try:
        if not is_path:
            return from_live_model(model)
        if "://" in name:
            raise Refusal("is a remote address, and nothing is ever fetched. Download the model, and give its path.")
        path = _model_at(Path(name).expanduser().resolve())
        return replace(_load_path(path, name, allow_code), labels=labels_beside(path))
    except Refusal as refusal:
        raise ModelFileError(f"{name} {refusal}") from refusal
    except PermissionError as error:
        raise ModelFileError(f"{name} cannot be read: permission denied.") from error
    except Exception as error:  # Damaged bytes reach four parsers, each with errors of its own.
        advice = " If it is damaged or cut short, copy or save it again." if is_path else ""
        raise ModelFileError(f"{name} cannot be loaded: {cause_of(error)}.{advice}") from error


def _load_path(path: Path, name: str, allow_code: bool) -> LoadedModel:
    if path.is_dir() and all(file.is_file() for file in _archive_files(path)):
        return from_keras(read_archive(path, allow_code), name, _fingerprint(_archive_files(path)))
    if checkpoint := checkpoint_at(path):
        files = checkpoint_files(checkpoint)
        fingerprint = _fingerprint(files)
        return load_graph(read_meta_graph(files[0]), checkpoint, name, fingerprint, allow_code)
    opening = _opening_of(path)
    if opening[4:8] == b"TFL3" or path.suffix.lower() == ".onnx":
        raise Refusal(f"is an export, where the model that it was made from is needed. {_KINDS}")
    if graph := read_graph(path, opening):
        return load_graph(graph, None, name, _fingerprint([path]), allow_code)
    if path.name == "saved_model.pb":
        files = [path, *sorted(path.parent.glob("variables/variables.*"))]
        return load_saved_model(path.parent, name, _fingerprint(files), allow_code)
    net, files = _read_keras(path, opening, allow_code)
    return from_keras(net, name, _fingerprint(files))


def _read_keras(path: Path, opening: bytes, allow_code: bool) -> tuple[Any, list[Path]]:
    """The model, and the files that it was read from."""
    if opening.startswith(b"PK"):
        return read_archive(path, allow_code), [path]
    if h5py.is_hdf5(path):
        if holds_architecture(path):
            return read_h5(path, allow_code), [path]
        architecture = architecture_beside(path)
        return read_json_model(architecture, path, allow_code), [architecture, path]
    if opening.lstrip(b"\xef\xbb\xbf \r\n").startswith((b"{", b'"{')):
        if shards := tfjs_files(path):
            return read_tfjs(path, allow_code), [path, *shards]
        if is_architecture(path):
            weights = weights_beside(path)
            return read_json_model(path, weights, allow_code), [path, weights]
    if opening.startswith(b"\n") and path.suffix == ".pb":
        raise Refusal("is a graph that is damaged or cut short. Copy or save it again.")
    raise Refusal(f"is not a Keras model or a TensorFlow graph. {_KINDS}")


def _model_at(path: Path) -> Path:
    """The path itself, or for a folder the one model in it. A folder of checkpoints stands for its latest."""
    if not path.exists() and not checkpoint_at(path):
        raise Refusal(f"does not exist. {_KINDS}")
    if (path / "saved_model.pb").is_file():
        return path / "saved_model.pb"
    if not path.is_dir() or all(file.is_file() for file in _archive_files(path)):
        return path
    for patterns in _MODEL_FILES:
        match sorted(file for pattern in patterns for file in path.glob(pattern) if not file.name.startswith(".")):
            case [_, *_] if "*.meta" in patterns:
                return path
            case [model]:
                return model
            case [_, *_] as models:
                listed = ", ".join(str(model.relative_to(path)) for model in models)
                raise Refusal(f"holds several models: {listed}. Name one.")
    raise Refusal(f"holds no model. {_KINDS}")


def _archive_files(folder: Path) -> list[Path]:
    """What a .keras file holds, as `save(zipped=False)` or unzipping leaves it."""
    return [folder / "config.json", folder / "model.weights.h5"]


def _opening_of(path: Path) -> bytes:
    if not path.is_file():
        raise Refusal(f"is not a file. {_KINDS}")
    with path.open("rb") as file:
        opening = file.read(64)
    if not opening:
        raise Refusal(f"is damaged: {path.name} is empty. Copy or save it again.")
    if opening.startswith(b"version https://git-lfs"):
        raise Refusal(f"has a Git LFS pointer in place of {path.name}. Run `git lfs pull` in its repository.")
    if opening.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise Refusal("is a web page, not the model that the page shows. Download the raw file.")
    return opening


def _fingerprint(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        _opening_of(path)
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()[:16]
