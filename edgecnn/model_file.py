"""A .tflite or .onnx file to be measured: one of ours through the runtime, any other tool's through an adapter."""

import os
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.files import StrPath
from edgecnn_converters.batches import in_batches
from edgecnn_converters.contents import Contents
from edgecnn_converters.contract import Contract
from edgecnn_converters.scaling import RAW_PIXELS, USUAL_SCALES, Scale
from edgecnn_runtime import Classifier
from edgecnn_runtime.backends import Provider, open_backend
from edgecnn_runtime.card import Quantization, Shape, format_of, has_card, read_card
from edgecnn_runtime.errors import ModelFileError, first_line, require_extra


class ModelFile:
    def __init__(self, path: Path, content: bytes, provider: Provider = "cpu", data_shape: Shape | None = None) -> None:
        self.path, self.content, self.format = path, content, format_of(content)
        self.card = read_card(content, str(path)) if has_card(content) else None
        self.scale: Scale | None = RAW_PIXELS
        """None where the file, like its source, leaves scaling to its caller."""
        if self.card:
            self._classifier = Classifier(content, provider)
            self.provider, self.quantization = self._classifier.provider, self.card.quantization
            shape = self.card.input_shape
            self.contract = Contract(shape, shape, False, len(self.card.labels), "probabilities")
            return
        try:
            self._backend = open_backend(content, provider)
        except ModelFileError as error:
            raise ModelFileError(f"{path}: {error}") from error
        self.provider, self.quantization = self._backend.provider, _quantization_of(content)
        spec = self._backend.input
        self.contract = Contract.find(str(path), spec.shape[1:], self._run_foreign, data_shape)
        if not (spec.dtype == np.uint8 and spec.scale in (0.0, 1.0) and spec.zero_point == 0):
            self.scale = None

    @classmethod
    def open(cls, path: StrPath, provider: Provider = "cpu", data_shape: Shape | None = None) -> Self:
        return cls(Path(path), read_model_file(path), provider, data_shape)

    @property
    def calibrated_scale(self) -> Scale | None:
        """The usual scaling whose range a foreign file's quantized input spans, if there is one."""
        if self.card or not self._backend.input.scale:
            return None
        spec, limits = self._backend.input, np.iinfo(self._backend.input.dtype)
        span = (np.array([limits.min, limits.max]) - spec.zero_point) * spec.scale
        fitting = (s for s in USUAL_SCALES if np.allclose(s.apply(np.array([0, 255])), span, atol=5 * spec.scale))
        return next(fitting, None)

    def predict(self, scale: Scale, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Probabilities. `scale` is the source's, and counts only for a file that has none inside."""
        if self.card:
            return in_batches(self._classifier.run, images)

        def run(batch: NDArray[np.uint8]) -> Any:
            scores = self._run_foreign(self.contract.model_input(batch.astype(np.float32), self.scale or scale))
            with np.errstate(invalid="ignore"):  # What is not finite is the verdict's to report.
                return self.contract.probabilities(scores)

        return in_batches(run, images)

    def raw_input(self, scale: Scale, images: NDArray[np.uint8]) -> NDArray[Any]:
        """What the file itself is fed for these images."""
        if self.card:
            return images
        return self._stored(self.contract.model_input(images.astype(np.float32), self.scale or scale))

    def _stored(self, batch: NDArray[np.float32]) -> NDArray[Any]:
        spec = self._backend.input
        if spec.dtype.kind != "f":
            limits = np.iinfo(spec.dtype)
            batch = np.rint(batch / (spec.scale or 1) + spec.zero_point).clip(limits.min, limits.max)
        return np.ascontiguousarray(batch, spec.dtype)

    def _run_foreign(self, batch: NDArray[np.float32]) -> NDArray[np.float32]:
        spec = self._backend.output
        scores = self._backend.run(self._stored(batch)).astype(np.float32)
        return (scores - spec.zero_point) * (spec.scale or 1)


def is_model_file(model: Any) -> bool:
    """As opposed to a source model."""
    return isinstance(model, str | os.PathLike) and Path(model).suffix.lower() in (".tflite", ".onnx")


def read_model_file(path: StrPath) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise ModelFileError(f"{path}: {error.strerror}. Give a .tflite or .onnx file.") from error


def contents_of(content: bytes, name: str = "The file") -> Contents:
    if format_of(content) == "tflite":
        require_extra("tflite", "ai_edge_litert", "Looking inside a TFLite file")
        from edgecnn_converters.tflite.contents import tflite_contents as read
    else:
        require_extra("train", "onnx", "Looking inside an ONNX file")
        from edgecnn_converters.onnx.contents import onnx_contents as read
    try:
        return read(content)
    except Exception as error:  # The parsers raise whatever they trip over.
        raise ModelFileError(f"{name} is damaged, or is no .tflite or .onnx file ({first_line(error)}).") from error


def _quantization_of(content: bytes) -> Quantization:
    """By the narrowest weights."""
    precisions = {layer.precision for layer in contents_of(content).layers}
    return "int8" if any("int" in name for name in precisions) else "fp16" if "float16" in precisions else "none"
