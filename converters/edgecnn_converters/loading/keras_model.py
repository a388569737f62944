"""From a Keras model in memory to a loaded model."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf

from edgecnn_converters.loading.batch_size import traced_once
from edgecnn_converters.loading.loaded import LoadedModel
from edgecnn_converters.loading.losses import loss_text
from edgecnn_converters.loading.lowering import lower_function
from edgecnn_converters.loading.refusal import Refusal
from edgecnn_runtime.card import Preprocessing, Shape


def from_keras(net: Any, name: str, fingerprint: str) -> LoadedModel:
    """Takes the model over, and makes mixed precision float32: the weights are that already, and no format has it."""
    for layer in _mixed_precision_layers(net):
        layer.dtype_policy = "float32"
    structure, image = _input_of(net)
    _refuse_several("outputs", getattr(net, "outputs", None) or [])

    def packed(batch: Any) -> Any:
        return keras.tree.pack_sequence_as(structure, [batch])

    def call(batch: Any) -> Any:
        return _only(net(packed(batch), training=False))

    def call_lowered(batch: Any) -> Any:
        lowered = lower_function(call, tf.TensorSpec((None, *batch.shape[1:]), batch.dtype), batch)
        return call(batch) if lowered is None else lowered

    return LoadedModel(
        name=name,
        fingerprint=fingerprint,
        input_shape=tuple(image.shape[1:]),
        input_dtype=image.dtype,
        call=call_lowered if any(map(_needs_lowering, _layers_in(net))) else call,
        predict=traced_once(lambda batch: _only(net.predict_step((packed(batch),))), image.dtype),
        loss=loss_text(getattr(net, "loss", None)),
        activation=_last_activation(net),
        own_size=_own_size(net) if list(image.shape[1:3]) == [None, None] else None,
    )


def from_live_model(net: Any) -> LoadedModel:
    """The caller's model is left as it is."""
    _input_of(net)
    # Layer names and object ids differ between two builds of the same model.
    layers = [
        [type(layer).__name__, _plain_settings(layer)]
        for layer in _layers_in(net)
        if not isinstance(layer, keras.Model)
    ]
    digest = hashlib.sha256(json.dumps(layers, sort_keys=True).encode())
    for weight in net.get_weights():
        digest.update(weight.tobytes())
    if _mixed_precision_layers(net):
        original, net = net, keras.models.clone_model(net, recursive=True)
        net.set_weights(original.get_weights())
        net.loss = getattr(original, "loss", None)
    return from_keras(net, net.name, digest.hexdigest()[:16])


def _input_of(net: Any) -> tuple[Any, Any]:
    """How the model wants its input (bare, in a list or in a dict), and the input."""
    if inputs := getattr(net, "inputs", None):
        _refuse_several("inputs", inputs)
        return inputs[0] if isinstance(net, keras.Sequential) else net.input, inputs[0]
    # A subclassed model knows only the shape that it was first called with.
    shape = (net.get_build_config() or {}).get("input_shape") if net.built else None
    if not shape or not all(isinstance(size, int | None) for size in shape):
        raise Refusal("has no known input shape. Begin it with keras.Input, or call it on a batch of images first.")
    image = keras.KerasTensor(tuple(shape), "float32")
    return image, image


def _only(outputs: Any) -> Any:
    tensors = keras.tree.flatten(outputs)
    _refuse_several("outputs", tensors)
    return tensors[0]


def _refuse_several(what: str, tensors: list[Any]) -> None:
    if len(tensors) > 1:
        names = [tensor._keras_history.operation.name for tensor in tensors if hasattr(tensor, "_keras_history")]
        listed = f" ({', '.join(names)})" if names else ""
        raise Refusal(
            f"has {len(tensors)} {what}{listed}, "
            "so it is no single-image classifier. Save a keras.Model from the image to the class scores alone."
        )


def _layers_in(net: Any) -> Iterator[Any]:
    # Private, but the public `layers` stops at wrappers and at layers that hold layers.
    yield from net._flatten_layers()


def _layers_in_order(net: Any) -> Iterator[Any]:
    for layer in net.layers:
        yield from _layers_in_order(layer) if isinstance(layer, keras.Model) else [layer]


def _last_activation(net: Any) -> str:
    """Empty where other operations may follow it."""
    while isinstance(net, keras.Model) and getattr(net, "outputs", None):
        net = net.outputs[0]._keras_history.operation
    name = getattr(getattr(net, "activation", None), "__name__", "")
    return name if name != "linear" or hasattr(net, "kernel") else ""


def _own_size(net: Any) -> tuple[Shape, Preprocessing] | None:
    for layer in _layers_in_order(net):
        if isinstance(layer, keras.layers.Resizing):
            pads = getattr(layer, "pad_to_aspect_ratio", False)
            return (layer.height, layer.width, 3), "crop" if layer.crop_to_aspect_ratio else "pad" if pads else "resize"
        # What these do depends on the size of the picture.
        if re.search("Conv|Crop|Pool|Padding", type(layer).__name__):
            break
    return None


def _needs_lowering(layer: Any) -> bool:
    """It loops, or is a dense layer on a feature map, which hides the shapes of all that follows it."""
    if isinstance(layer, keras.layers.Dense):
        return len((layer.get_build_config() or {}).get("input_shape", ())) > 2
    return isinstance(layer, keras.layers.RNN | keras.layers.TimeDistributed)


def _mixed_precision_layers(net: Any) -> list[Any]:
    return [layer for layer in _layers_in(net) if layer.dtype_policy.name.startswith("mixed_")]


def _plain_settings(layer: Any) -> dict[str, str]:
    """What tells two layers with the same weights apart, such as a scale or an activation."""
    settings = {key: getattr(value, "__name__", value) for key, value in vars(layer).items() if key[0] != "_"}
    return {
        key: repr(value)
        for key, value in settings.items()
        if key not in ("name", "built") and isinstance(value, str | int | float | tuple)
    }
