"""The made-up pictures on which the gate compares unsure answers.

A reference stores only the answers to them, so they must never change: they use integers, and NumPy's frozen generator.
"""

import numpy as np

from edgecnn.data import Split
from edgecnn.data.arrays import split_of
from edgecnn_runtime.card import Shape

_COUNT = 48


def strangers(shape: Shape) -> Split:
    """From 1 to 128 ever smaller boxes and ovals on a plain ground, from greyish to colourful, with some grain."""
    random, (height, width, channels) = np.random.RandomState(0), shape
    down, across = np.ogrid[:height, :width]
    down, across = down * 256 // height, across * 256 // width
    pictures = np.empty((_COUNT, *shape), np.int16)
    for number, picture in enumerate(pictures):
        things, tint, grain = 1 << number % 8, 8 << number % 5, 1 + 8 * (number % 3)
        picture[:], *colours = random.randint(256, size=(things + 1, 1)) + random.randint(
            -tint, tint, (things + 1, channels)
        )
        for thing, colour in enumerate(colours):
            (row, column), reach = random.randint(256, size=2), random.randint(4, 16 + 400 // (thing + 4), 2)
            rows, columns = abs(down - row) * 64 // reach[0], abs(across - column) * 64 // reach[1]
            picture[np.maximum(rows, columns) < 64 if thing % 2 else rows**2 + columns**2 < 64**2] = colour
        picture += random.randint(grain, size=(height, width, 1))
    return split_of(pictures.clip(0, 255).astype(np.uint8), title="made-up picture")
