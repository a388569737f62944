"""A .tflite or .onnx file to be measured: one of ours through the runtime, any other tool's through an adapter."""

import os
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeGuard

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.split import Pixels
from edgecnn.files import StrPath
from edgecnn.metrics.predictions import Predictions
from edgecnn.models.model import Model
from edgecnn_converters.batches import batches
from edgecnn_converters.conventions import RAW_PIXELS, InputConvention, conventions_for
from edgecnn_converters.file_summary import summarize
from edgecnn_converters.io_spec import IOSpec, OutputKind
from edgecnn_converters.progress import tracked
from edgecnn_runtime import Classifier
from edgecnn_runtime.backends import Backend, Provider, TensorSpec, open_backend
from edgecnn_runtime.card import Format, ModelCard, Shape, format_of, has_card, read_card
from edgecnn_runtime.classifier import read_model
from edgecnn_runtime.errors import ModelFileError
from edgecnn_runtime.parallel import default_workers, map_in_order
from edgecnn_runtime.precision import Precision
from edgecnn_runtime.preprocessing import find_blanks

_FEW = 32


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

    def fed_as(self, *conventions: InputConvention) -> Self:
        """Fed like its source, unless it takes plain pixels."""
        return self

    def read_like(self, original: Predictions) -> Self:
        """With its scores taken as its source's are."""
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
        kind: OutputKind = "sigmoids" if card.output == "sigmoid" else "probabilities"
        return cls(
            name=name,
            io=IOSpec(card.input_shape, card.input_shape, False, len(card.labels), kind),
            conventions=(RAW_PIXELS,),
            labels=card.labels,
            preprocessing=card.preprocessing,
            resizes_arrays=card.front_end is not None,
            unsure_below=card.unsure_below,
            content=content,
            provider=classifier.provider,
            precision=card.precision,
            card=card,
            classifier=classifier,
        )

    def predict(self, images: Pixels) -> NDArray[np.float32]:
        return _on_all_cores(self.classifier.run, images)

    def find_blanks(self, images: Pixels) -> NDArray[np.bool_]:
        return find_blanks(images, self.preprocessing, self.classifier.card.front_end)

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
            conventions=_conventions_of(backend.input),
            preprocessing="resize",
            content=content,
            provider=backend.provider,
            backend=backend,
        )

    def fed_as(self, *conventions: InputConvention) -> Self:
        return replace(self, conventions=(RAW_PIXELS,) if _takes_plain_pixels(self.backend.input) else conventions)

    def read_like(self, original: Predictions) -> Self:
        # The source's loss said what bare scores mean. A file has none, so the source's answers say it.
        if self.io.output_kind == "probabilities":
            return self
        kinds: tuple[OutputKind, ...] = (self.io.output_kind, "logits", "binary logits", "sigmoids")
        readings = (replace(self, io=replace(self.io, output_kind=kind)) for kind in dict.fromkeys(kinds))
        images, answers = original.images[:_FEW], original.probabilities[:_FEW]
        return min(readings, key=lambda file: float(np.abs(file.predict(images) - answers).mean().round(4)))

    def predict(self, images: Pixels) -> NDArray[np.float32]:
        def run(batch: Pixels) -> Any:
            with np.errstate(invalid="ignore"):  # Outputs that are not finite are reported by the verdict.
                return self.io.probabilities(_run(self.backend, self._scaled(batch)))

        return _on_all_cores(run, images)

    def raw_input(self, images: Pixels) -> NDArray[Any]:
        return _quantized(self._scaled(images), self.backend.input)

    def _scaled(self, images: Pixels) -> Any:
        return self.io.model_input(images.astype(np.float32), self.convention)


def open_model_file(path: StrPath, provider: Provider = "cpu", data_shape: Shape | None = None) -> ModelFile:
    content, name = read_model(path)
    if has_card(content):
        return ExportedFile.load(name, content, provider)
    return ForeignFile.load(name, content, provider, data_shape)


def is_model_file(model: object) -> TypeGuard[StrPath]:
    """As opposed to a source model."""
    return isinstance(model, str | os.PathLike) and Path(model).suffix.lower() in (".tflite", ".onnx")


def _on_all_cores(run: Callable[[Pixels], Any], images: Pixels) -> NDArray[np.float32]:
    return np.concatenate(list(map_in_order(run, tracked(batches(images)), default_workers())), dtype=np.float32)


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


def _conventions_of(spec: TensorSpec) -> tuple[InputConvention, ...]:
    """Those whose range an integer input spans; all of them, if it spans none."""
    if _takes_plain_pixels(spec):
        return conventions_for("0..255")
    if not spec.scale:
        return conventions_for()
    limits = np.iinfo(spec.dtype)
    span = (np.array([limits.min, limits.max]) - spec.zero_point) * spec.scale
    black_and_white = np.array([0, 255], np.float32).repeat(3).reshape(2, 1, 1, 3)
    ends = {convention: convention.apply(black_and_white) for convention in conventions_for() if not convention.l2_axes}
    fitting = (c for c, values in ends.items() if np.allclose([values.min(), values.max()], span, atol=5 * spec.scale))
    return tuple(fitting) or conventions_for()
