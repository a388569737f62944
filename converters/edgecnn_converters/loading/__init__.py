"""Opens saved models."""

import hashlib
import os
from pathlib import Path
from typing import Any

import keras

from edgecnn_converters.loading.loaded import LoadedModel

__all__ = ["LoadedModel", "load_model"]


def load_model(model: str | os.PathLike[str] | Any, *, allow_code: bool = False) -> LoadedModel:
    path = Path(model)
    net = keras.saving.load_model(path.resolve(), compile=False, safe_mode=not allow_code)
    return LoadedModel(
        name=str(path),
        fingerprint=hashlib.sha256(path.read_bytes()).hexdigest()[:16],
        input_shape=tuple(net.inputs[0].shape[1:]),
        input_dtype=net.inputs[0].dtype,
        call=lambda batch: net(batch, training=False),
        predict=net.predict_on_batch,
        keras_model=net,
    )
