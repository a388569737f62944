"""Makes the Keras 3 layer that computes what a layer of an earlier Keras did."""

import re
from importlib import import_module
from typing import Any

import keras

from edgecnn_converters.loading.functions import revive
from edgecnn_converters.loading.legacy.keras1 import as_keras2
from edgecnn_converters.loading.legacy.op_layers import OP_LAYERS, keras_op
from edgecnn_converters.loading.screening import Config, lacking_code, registered

TRAINING_ONLY = re.compile(r"\w+_(initializer|regularizer|constraint)")

# Settings that Keras 3 has dropped, with the values at which dropping them changes no answer.
_ANY = ...
_DROPPED = {
    "batch_input_shape": _ANY,
    "dynamic": _ANY,
    "implementation": _ANY,
    "synchronized": _ANY,
    "query_shape": _ANY,
    "key_shape": _ANY,
    "value_shape": _ANY,
    "softmax_robust_masking": _ANY,
    "groups": 1,
    "time_major": False,
    "quantization_config": None,
}
# Layers that Keras's applications keep private. A setting tells each from the many others of its name.
_APPLICATION_LAYERS = {
    "LayerScale": ("convnext", "projection_dim"),
    "StochasticDepth": ("convnext", "drop_path_rate"),
    "CustomScaleLayer": ("inception_resnet_v2", "scale"),
}
# What adds noise in training and does nothing afterwards, and differs from version to version.
_NOISE = re.compile(r"Random(?!Crop)(Flip|Rotation|Zoom|Translation|Contrast|Brightness|Height|Width)|FixedDropout")


@keras.saving.register_keras_serializable("edgecnn")  # type: ignore[untyped-decorator]
def keras2_hard_sigmoid(x: Any) -> Any:
    """Keras 3 kept the name, and changed the slope from 1/5 to 1/6."""
    return keras.ops.clip(0.2 * x + 0.5, 0.0, 1.0)


def make_layer(kind: str, settings: Config, era: int) -> Any:
    name = settings["name"]
    if own_class := registered(kind):
        return own_class.from_config({key: value for key, value in settings.items() if key != "batch_input_shape"})
    if kind in OP_LAYERS:
        return OP_LAYERS[kind](settings)
    # Keras 3 saves `x - 1` as an operation with a layer's class name, and none of a layer's settings.
    if era == 3 and "trainable" not in settings and (operation := keras_op(kind)):
        return operation.from_config(settings)
    if kind == "Lambda":
        function = revive(settings["function"], name, settings.get("module"))
        return keras.layers.Lambda(function, arguments=settings.get("arguments"), name=name)
    if _NOISE.fullmatch(kind):
        return keras.layers.Identity(name=name)
    if era == 1:
        kind, settings = as_keras2(kind, settings)
    if era < 3:
        kind, settings = _as_keras3(kind, settings)
    layer_class = getattr(keras.layers, kind, None) or _application_layer(kind, settings)
    if not isinstance(layer_class, type):
        raise lacking_code(name, kind.rpartition(">")[2])
    kept = {key: _setting(key, value, name, era) for key, value in settings.items() if _matters(key, value)}
    return layer_class(**kept)


def _application_layer(kind: str, settings: Config) -> Any:
    module, own_setting = _APPLICATION_LAYERS.get(kind, ("", None))
    return getattr(import_module(f"keras.src.applications.{module}"), kind) if own_setting in settings else None


def _as_keras3(kind: str, settings: Config) -> tuple[str, Config]:
    name = settings["name"]
    match kind:
        case "LeakyReLU":
            return kind, {"name": name, "negative_slope": settings["alpha"]}
        case "ThresholdedReLU":
            return "ReLU", {"name": name, "threshold": settings["theta"]}
        case "RandomCrop":  # Outside training Keras 2 resized, where Keras 3 cuts out the centre.
            size = {"height": settings["height"], "width": settings["width"]}
            return "Resizing", {"name": name, "crop_to_aspect_ratio": True, **size}
        case "BatchNormalization" | "SyncBatchNormalization" if isinstance(settings["axis"], list | tuple):
            (axis,) = settings["axis"]
            return "BatchNormalization", settings | {"axis": axis}
        case "Flatten":  # Without the setting it never transposed, whatever the user's keras.json says now.
            return kind, {"data_format": "channels_last"} | settings
    return kind, settings


def _matters(key: str, value: Any) -> bool:
    # The type goes too, which leaves float32: mixed precision and float64 only ever served training.
    if key == "dtype" or TRAINING_ONLY.fullmatch(key):
        return False
    return key not in _DROPPED or _DROPPED[key] not in (_ANY, value)


def _setting(key: str, value: Any, layer: str, era: int) -> Any:
    if key in ("layer", "backward_layer") and value:
        return make_layer(value["class_name"], value["config"], era)
    if not key.endswith("activation") or value is None:
        return value
    if isinstance(value, dict) and value["class_name"] != "function":
        return make_layer(value["class_name"], value["config"], era)
    name = value["config"] if isinstance(value, dict) else value
    return keras2_hard_sigmoid if name == "hard_sigmoid" and era < 3 else revive(name, layer)
