"""What a recipe needs to know about its data in order to adapt to it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edgecnn.data import Dataset
from edgecnn.data.digits import DIGITS, are_digits
from edgecnn.data.examples import Examples
from edgecnn.data.split import Pixels
from edgecnn_runtime.card import Shape

LEAST_PHOTO_SIDE = 64
_SAMPLE_PIXELS = 4_000_000


@dataclass(frozen=True)
class Task:
    shape: Shape
    classes: int
    strokes: bool
    """Thin grey marks on a plain ground: they need less capacity than objects do, and bear stronger warps."""
    digits: bool = False
    """Handwritten digits, light on dark, whose classes are their values."""
    class_sizes: tuple[int, ...] = ()

    @classmethod
    def of(cls, train: Examples) -> Self:
        images, labels = train.images, train.labels
        _, height, width, channels = images.shape
        strokes = channels == 1 and _plain_share(images) > 0.7
        digits = labels == DIGITS and train.truth is not None and are_digits(images, train.truth)
        sizes = () if train.truth is None else tuple(np.bincount(train.truth, minlength=len(labels)).tolist())
        return cls((height, width, channels), len(labels), strokes, digits, sizes)


def holds_photos(dataset: Dataset, image_size: int | None = None) -> bool:
    """In colour, and large enough for a net that was pretrained on photos. CIFAR's thumbnails are not."""
    sample = (dataset.train or dataset.held_out).balanced_sample(50)
    heights, widths, channels = np.array(list(sample.images.shapes(sample.indices))).T
    side = min(np.median(np.minimum(heights, widths)), image_size or np.inf)
    return bool(np.median(channels) == 3 and side >= LEAST_PHOTO_SIDE)


def _plain_share(images: Pixels) -> float:
    """Of the pixels that are like the top and bottom edges."""
    count = min(500, max(8, _SAMPLE_PIXELS // images[0].size))
    sample = images[:: max(1, len(images) // count)].astype(np.int16)
    ground = np.median(sample[:, [0, -1]], axis=(1, 2), keepdims=True)
    return float(np.mean(np.abs(sample - ground) < 32))
