"""How a model wants its pixels."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from edgecnn_converters.errors import ConversionError


@dataclass(frozen=True)
class InputConvention:
    """A model takes (pixel - mean) / deviation, with pixels of 0..255 and one value for all channels or for each."""

    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    def apply(self, pixels: Any) -> Any:
        return (pixels - np.asarray(self.mean, np.float32)) / np.asarray(self.deviation, np.float32)

    @classmethod
    def parse(cls, text: str) -> Self:
        """A range such as 0..1, or MEAN/DEVIATION in pixel values, such as 123.7,116.3,103.5/58.4,57.1,57.4."""
        try:
            if ".." in text:
                low, high = map(float, text.split(".."))
                scale = cls((-low * 255 / (high - low),), (255 / (high - low),))
            else:
                mean, deviation = (tuple(map(float, part.split(","))) for part in text.split("/"))
                scale = cls(mean, deviation)
        except (ValueError, ZeroDivisionError):
            scale = cls((), ())
        counts_fit = len(scale.mean) in (1, 3) and len(scale.deviation) in (1, 3)
        if not counts_fit or min(scale.deviation) <= 0 or not math.isfinite(sum(scale.mean + scale.deviation)):
            raise ConversionError(
                f"--scale must be a range such as 0..1 or -1..1, or MEAN/DEVIATION such as 33.3/78.6, not '{text}'."
            )
        if ".." not in text and max(scale.deviation) < 1:
            # No picture has so small a deviation in pixel values: these are figures for pixels of 0..1.
            return cls(tuple(255 * value for value in scale.mean), tuple(255 * value for value in scale.deviation))
        return scale

    def __str__(self) -> str:
        if len(self.mean) == len(self.deviation) == 1:
            low, high = (round((pixel - self.mean[0]) / self.deviation[0], 6) + 0.0 for pixel in (0, 255))
            if low.is_integer() and high.is_integer():
                return f"{low:g}..{high:g}"
        return "/".join(",".join(f"{value:.4g}" for value in values) for values in (self.mean, self.deviation))


RAW_PIXELS = InputConvention.parse("0..255")
CONVENTIONS = (InputConvention.parse("0..1"), RAW_PIXELS, InputConvention.parse("-1..1"))
