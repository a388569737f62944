"""The class that services embed."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edgecnn_runtime.backends import Provider, open_backend
from edgecnn_runtime.card import read_card
from edgecnn_runtime.errors import ModelFileError, PictureError
from edgecnn_runtime.parallel import map_in_order
from edgecnn_runtime.pictures import Picture
from edgecnn_runtime.pixels import array_to_image, from_bgr
from edgecnn_runtime.preprocessing import find_blanks, prepare

_UINT8 = np.dtype(np.uint8)
_SAME_SCORE = 0.01


@dataclass(frozen=True)
class Prediction:
    label: str | None
    """None for a blank picture."""
    confidence: float
    """The label's probability; 0.0 for a blank picture."""
    probabilities: dict[str, float] = field(repr=False)
    """Every label's, in the model's order; empty for a blank picture."""
    model_input: NDArray[np.uint8] = field(repr=False, compare=False)
    """What the model saw: height x width x channels."""
    unsure: bool = False
    """Whether the picture is blank, or probably none of the classes. `label` is still the best guess."""

    def top(self, count: int) -> list[tuple[str, float]]:
        """The likeliest labels with their probabilities, best first."""
        return sorted(self.probabilities.items(), key=lambda item: -item[1])[:count]

    def model_image(self) -> Image.Image:
        """What the model saw, as an image."""
        return array_to_image(self.model_input)


class Classifier:
    """A file made by `edgecnn export`, ready to answer. One instance may be shared by threads, forked and pickled."""

    def __init__(self, model: str | os.PathLike[str] | bytes, provider: Provider = "cpu", threads: int = 1) -> None:
        content, name = read_model(model)
        self.card = read_card(content, name)
        self._arguments = (content, provider, threads)
        self._backend = open_backend(content, provider, threads)
        self.provider = self._backend.provider
        """Where the model runs: "cpu" or "cuda"."""

    def run(self, batch: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Probabilities, N x classes, for uint8 pixels, N x height x width x channels. No preprocessing."""
        if not isinstance(batch, np.ndarray) or batch.dtype != _UINT8 or batch.shape[1:] != self.card.input_shape:
            given = f"{batch.dtype} {batch.shape}" if isinstance(batch, np.ndarray) else type(batch).__name__
            raise PictureError(
                f"run takes a uint8 array of shape (N, {', '.join(map(str, self.card.input_shape))}), not {given}. "
                "For other pictures, use predict."
            )
        return self._backend.run(batch)

    def predict(self, picture: Picture, *, bgr: bool = False) -> Prediction:
        """The answer for a path, bytes, a file object, a PIL image or an array. OpenCV's arrays need `bgr`."""
        if bgr and isinstance(picture, np.ndarray):
            picture = from_bgr(picture)
        pixels = prepare(picture, self.card.input_shape, self.card.preprocessing, self.card.front_end)
        scores = self._backend.run(pixels[np.newaxis])[0]
        # A photo file has run `ink` already, and gives all blank pictures one answer. Only that needs a second look.
        may_be_blank = self.card.front_end is None or np.abs(scores - self._scores_of_black).max() < _SAME_SCORE
        if may_be_blank and find_blanks(pixels[np.newaxis], self.card.preprocessing, self.card.front_end)[0]:
            return Prediction(None, 0.0, {}, pixels, unsure=True)
        best, labels = scores.argmax(), self.card.labels
        confidence, probabilities = float(scores[best]), dict(zip(labels, scores.tolist(), strict=True))
        return Prediction(labels[best], confidence, probabilities, pixels, confidence < self.card.unsure_below)

    def predict_many(self, pictures: Iterable[Picture], workers: int = 1, *, bgr: bool = False) -> Iterator[Prediction]:
        """The answers for any iterable, lazily and in order. More `workers` help with large photos."""
        if isinstance(pictures, str | bytes | os.PathLike):
            raise PictureError("predict_many takes several pictures, such as a list. For one, use predict.")
        return map_in_order(partial(self.predict, bgr=bgr), pictures, workers)

    @cached_property
    def _scores_of_black(self) -> NDArray[np.float32]:
        return self.run(np.zeros((1, *self.card.input_shape), np.uint8))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments


def read_model(model: str | os.PathLike[str] | bytes) -> tuple[bytes, str]:
    """A model's content, and what to call it in messages."""
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model), "The model"
    try:
        return Path(model).read_bytes(), str(model)
    except OSError as error:
        raise ModelFileError(f"{model}: {error.strerror}. Give an .onnx or .tflite file.") from error
