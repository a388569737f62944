"""How a model wants its pixels: what its author did to them before training."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

from edgecnn_converters.errors import ConversionError
from edgecnn_runtime.card import Shape

# A norm is taken of pixels this many times smaller, so that the sum of their squares fits into fp16.
_L2_DIVISOR = 64.0


@dataclass(frozen=True)
class InputConvention:
    """A model takes (pixel - mean) / deviation, with pixels of 0..255 and one value for all channels or for each."""

    mean: tuple[float, ...] = (0.0,)
    deviation: tuple[float, ...] = (1.0,)
    bgr: bool = False
    """Whether the channels are reversed first. `mean` and `deviation` are in the model's order."""
    l2_axes: tuple[int, ...] = ()
    """The axes of NHWC along which pixels are divided by their norm, as `keras.utils.normalize` does."""
    transposed: bool = False
    """Whether rows and columns are swapped, as in EMNIST's files."""
    name: str = field(default="", compare=False)

    def apply(self, pixels: Any, ops: Any = np) -> Any:
        """For float32 NHWC."""
        if self.transposed:
            pixels = ops.transpose(pixels, (0, 2, 1, 3))
        if self.bgr:
            pixels = ops.flip(pixels, axis=3)
        if self.l2_axes:
            pixels = pixels / _L2_DIVISOR
            squares = ops.sum(pixels * pixels, axis=self.l2_axes, keepdims=True)
            # Only a black line has a smaller norm than one grey level, and it stays black.
            return pixels / ops.sqrt(ops.maximum(squares, _L2_DIVISOR**-2))
        return (pixels - np.asarray(self.mean, np.float32)) / np.asarray(self.deviation, np.float32)

    def suits(self, shape: Shape) -> bool:
        return shape[2] == 3 or (not self.bgr and len(self.mean) == len(self.deviation) == 1)

    @property
    def scale(self) -> str:
        """As --scale takes it."""
        figures = (",".join(f"{value:.4g}" for value in values) for values in (self.mean, self.deviation))
        return self.name or "/".join(figures)

    def __str__(self) -> str:
        return ", ".join([self.scale, *["BGR"] * self.bgr, *["transposed"] * self.transposed])

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        given: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}
        return cls(**given)

    @classmethod
    def parse(cls, text: str) -> Self:
        """A range such as 0..1, or MEAN/DEVIATION in pixel values, such as 123.7,116.3,103.5/58.4,57.1,57.4."""
        try:
            if ".." in text:
                low, high = map(float, text.split(".."))
                scale = cls((-low * 255 / (high - low),), (255 / (high - low),), name=f"{low:g}..{high:g}")
            else:
                mean, deviation = (tuple(map(float, part.split(","))) for part in text.split("/"))
                scale = cls(mean, deviation)
        except (ValueError, ZeroDivisionError):
            scale = cls((), ())
        counts_fit = len(scale.mean) in (1, 3) and len(scale.deviation) in (1, 3)
        if not counts_fit or min(scale.deviation) <= 0 or not math.isfinite(sum(scale.mean + scale.deviation)):
            raise ConversionError(
                "--scale must be a range such as 0..1 or -1..1, caffe, torch, l2, "
                f"or MEAN/DEVIATION such as 33.3/78.6, not '{text}'."
            )
        if ".." not in text and max(scale.deviation) < 1:
            # No picture has so small a deviation in pixel values: these are figures for pixels of 0..1.
            return cls(tuple(255 * value for value in scale.mean), tuple(255 * value for value in scale.deviation))
        return scale


RAW_PIXELS = InputConvention.parse("0..255")
CONVENTIONS = (
    InputConvention.parse("0..1"),
    RAW_PIXELS,
    InputConvention.parse("-1..1"),
    InputConvention((103.939, 116.779, 123.68), bgr=True, name="caffe"),
    InputConvention((123.675, 116.28, 103.53), (58.395, 57.12, 57.375), name="torch"),
    InputConvention(l2_axes=(1,), name="l2-columns"),
    InputConvention(l2_axes=(2,), name="l2-rows"),
    InputConvention(l2_axes=(3,), name="l2-pixels"),
    InputConvention(l2_axes=(1, 2, 3), name="l2-picture"),
)
"""Those that people train with, the commonest first. Each is also tried in the other channel order."""


def conventions_for(scale: str | None = None, channels: str | None = None) -> tuple[InputConvention, ...]:
    """The conventions that fit --scale and --channels, the commonest first."""
    if channels not in (None, "rgb", "bgr"):
        raise ConversionError(f"--channels must be rgb or bgr, not '{channels}'.")
    named = [c for c in CONVENTIONS if scale is None or scale.lower() in (c.name, c.name.partition("-")[0] or None)]
    usual = named or [InputConvention.parse(scale or "")]
    both = (*usual, *(replace(convention, bgr=not convention.bgr) for convention in usual))
    return tuple(convention for convention in both if channels is None or convention.bgr == (channels == "bgr"))
