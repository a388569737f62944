"""Fits any classifier to one interface: NHWC pixels of 0..255 in, a probability for each class out.

The arithmetic takes an array namespace, so the same lines run on NumPy and trace into a graph.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from edgecnn_converters.conventions import InputConvention
from edgecnn_converters.errors import ConversionError
from edgecnn_runtime.card import Output, Shape

OutputKind = Literal["probabilities", "logits", "sigmoids", "binary logits"]
"""The last two have a score for each class on its own. A linear unit fitted to 0 and 1 counts as a sigmoid."""


@dataclass(frozen=True)
class IOSpec:
    shape: Shape
    """Of the pictures."""
    model_shape: tuple[int, ...]
    """Of one picture as the model takes it."""
    channels_first: bool
    outputs: int = 0
    output_kind: OutputKind = "logits"

    @classmethod
    def find(
        cls,
        name: str,
        input_shape: tuple[int | None, ...],
        predict: Callable[[NDArray[np.float32]], NDArray[Any]],
        data_shape: Shape | None,
    ) -> Self:
        """From a model's declared input, and its answers to a few synthetic pictures."""
        shape, model_shape, channels_first = _find_layout(name, input_shape, data_shape)
        pictures = synthetic_pictures(shape, 4).astype(np.float32)
        # At several scales, since logits might lie between 0 and 1 at one of them.
        probes = np.concatenate([pictures / 255, pictures, pictures / 127.5 - 1])
        scores = np.asarray(predict(cls(shape, model_shape, channels_first).arrange(probes)), np.float32)
        if len(scores) != len(probes) or sum(length > 1 for length in scores.shape[1:]) > 1:
            raise ConversionError(
                f"{name} is no image classifier: it returns {scores.shape[1:]} for a picture, not a score a class."
            )
        scores = scores.reshape(len(probes), -1)
        scores = scores[np.isfinite(scores).all(axis=1)]
        kind: OutputKind = "logits"
        if scores.size and scores.min() >= 0 and scores.max() <= 1.001:
            # An 8-bit softmax rounds each class by up to 1/512.
            is_8_bit = any(np.allclose(scores * steps, np.rint(scores * steps), atol=1e-3) for steps in (255, 256))
            sums_to_one = np.allclose(scores.sum(axis=1), 1, atol=0.02 + scores.shape[1] / 512 if is_8_bit else 5e-3)
            kind = "probabilities" if scores.shape[1] > 1 and sums_to_one else "sigmoids"
        return cls(shape, model_shape, channels_first, scores.shape[1], kind)

    @property
    def classes(self) -> int:
        return max(2, self.outputs)

    @property
    def output(self) -> Output:
        """What `probabilities` returns."""
        return "sigmoid" if self.output_kind in ("sigmoids", "binary logits") and self.outputs > 1 else "softmax"

    def model_input(self, pixels: Any, convention: InputConvention, ops: Any = np) -> Any:
        """From float32 pixels."""
        return self.arrange(convention.apply(pixels, ops), ops)

    def arrange(self, pixels: Any, ops: Any = np) -> Any:
        if self.channels_first:
            return ops.transpose(pixels, (0, 3, 1, 2))
        return pixels if self.model_shape == self.shape else ops.reshape(pixels, (-1, *self.model_shape))

    def probabilities(self, scores: Any, ops: Any = np) -> Any:
        if len(scores.shape) != 2:
            scores = ops.reshape(scores, (-1, self.outputs))
        if self.output_kind == "binary logits":
            scores = np.exp(-np.logaddexp(0, -scores)) if ops is np else ops.sigmoid(scores)
        if self.output_kind == "sigmoids":
            # A few pictures cannot show that the scores never leave this range.
            scores = ops.minimum(ops.maximum(scores, 0.0), 1.0)
        if self.outputs == 1:
            # The score is the second class's, as in Keras's binary labels.
            other = scores * 0 if self.output_kind == "logits" else 1 - scores
            scores = ops.concatenate([other, scores], axis=1)
        if self.output_kind == "logits":
            return _softmax(scores) if ops is np else ops.softmax(scores)
        return scores


def synthetic_pictures(shape: Shape, count: int) -> NDArray[np.uint8]:
    """Seeded blotches with grain: more like pictures than white noise is, so they activate more of a net."""
    random, (height, width, channels) = np.random.default_rng(0), shape
    blotches = random.random((count, 7, 7, channels)) ** random.uniform(0.5, 4, (count, 1, 1, 1))
    enlarged = blotches[:, np.arange(height) * 7 // height][:, :, np.arange(width) * 7 // width]
    return np.asarray(enlarged * 230 + random.integers(0, 26, (count, *shape)), np.uint8)


def _softmax(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def _find_layout(
    name: str, declared: tuple[int | None, ...], data_shape: Shape | None
) -> tuple[Shape, tuple[int, ...], bool]:
    channels_first = len(declared) == 3 and declared[0] in (1, 3) and declared[2] not in (1, 3)
    lengths: tuple[int | None, ...] = (*declared[1:], declared[0]) if channels_first else declared
    match lengths:
        case (int(size),) if data_shape and math.prod(data_shape) == size:
            return data_shape, (size,), False
        case (int(size),):
            for channels in (1, 3):
                if (side := math.isqrt(size // channels)) ** 2 * channels == size:
                    return (side, side, channels), (size,), False
        case (height, width) | (height, width, 1 | 3):
            if data_shape:
                height, width = height or data_shape[0], width or data_shape[1]
            if height is None or width is None:
                raise ConversionError(f"{name} takes pictures of any size, and an export needs one. Give --image-size.")
            channels = (*lengths, 1)[2] or 1
            model_shape = (channels, height, width) if channels_first else (height, width, channels)[: len(declared)]
            return (height, width, channels), model_shape, channels_first
    raise ConversionError(f"{name} is no single-image classifier: its input {declared} is not a grey or RGB picture.")
