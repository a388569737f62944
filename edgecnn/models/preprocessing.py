"""Decides by measurement whether a model's pictures go through the ink front end."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgecnn.data import SAMPLE
from edgecnn.metrics.paired import DEFAULT_BUDGET, PairedCounts, parse_budget
from edgecnn_runtime.card import Preprocessing
from edgecnn_runtime.preprocessing import prepare

_IMAGES_PER_LOOK = 250


def choose_preprocessing(
    data: str,
    images: NDArray[np.uint8],
    labels: NDArray[np.int64] | None,
    predict: Callable[[NDArray[np.uint8]], NDArray[np.float32]],
) -> Preprocessing:
    """`ink` if the model is provably as accurate on validation images that went through it."""
    _, height, width, channels = images.shape
    if channels != 1:
        return "resize"
    if Path(data).name.lower() in ("mnist", SAMPLE):
        return "ink"
    budget = parse_budget(DEFAULT_BUDGET)
    plain = predict(images).argmax(axis=1)
    inked = plain[:0]
    for start in range(0, len(images), _IMAGES_PER_LOOK):
        batch = [prepare(image, (height, width, 1), "ink") for image in images[start : start + _IMAGES_PER_LOOK]]
        inked = np.concatenate([inked, predict(np.stack(batch)).argmax(axis=1)])
        counts = PairedCounts.of(plain[: len(inked)], inked, None if labels is None else labels[: len(inked)])
        # Pictures of objects lose so much that the rest need no look.
        if counts.lower_bound > 4 * budget:
            return "resize"
    return "ink" if counts.upper_bound <= budget else "resize"
