"""Looks through a Keras config, before anything is built from it, for code and for what the file cannot supply."""

from collections.abc import Iterator
from typing import Any

import keras

from edgecnn_converters.loading.refusal import ALLOW_CODE_ADVICE, OWN_CODE_ADVICE, Refusal

Config = dict[str, Any]

# These open paths that the file names, or unpickle it. No image classifier that can be exported needs them.
_REACHING_OUTSIDE = {"TFSMLayer", "TorchModuleWrapper", "StringLookup", "IntegerLookup", "TextVectorization"}


def objects_in(value: Any, layer: str = "") -> Iterator[tuple[Config, str]]:
    """Every serialized object, however deep, with the name of the layer that it is or belongs to."""
    if isinstance(value, dict):
        if isinstance(value.get("class_name"), str):
            if isinstance(settings := value.get("config"), dict):
                layer = settings.get("name") or layer
            yield value, layer
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects_in(item, layer)


def screen(config: Config, allow_code: bool) -> None:
    for entry, layer in objects_in(config):
        if entry["class_name"] in _REACHING_OUTSIDE:
            raise Refusal(
                f"has a {entry['class_name']} layer, '{layer}', which would load something from outside the file. "
                "Give a model without it."
            )
        if entry["class_name"] in ("Lambda", "__lambda__") and not allow_code:
            raise Refusal(f"has Python code in its layer '{layer}', which loading would run. {ALLOW_CODE_ADVICE}")


def registered(name: str | None) -> Any:
    """A class or function that the calling program has registered with Keras, or None."""
    return keras.saving.get_registered_object(name) if name else None


def lacking_code(layer: str, what: str) -> Refusal:
    return Refusal(f"has a layer '{layer}' that needs {what}, whose code is not in the file. {OWN_CODE_ADVICE}")
