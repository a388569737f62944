"""A .tflite or .onnx file to be measured: one of ours through the runtime, any other tool's through an adapter."""

import os
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.split import Pixels
from edgecnn.files import StrPath
from edgecnn.models.model import Model
from edgecnn_converters.batches import in_batches
from edgecnn_converters.conventions import CONVENTIONS, RAW_PIXELS, InputConvention
from edgecnn_converters.file_summary import summarize
from edgecnn_converters.io_spec import IOSpec
from edgecnn_runtime import Classifier
from edgecnn_runtime.backends import Backend, Provider, TensorSpec, open_backend
from edgecnn_runtime.card import Format, ModelCard, Shape, format_of, has_card, read_card
from edgecnn_runtime.classifier import read_model
from edgecnn_runtime.errors import ModelFileError
from edgecnn_runtime.precision import Precision


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelFile(Model):
    content: bytes
    provider: Provider
    precision: Precision
    card: ModelCard | None = None

    @property
    def path(self) -> Path:
        return Path(self.name)

    @property
    def format(self) -> Format:
        return format_of(self.content)

    @property
    def takes_photos(self) -> bool:
        return bool(self.card and self.card.front_end)

    def fed_as(self, convention: InputConvention) -> Self:
        """Fed like its source, unless it takes plain pixels."""
        return self

    @abstractmethod
    def raw_input(self, images: Pixels) -> NDArray[Any]:
        """What the file itself is given for these images."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ExportedFile(ModelFile):
    classifier: Classifier

    @classmethod
    def load(cls, name: str, content: bytes, provider: Provider = "cpu") -> Self:
        card = read_card(content, name)
        classifier = Classifier(content, provider)
        return cls(
            name=name,
            io=IOSpec(card.input_shape, card.input_shape, False, len(card.labels), "probabilities"),
            conventions=(RAW_PIXELS,),
            labels=card.labels,
            preprocessing=card.preprocessing,
            resizes_arrays=card.front_end is not None,
            content=content,
            provider=classifier.provider,
            precision=card.precision,
            card=card,
            classifier=classifier,
        )

    def predict(self, images: Pixels) -> NDArray[np.float32]:
        return in_batches(self.classifier.run, images)

    def raw_input(self, images: Pixels) -> NDArray[Any]:
        return images


@dataclass(frozen=True, eq=False, kw_only=True)
class ForeignFile(ModelFile):
    backend: Backend

    @classmethod
    def load(cls, name: str, content: bytes, provider: Provider, data_shape: Shape | None) -> Self:
        try:
            backend = open_backend(content, provider)
        except ModelFileError as error:
            raise ModelFileError(f"{name}: {error}") from error
        return cls(
            name=name,
            precision=summarize(content).precision,
            io=IOSpec.find(name, backend.input.shape[1:], partial(_run, backend), data_shape),
            conventions=(RAW_PIXELS,) if _takes_plain_pixels(backend.input) else _calibrated_for(backend.input),
            preprocessing="resize",
            content=content,
            provider=backend.provider,
            backend=backend,
        )

    def fed_as(self, convention: InputConvention) -> Self:
        return self if _takes_plain_pixels(self.backend.input) else replace(self, conventions=(convention,))

    def predict(self, images: Pixels) -> NDArray[np.float32]:
        with np.errstate(invalid="ignore"):  # Outputs that are not finite are reported by the verdict.
            return in_batches(lambda batch: self.io.probabilities(_run(self.backend, self._scaled(batch))), images)

    def raw_input(self, images: Pixels) -> NDArray[Any]:
        return _quantized(self._scaled(images), self.backend.input)

    def _scaled(self, images: Pixels) -> Any:
        return self.io.model_input(images.astype(np.float32), self.convention)


def open_model_file(path: StrPath, provider: Provider = "cpu", data_shape: Shape | None = None) -> ModelFile:
    content, name = read_model(path)
    if has_card(content):
        return ExportedFile.load(name, content, provider)
    return ForeignFile.load(name, content, provider, data_shape)


def is_model_file(model: Any) -> bool:
    """As opposed to a source model."""
    return isinstance(model, str | os.PathLike) and Path(model).suffix.lower() in (".tflite", ".onnx")


def _run(backend: Backend, batch: NDArray[np.float32]) -> NDArray[np.float32]:
    scores = backend.run(_quantized(batch, backend.input)).astype(np.float32)
    return (scores - backend.output.zero_point) * (backend.output.scale or 1)


def _quantized(batch: NDArray[np.float32], spec: TensorSpec) -> NDArray[Any]:
    if spec.dtype.kind != "f":
        limits = np.iinfo(spec.dtype)
        batch = np.rint(batch / (spec.scale or 1) + spec.zero_point).clip(limits.min, limits.max)
    return np.ascontiguousarray(batch, spec.dtype)


def _takes_plain_pixels(spec: TensorSpec) -> bool:
    return spec.dtype == np.uint8 and spec.scale in (0.0, 1.0) and spec.zero_point == 0


def _calibrated_for(spec: TensorSpec) -> tuple[InputConvention, ...]:
    """The conventions whose range a quantized input spans; all of them, if it spans none."""
    if not spec.scale:
        return CONVENTIONS
    limits = np.iinfo(spec.dtype)
    span = (np.array([limits.min, limits.max]) - spec.zero_point) * spec.scale
    fitting = (c for c in CONVENTIONS if np.allclose(c.apply(np.array([0, 255])), span, atol=5 * spec.scale))
    return tuple(fitting) or CONVENTIONS
