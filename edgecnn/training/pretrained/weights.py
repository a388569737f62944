"""Gets a backbone's weights: from a file of the user's, from Hugging Face's cache, or by one download."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecnn.errors import TrainingError
from edgecnn.listener import SILENT, Listener
from edgecnn.models.backbones import BACKBONES, WHOLE_BACKBONE, Backbone
from edgecnn_converters.progress import report
from edgecnn_runtime.errors import first_line

Weights = dict[str, NDArray[Any]]
"""By their names in timm."""

_FILE = "model.safetensors"
_BATCH_NORM_EPSILON = 1e-5


def prepare_weights(backbone: Backbone, path: str | None, listener: Listener) -> None:
    """Has them at hand before any long work begins."""
    if not (file := _own_file(backbone, path)):
        _fetch(backbone, listener)
    elif not file.is_file():
        raise TrainingError(f"There is no file {file}. {weights_advice(backbone)}")


def read_weights(backbone: Backbone, path: str | None) -> Weights:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    file = _own_file(backbone, path) or _fetch(backbone)
    try:
        return load_file(file)
    except (OSError, SafetensorError, TypeError) as error:
        raise TrainingError(f"{file} cannot be read ({first_line(error)}). {weights_advice(backbone)}") from error


def checksum(backbone: Backbone, path: str | None) -> str:
    file = _own_file(backbone, path)
    return hashlib.sha256(file.read_bytes()).hexdigest() if file else backbone.sha256


def batch_norm(weights: Weights, name: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """What it multiplies each channel by, and what it then adds."""
    scale = weights[f"{name}.weight"] / np.sqrt(weights[f"{name}.running_var"] + _BATCH_NORM_EPSILON)
    return scale, weights[f"{name}.bias"] - weights[f"{name}.running_mean"] * scale


def weights_advice(backbone: Backbone) -> str:
    in_folder = f"a folder that holds it as {_in_folder(backbone)}"
    if backbone.repository == BACKBONES[WHOLE_BACKBONE].repository:
        return f"--weights PATH takes the {_FILE} of {backbone.repository} on Hugging Face, or {in_folder}."
    return f"For the {_FILE} of {backbone.repository} on Hugging Face, --weights PATH takes {in_folder}."


def _in_folder(backbone: Backbone) -> str:
    return f"{backbone.repository.partition('/')[2]}/{_FILE}"


def _own_file(backbone: Backbone, path: str | None) -> Path | None:
    """A single file stands for the large net, which every pretrained recipe needs."""
    if path and Path(path).is_dir():
        return Path(path, _in_folder(backbone))
    return Path(path) if path and backbone.repository == BACKBONES[WHOLE_BACKBONE].repository else None


def _fetch(backbone: Backbone, listener: Listener = SILENT) -> Path:
    # Not hf_hub_download, which sends a request even with local_files_only.
    from huggingface_hub import try_to_load_from_cache

    for revision in (backbone.revision, "main"):
        cached = try_to_load_from_cache(backbone.repository, _FILE, revision=revision)
        if isinstance(cached, str) and _is_sound(Path(cached), backbone):
            return Path(cached)
    listener.note(f"Downloading the pretrained weights {backbone.repository} from Hugging Face, once.")
    listener.working("Downloading")
    if not _is_sound(path := _downloaded(backbone, again=False), backbone):
        listener.note(f"{path} is damaged, and is downloaded again.")
        with suppress(OSError):  # Where the cache has no links, older clients would leave this copy in place.
            path.unlink()
        if not _is_sound(path := _downloaded(backbone, again=True), backbone):
            raise TrainingError(
                f"The download of {backbone.repository} does not have the SHA-256 that these weights should have. "
                f"Check any proxy or mirror, or give a {_FILE} that you trust as --weights PATH."
            )
    return path


def _is_sound(path: Path, backbone: Backbone) -> bool:
    with suppress(OSError):
        return hashlib.sha256(path.read_bytes()).hexdigest() == backbone.sha256
    return False


def _downloaded(backbone: Backbone, again: bool) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import HfHubHTTPError
    from tqdm import tqdm

    class Progress(tqdm):  # type: ignore[misc]
        def __init__(self, *, total: int | None = None, initial: int = 0, **_: Any) -> None:
            super().__init__(disable=True, total=total, initial=initial)

        def update(self, count: float = 1) -> None:
            self.n += count
            report(int(self.n), int(self.total or self.n))

    # A mirror may have only the main branch. The checksum holds for that too.
    for revision in (backbone.revision, "main"):
        try:
            return Path(
                hf_hub_download(
                    backbone.repository, _FILE, revision=revision, force_download=again, tqdm_class=Progress
                )
            )
        except Exception as error:  # The client raises its own errors, its HTTP library's and the system's.
            failure = error
        if not any(isinstance(cause, HfHubHTTPError) for cause in (failure, failure.__cause__)):
            break
    raise TrainingError(
        f"The pretrained weights {backbone.repository} could not be downloaded from Hugging Face "
        f"({first_line(failure.__cause__ or failure).partition('. ')[0]}). {weights_advice(backbone)} "
        "Or train from scratch with --recipe edge."
    ) from failure
