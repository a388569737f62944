"""Tells handwritten digits from other pictures, by their likeness to the MNIST sample."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edgecnn.data.named import SAMPLE_PATH

DIGITS = tuple("0123456789")

_SIDE = 10
_KNOWN_COUNT = 1_500
_ASKED_COUNT = 500
# Five sets of handwritten digits score 74% to 97%; turned or mirrored, 45% at most; clothes and letters, 10%.
_LEAST_SHARE = 0.6


def are_digits(images: NDArray[np.uint8], values: NDArray[np.integer[Any]]) -> bool:
    """Whether these NHWC images are upright digits of these values, light on dark."""
    return images.shape[3] == 1 and _share_recognized(images, values) >= _LEAST_SHARE


def _share_recognized(images: NDArray[np.uint8], values: NDArray[np.integer[Any]]) -> float:
    """How often the most similar MNIST digit has the image's value, on average over the values."""
    asked = np.sort(np.random.default_rng(0).permutation(len(images))[:_ASKED_COUNT])
    known, known_values = _known_digits()
    right = known_values[(_outlines(images[asked, :, :, 0]) @ known.T).argmax(axis=1)] == values[asked]
    return float(np.mean([right[values[asked] == value].mean() for value in np.unique(values[asked])]))


@cache
def _known_digits() -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
    with np.load(SAMPLE_PATH) as sample:
        return _outlines(sample["x_train"][:_KNOWN_COUNT]), sample["y_train"][:_KNOWN_COUNT]


def _outlines(images: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Each image's ink as a vector of length 1, whatever its size, place and brightness."""
    vectors = np.array([_outline(image) for image in images], np.float32)
    vectors -= vectors.mean(axis=1, keepdims=True)
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6))


def _outline(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    rows, columns = np.nonzero(image >= (int(image.min()) + int(image.max())) / 2)
    top, bottom, centre = rows.min(), rows.max() + 1, (columns.min() + columns.max() + 1) / 2
    # Widths differ from set to set, so the ink is stretched to a square, but never a 1's single stroke.
    half_width = max(np.ptp(columns) + 1, 0.6 * (bottom - top)) / 2
    ink = Image.fromarray(image).crop((round(centre - half_width), top, round(centre + half_width), bottom))
    return np.asarray(ink.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)).ravel()
