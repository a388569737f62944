"""What a recipe needs to know about its data in order to adapt to it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edgecnn.data.digits import DIGITS, are_digits
from edgecnn.data.examples import Examples
from edgecnn_runtime.card import Shape


@dataclass(frozen=True)
class Task:
    shape: Shape
    classes: int
    strokes: bool
    """Thin grey marks on a plain ground: they need less capacity than objects do, and bear stronger warps."""
    digits: bool = False
    """Handwritten digits, light on dark, whose classes are their values."""

    @classmethod
    def of(cls, train: Examples) -> Self:
        images, labels = train.images, train.labels
        sample = images[:: max(1, len(images) // 500)].astype(np.int16)
        ground = np.median(sample[:, [0, -1]], axis=(1, 2), keepdims=True)
        plain_share = np.mean(np.abs(sample - ground) < 32)
        _, height, width, channels = images.shape
        strokes = bool(channels == 1 and plain_share > 0.7)
        digits = labels == DIGITS and train.truth is not None and are_digits(images, train.truth)
        return cls((height, width, channels), len(labels), strokes, digits)
