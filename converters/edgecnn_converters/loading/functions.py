"""Revives saved functions: by name, or from a Lambda layer's bytecode, which only --allow-code lets get this far."""

import base64
import builtins
import dis
import marshal
import re
import sysconfig
from contextlib import suppress
from types import CellType, CodeType, FunctionType
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from edgecnn_converters.loading.refusal import SAVED_MODEL_ADVICE, Refusal
from edgecnn_converters.loading.screening import lacking_code, registered

# Keras saves a function without the modules that it uses. These are the names that people import them under.
_USUAL_IMPORTS = {
    "tf": tf,
    "tensorflow": tf,
    "np": np,
    "keras": keras,
    "ops": keras.ops,
    "K": tf.keras.backend,
    "backend": tf.keras.backend,
    "applications": keras.applications,
    "layers": keras.layers,
    **{name: module for name, module in vars(keras.applications).items() if hasattr(module, "preprocess_input")},
}
_APPLICATION = re.compile(r"\w*(keras|tensorflow)[\w.]*applications\.(\w+)")


def revive(saved: Any, layer: str, module: str | None = None) -> Any:
    """The function from what Keras saved of it: its code, its defaults and its closure. It was defined in `module`."""
    if isinstance(saved, dict) and saved["class_name"] == "function":
        saved, module = saved["config"], saved.get("module")
    if preprocessing := _preprocessing_of(module, saved):
        return preprocessing
    if isinstance(saved, str):  # Of a function with a name, some versions save only that.
        return _function_named(saved, layer)
    if isinstance(saved, dict):
        inner = saved["config"]
        saved = inner["value"] if "value" in inner else (inner["code"], inner["defaults"], inner["closure"])
    text, defaults, closure = saved
    cells = tuple(CellType(value) for value in closure or ())
    code = _code_of(text, layer)
    used = (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    own = {name: registered(name) for name in used if name not in _USUAL_IMPORTS and not hasattr(builtins, name)}
    if lacking := [name for name, found in own.items() if found is None]:
        raise lacking_code(layer, lacking[0])
    return FunctionType(code, _USUAL_IMPORTS | own, layer, tuple(defaults or ()), cells)


def _preprocessing_of(module: str | None, saved: Any) -> Any:
    """An application's `preprocess_input`, from today's Keras: the saved code may be another Python's."""
    application = _APPLICATION.fullmatch(module or "")
    if not application or not isinstance(saved, str | list | tuple):
        return None
    is_it = saved == "preprocess_input" if isinstance(saved, str) else b"preprocess_input" in base64.b64decode(saved[0])
    return getattr(_USUAL_IMPORTS.get(application[2]), "preprocess_input", None) if is_it else None


def _function_named(name: str, layer: str) -> Any:
    # Those of tf.nn are saved under internal names, such as softmax_v2.
    public = name.removesuffix("_v2")
    function = registered(name) or getattr(keras.activations, public, None) or getattr(keras.ops, public, None)
    if not callable(function):
        raise lacking_code(layer, f"the function {name}")
    return function


def _code_of(text: str, layer: str) -> CodeType:
    with suppress(ValueError, TypeError, EOFError, SystemError, IndexError):
        content = base64.b64decode(text)
        if isinstance(code := marshal.loads(content), CodeType) and _is_for_this_python(code, content):
            return code
    raise Refusal(
        f"has a Lambda layer '{layer}' that was compiled by a Python other than {sysconfig.get_python_version()}, "
        f"and cannot run in this one. {SAVED_MODEL_ADVICE}"
    )


def _is_for_this_python(code: CodeType, content: bytes) -> bool:
    """Bytecode carries no version, and another version's crashes the process. Its inline caches give it away.

    Python clears the slots where it expects caches, and would run any that it does not expect as instructions.
    """
    operations = {instruction.opname for instruction in dis.get_instructions(code)}
    return (
        code.co_code in content
        and "RESUME" in operations
        and operations <= dis.opmap.keys() - {"CACHE"}
        and all(_is_for_this_python(inner, content) for inner in code.co_consts if isinstance(inner, CodeType))
    )
