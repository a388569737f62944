"""A whole model in one HDF5 file, from Keras 1 to Keras 3."""

import json
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import keras
import numpy as np

from edgecnn_converters.loading.legacy.rebuild import Rebuilt, rebuild
from edgecnn_converters.loading.losses import loss_text
from edgecnn_converters.loading.refusal import saved_by
from edgecnn_converters.loading.screening import screen
from edgecnn_converters.loading.weights import assign, open_h5

_CONVOLUTIONS = (
    keras.layers.Conv1D,
    keras.layers.Conv2D,
    keras.layers.Conv2DTranspose,
    keras.layers.DepthwiseConv2D,
    keras.layers.SeparableConv2D,
)


def holds_architecture(path: Path) -> bool:
    with open_h5(path) as file:
        return "model_config" in file.attrs


def read_h5(path: Path, allow_code: bool) -> Any:
    with open_h5(path) as file:
        config = json.loads(file.attrs["model_config"])
        screen(config, allow_code)
        version = _text(file.attrs.get("keras_version", "1"))
        with saved_by(version):
            model = rebuild(config, era := int(version[0]))
            assign_by_name(model, file, era)
        model.layer.loss = loss_text(json.loads(file.attrs.get("training_config", "{}")).get("loss"))
    return model.layer


def assign_by_name(model: Rebuilt, file: Any, era: int) -> None:
    """Set a model's weights from a file that has them under the names of its layers."""
    saved = file.get("model_weights", file)
    for child in model.children:
        group = saved.get(child.name)
        # The state of an augmentation layer's random generator is no weight to Keras 3.
        names = [name for name in _weight_names(group) if "StateVar" not in name] if group else []
        values = [group[name][()] for name in names]
        assign(child, [_keras1_kernel(value, child) for value in values] if era == 1 else values)
        if names and _is_theano(file, names[0]):
            _flip_kernels(child)


def _weight_names(group: Any) -> list[str]:
    """A list too long for one HDF5 attribute is spread over numbered ones."""
    numbered = takewhile(group.attrs.__contains__, (f"weight_names{index}" for index in count()))
    return [_text(name) for key in ("weight_names", *numbered) for name in group.attrs.get(key, ())]


def _keras1_kernel(value: Any, model: Rebuilt) -> Any:
    """Keras 1 kept the kernels of channels-first models as (out, in, height, width)."""
    channels_first = any(getattr(leaf.layer, "data_format", None) == "channels_first" for leaf in model.leaves())
    return value.transpose(2, 3, 1, 0) if channels_first and value.ndim == 4 else value


def _is_theano(file: Any, weight_name: str) -> bool:
    """Keras 1 did not record its backend, but only TensorFlow ends a variable's name with ':0'."""
    return _text(file.attrs["backend"]) == "theano" if "backend" in file.attrs else not weight_name.endswith(":0")


def _flip_kernels(model: Rebuilt) -> None:
    """Theano convolves, where every other backend correlates."""
    for leaf in model.leaves():
        if isinstance(leaf.layer, _CONVOLUTIONS):
            kernel = leaf.layer.weights[0]
            kernel.assign(np.flip(kernel.numpy(), tuple(range(kernel.ndim - 2))))


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
