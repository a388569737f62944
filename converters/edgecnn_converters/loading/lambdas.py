"""Revives the bytecode in a Lambda layer. Only --allow-code lets a model get this far."""

import base64
import marshal
import sys
from collections.abc import Callable
from types import CellType, CodeType, FunctionType
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from edgecnn_converters.loading.refusal import SAVED_MODEL_ADVICE, Refusal

# Keras saves a function without the modules that it uses. These are the names that people import them under.
_USUAL_IMPORTS = {
    "tf": tf,
    "tensorflow": tf,
    "np": np,
    "keras": keras,
    "ops": keras.ops,
    "K": tf.keras.backend,
    "backend": tf.keras.backend,
    "imagenet_utils": keras.applications.imagenet_utils,
}


def revive(saved: Any, layer: str) -> Callable[..., Any]:
    """The function from what Keras saved of it: its code, its defaults and its closure."""
    if isinstance(saved, dict):
        inner = saved["config"]
        saved = inner["value"] if "value" in inner else (inner["code"], inner["defaults"], inner["closure"])
    text, defaults, closure = saved
    cells = tuple(CellType(value) for value in closure or ())
    return FunctionType(_code_of(text, layer), dict(_USUAL_IMPORTS), layer, tuple(defaults or ()), cells)


def _code_of(text: str, layer: str) -> CodeType:
    foreign = Refusal(
        f"has a Lambda layer '{layer}' compiled by a Python other than this {sys.version_info[0]}.{sys.version_info[1]}"
        f", where it cannot run. {SAVED_MODEL_ADVICE}"
    )
    try:
        content = base64.b64decode(text)
        code = marshal.loads(content)
    except (ValueError, TypeError, EOFError, SystemError) as error:
        raise foreign from error
    # Bytecode carries no version, and another's crashes the process. Python clears the slots where it expects
    # inline caches, so code that does not come back unchanged was laid out for another version.
    if not isinstance(code, CodeType) or code.co_code not in content:
        raise foreign
    return code
