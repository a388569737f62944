"""Why a model cannot be loaded. `load_model` puts the model's name in front."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import keras

from edgecnn_runtime.errors import first_line

SAVED_MODEL_ADVICE = "Export a SavedModel where the model does load, and give that folder."
OWN_CODE_ADVICE = (
    "Load it in Python, with that code imported, and pass the live model to edgecnn; or export a SavedModel there."
)
ALLOW_CODE_ADVICE = "If you trust whoever made the file, pass --allow-code."


class Refusal(Exception):
    """The rest of a sentence that begins with the model's name, and the way out."""


def cause_of(error: BaseException) -> str:
    """What a library's error says, on one short line. Keras wraps the cause in errors that quote whole configs."""
    while isinstance(error, TypeError) and error.__context__ and not error.__suppress_context__:
        error = error.__context__
    text = re.sub(r"\x1b\[\d+m|Exception encountered when calling [\w.]+\(\)\.", "", str(error))
    return first_line(Exception(text) if text.strip() else error)[:200].rstrip(".")


@contextmanager
def saved_by(keras_version: str) -> Iterator[None]:
    """A newer Keras writes layers and settings that this one lacks, which is no damage."""
    saved, installed = (re.findall(r"\d+", version)[:2] for version in (keras_version, keras.__version__))
    try:
        yield
    except Exception as error:
        if list(map(int, saved)) <= list(map(int, installed)):
            raise
        version = ".".join(saved)
        versions = f"was saved by Keras {version}, and this is Keras {keras.__version__}"
        upgrade = f'Run: pip install "keras>={version}"'
        if isinstance(error, Refusal):
            raise Refusal(f"{error} It {versions}, which may be the cause. {upgrade}") from error
        raise Refusal(f"{versions}, which cannot load it: {cause_of(error)}. {upgrade}") from error


@contextmanager
def blaming(layer: str) -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except Exception as error:  # A config reaches arbitrary constructors, which raise what they like.
        raise Refusal(
            f"has a layer '{layer}' that cannot be rebuilt: {cause_of(error)}. {SAVED_MODEL_ADVICE}"
        ) from error
