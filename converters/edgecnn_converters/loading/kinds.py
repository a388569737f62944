"""The one way in: tells a model's kind from its content, never from its name, and hands it to that kind's loader."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py
import keras

from edgecnn_converters.loading.h5_file import read_h5
from edgecnn_converters.loading.keras_archive import read_archive
from edgecnn_converters.loading.keras_model import from_keras, from_live_model
from edgecnn_converters.loading.loaded import LoadedModel
from edgecnn_converters.loading.refusal import Refusal, cause_of
from edgecnn_converters.loading.saved_model import load_saved_model
from edgecnn_runtime.errors import ModelFileError

_KINDS = "Give a .keras or .h5 file, or a SavedModel folder."
_MODEL_FILES = ("*.keras", "*.h5", "*.hdf5", "*/saved_model.pb")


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
        return _load_path(name, allow_code) if is_path else from_live_model(model)
    except Refusal as refusal:
        raise ModelFileError(f"{name} {refusal}") from refusal
    except PermissionError as error:
        raise ModelFileError(f"{name} cannot be read: permission denied.") from error
    except Exception as error:  # Damaged bytes reach four parsers, each with errors of its own.
        advice = " If it is damaged or cut short, copy or save it again." if is_path else ""
        raise ModelFileError(f"{name} cannot be loaded: {cause_of(error)}.{advice}") from error


def _load_path(name: str, allow_code: bool) -> LoadedModel:
    if "://" in name:
        raise Refusal("is a remote address, and nothing is ever fetched. Download the model, and give its path.")
    path = _model_at(Path(name).expanduser().resolve())
    if path.name == "saved_model.pb":
        files = [path, *sorted(path.parent.glob("variables/variables.*"))]
        return load_saved_model(path.parent, name, _fingerprint(files), allow_code)
    if path.is_dir():
        return from_keras(read_archive(path, allow_code), name, _fingerprint(_archive_files(path)))
    opening = _opening_of(path)
    if opening.startswith(b"PK"):
        return from_keras(read_archive(path, allow_code), name, _fingerprint([path]))
    if h5py.is_hdf5(path):
        return from_keras(read_h5(path, allow_code), name, _fingerprint([path]))
    if opening[4:8] == b"TFL3" or path.suffix.lower() == ".onnx":
        raise Refusal(f"is an export, where the model that it was made from is needed. {_KINDS}")
    raise Refusal(f"is not a Keras model. {_KINDS}")


def _model_at(path: Path) -> Path:
    """The path itself, or for a folder the one model in it."""
    if not path.exists():
        raise Refusal(f"does not exist. {_KINDS}")
    if (path / "saved_model.pb").is_file():
        return path / "saved_model.pb"
    if not path.is_dir() or all(file.is_file() for file in _archive_files(path)):
        return path
    match sorted(file for pattern in _MODEL_FILES for file in path.glob(pattern) if not file.name.startswith(".")):
        case []:
            raise Refusal(f"holds no model. {_KINDS}")
        case [model]:
            return model
        case models:
            raise Refusal(f"holds several models: {', '.join(str(m.relative_to(path)) for m in models)}. Name one.")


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
