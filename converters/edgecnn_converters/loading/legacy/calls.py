"""Reads how a functional model's config says that each layer is called, in the spellings of Keras 1, 2 and 3."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgecnn_converters.loading.screening import Config

Call = tuple[list[Any], dict[str, Any]]
"""Positional and keyword arguments, with links where tensors go."""


@dataclass(frozen=True)
class Link:
    """One output of one call of a layer."""

    layer: str
    call: int
    output: int


def plain(value: Any) -> Any:
    """A config with the wrappers undone in which Keras stores what JSON lacks."""
    match value:
        case {"class_name": "__tuple__", "items": items} | {"class_name": "__tuple__", "config": {"value": items}}:
            return tuple(plain(items))
        case {"class_name": "__tuple__", "config": items} | {"class_name": "TensorShape", "items": items}:
            return items and tuple(plain(items))
        case {"class_name": "__numpy__" | "__tensor__", "config": {"value": items, "dtype": dtype}}:
            return np.array(items, dtype)
        case {"type": "ndarray", "value": items}:
            return items
        case {"class_name": "__keras_tensor__", "config": {"keras_history": history}}:
            return Link(*plain(history))
        case {"class_name": "__ellipsis__"}:
            return Ellipsis
        case {"class_name": "__slice__", "config": {"start": start, "stop": stop, "step": step}}:
            return slice(start, stop, step)
        case {"start": start, "stop": stop, "step": step}:
            return slice(start, stop, step)
        case dict():
            return {key: plain(item) for key, item in value.items()}
        case list():
            return [plain(item) for item in value]
    return value


def calls_of(entry: Config) -> list[Call]:
    return [_call_of(node) for node in entry["inbound_nodes"]]


def _call_of(node: Any) -> Call:
    if isinstance(node, dict) and "args" in node:
        return list(node["args"]), node["kwargs"]
    # Before Keras 3, a call was its first argument alone, and each tensor in that carried all the other arguments.
    keywords: dict[str, Any] = {}

    def first_argument(value: Any) -> Any:
        match value:
            case [str(layer), int(call), output, *rest]:
                keywords.update(*rest)
                return output if layer == "_CONSTANT_VALUE" else Link(layer, call, output)
            case dict():
                return {key: first_argument(item) for key, item in value.items()}
        return [first_argument(item) for item in value]

    first = first_argument(node)
    if isinstance(first, list) and len(first) == 1 and isinstance(first[0], Link):
        first = first[0]
    return [first], keywords


def with_tensors(value: Any, tensor_of: Callable[[Link], Any]) -> Any:
    match value:
        case Link():
            return tensor_of(value)
        case [str(layer), int(call), int(output)]:
            return tensor_of(Link(layer, call, output))
        case list() | tuple():
            return type(value)(with_tensors(item, tensor_of) for item in value)
        case dict():
            return {key: with_tensors(item, tensor_of) for key, item in value.items()}
    return value


def links_in(value: Any) -> Iterator[Link]:
    links: list[Link] = []
    with_tensors(value, links.append)
    return iter(links)
