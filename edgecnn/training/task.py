"""What a recipe needs to know about its data in order to adapt to it."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from PIL import Image, ImageFilter

from edgecnn.data import Dataset
from edgecnn.data.digits import DIGITS, are_digits
from edgecnn.data.examples import Examples
from edgecnn.data.split import Pixels
from edgecnn_runtime.card import Shape

LEAST_PHOTO_SIDE = 64
_SAMPLE, _SAMPLE_PIXELS = 48, 4_000_000
_FAINTEST_INK = 24


@dataclass(frozen=True)
class Task:
    shape: Shape
    classes: int
    strokes: bool
    """Thin grey marks on a plain ground: they need less capacity than objects do, and bear stronger warps."""
    digits: bool = False
    """Handwritten digits, light on dark, whose classes are their values."""
    sample: Pixels | None = field(default=None, repr=False, compare=False)
    """Some training pictures, for a net that is cut to fit them."""

    @classmethod
    def of(cls, train: Examples) -> Self:
        images, labels = train.images, train.labels
        _, height, width, channels = images.shape
        strokes = channels == 1 and _plain_share(images) > 0.7
        digits = labels == DIGITS and train.truth is not None and are_digits(images, train.truth)
        return cls((height, width, channels), len(labels), strokes, digits, train.balanced_sample(_SAMPLE).images)


def holds_photos(dataset: Dataset, image_size: int | None = None) -> bool:
    """Large enough for a net that was pretrained on photos, as CIFAR's thumbnails are not, and no grey handwriting."""
    sample = (dataset.train or dataset.held_out).balanced_sample(_SAMPLE)
    heights, widths, channels = np.array(list(sample.images.shapes(sample.indices))).T
    if min(np.median(np.minimum(heights, widths)), image_size or np.inf) < LEAST_PHOTO_SIDE:
        return False
    return np.median(channels) == 3 or not _are_strokes(
        sample.pixels((LEAST_PHOTO_SIDE, LEAST_PHOTO_SIDE, 1), adapt=True)
    )


def _are_strokes(images: Pixels) -> bool:
    """Thin marks that stand out far more than the ground's grain and shading do. A plain surface has no such marks."""
    grounds = np.array([Image.fromarray(image[..., 0]).filter(ImageFilter.MedianFilter(21)) for image in images], float)
    marks = np.abs(images[..., 0] - grounds).reshape(len(images), -1)
    peaks = np.quantile(marks, 0.995, axis=1).clip(1)
    plain, shading = np.mean(marks < peaks[:, None] / 8, axis=1), grounds.std(axis=(1, 2)) / peaks
    return bool(np.median(plain) > 0.75 and np.median(shading) < 0.2 and np.quantile(peaks, 0.25) > _FAINTEST_INK)


def _plain_share(images: Pixels) -> float:
    """Of the pixels that are like the top and bottom edges."""
    count = min(500, max(8, _SAMPLE_PIXELS // images[0].size))
    sample = images[:: max(1, len(images) // count)].astype(np.int16)
    ground = np.median(sample[:, [0, -1]], axis=(1, 2), keepdims=True)
    return float(np.mean(np.abs(sample - ground) < 32))
