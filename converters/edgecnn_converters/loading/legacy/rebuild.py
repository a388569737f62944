"""Builds a Keras 3 model from a config that Keras 3 cannot follow by itself: any .h5, or Keras 2's .keras."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import keras

from edgecnn_converters.loading.legacy.calls import Call, Link, calls_of, links_in, plain, with_tensors
from edgecnn_converters.loading.legacy.layers import make_layer
from edgecnn_converters.loading.refusal import Refusal, blaming
from edgecnn_converters.loading.screening import Config


@dataclass(frozen=True)
class Rebuilt:
    """A layer or a model, with the name, class and order that its weights were saved under."""

    name: str
    kind: str
    layer: Any
    children: tuple["Rebuilt", ...] = ()

    def leaves(self) -> Iterator["Rebuilt"]:
        """The layers within, without the bare operations of Keras 3."""
        if not self.children and isinstance(self.layer, keras.Layer):
            yield self
        for child in self.children:
            yield from child.leaves()


def rebuild(config: Config, era: int) -> Rebuilt:
    """The model, without its weights. `era` is the major version of the Keras that saved it."""
    config = plain(config)
    return _rebuild(config, era, _input_of(config) if config["class_name"] == "Sequential" else None)


def _rebuild(entry: Config, era: int, image: Any = None) -> Rebuilt:
    kind, settings = entry["class_name"], _settings_of(entry)
    name = settings.get("name") or entry.get("name") or kind.lower()
    with blaming(name):
        if kind == "Sequential":
            entries = [inner for inner in settings["layers"] if inner["class_name"] != "InputLayer"]
            children = tuple(_rebuild(inner, era) for inner in entries)
            return Rebuilt(name, kind, _sequential(children, image, _legal(name)), children)
        # Besides Model and Functional, a subclass that was built from inputs and outputs saves its whole graph.
        if "input_layers" in settings:
            children, model = _functional(settings, era, _legal(name))
            return Rebuilt(name, kind, model, children)
        return Rebuilt(name, kind, make_layer(kind, settings | {"name": _legal(name)}, era))


def _sequential(children: tuple[Rebuilt, ...], image: Any, name: str) -> Any:
    if (tensor := image) is not None:
        for child in children:  # Sequential would build them too, but not say which one failed.
            with blaming(child.name):
                tensor = child.layer(tensor)
    return keras.Sequential([*([] if image is None else [image]), *(child.layer for child in children)], name=name)


def _functional(settings: Config, era: int, name: str) -> tuple[tuple[Rebuilt, ...], Any]:
    outputs: dict[str, list[Any]] = defaultdict(list)
    children: list[Rebuilt] = []
    waiting: dict[str, tuple[Rebuilt, list[Call]]] = {}
    for entry in settings["layers"]:
        if entry["class_name"] == "InputLayer":
            outputs[entry["name"]].append(_input_of(entry))
        else:
            children.append(_rebuild(entry, era))
            waiting[entry["name"]] = children[-1], calls_of(entry)
    ends = [list(links_in(settings[key])) for key in ("input_layers", "output_layers")]

    # Keras numbers the calls of a model within a model from 1 or from 0, depending on its version and class.
    numbers: dict[str, set[int]] = defaultdict(set)
    for link in links_in([ends, [calls for _, calls in waiting.values()]]):
        numbers[link.layer].add(link.call)
    called_once = {name for name, (_, calls) in waiting.items() if len(calls) == 1}

    def position(link: Link) -> int:
        return 0 if link.layer in called_once else link.call - min(numbers[link.layer])

    def tensor_of(link: Link) -> Any:
        return keras.tree.flatten(outputs[link.layer][position(link)])[link.output]

    # A layer that is called twice may have to wait for one listed after it.
    while ready := [
        (key, child, calls)
        for key, (child, calls) in waiting.items()
        if calls and all(position(link) < len(outputs[link.layer]) for link in links_in(calls[0]))
    ]:
        for key, child, calls in ready:
            args, kwargs = with_tensors(calls.pop(0), tensor_of)
            with blaming(child.name):
                outputs[key].append(child.layer(*args, **kwargs))
    inputs, results = ([tensor_of(link) for link in links] for links in ends)
    return tuple(children), keras.Model(_bare(inputs), _bare(results), name=name)


def _input_of(entry: Config) -> Any:
    """A model's input, wherever its shape was kept: on an input layer, on the first layer, or on the model."""
    settings, built = _settings_of(entry), None
    while not (shape := settings.get("batch_shape") or settings.get("batch_input_shape")) and settings.get("layers"):
        built = built or settings.get("build_input_shape") or (entry.get("build_config") or {}).get("input_shape")
        entry = settings["layers"][0]
        settings = _settings_of(entry)
    if not (shape := shape or built):
        raise Refusal("was saved without an input shape. Begin the model with keras.Input, and save it again.")
    if entry["class_name"] != "InputLayer":
        return keras.Input(tuple(shape[1:]))
    return keras.Input(tuple(shape[1:]), dtype=settings.get("dtype"), name=_legal(settings["name"]))


def _settings_of(entry: Config) -> Config:
    """Until Keras 2.2.2, a Sequential's config was the bare list of its layers."""
    settings = entry.get("config") or {}
    return {"layers": settings} if isinstance(settings, list) else settings


def _bare(tensors: list[Any]) -> Any:
    return tensors[0] if len(tensors) == 1 else tensors


def _legal(name: str) -> str:
    """Keras 3 refuses the slashes in names such as DenseNet's 'conv1/conv'."""
    return name.replace("/", ".")
