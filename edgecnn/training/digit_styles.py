"""Adds strokes that much of the world writes and MNIST's writers mostly do not: a 1's flag, a 7's bar, a 9's hook."""

import numpy as np
from numpy.typing import NDArray

_SHARE_RESTYLED = 0.15
# In radians. On a slanted 1, a flag that hangs less steeply would make a 7.
_LEAST_FLAG_SLOPE = 0.8


def restyle_digits(
    images: NDArray[np.uint8], labels: NDArray[np.int64], strength: float, random: np.random.Generator
) -> NDArray[np.uint8]:
    """For light digits on a dark ground, whose labels are their values."""
    chosen = np.flatnonzero(np.isin(labels, (1, 7, 9)) & (random.random(len(labels)) < _SHARE_RESTYLED * strength))
    if not len(chosen):
        return images
    ink, digits = images[chosen, :, :, 0].astype(np.float32), labels[chosen]
    count, height, width = ink.shape
    # Points are complex numbers: x to the right, y downwards.
    grid = np.arange(width, dtype=np.float32) + 1j * np.arange(height, dtype=np.float32)[:, None]
    inked_rows = ink.max(axis=2) > 127
    top, bottom = inked_rows.argmax(axis=1), height - 1 - inked_rows[:, ::-1].argmax(axis=1)

    def on_stroke(rows: NDArray[np.intp]) -> NDArray[np.complex128]:
        line = ink[np.arange(count), rows] + 1e-3
        return np.asarray((line * grid[rows]).sum(axis=1) / line.sum(axis=1))

    tip = on_stroke(np.minimum(top + 1, bottom))
    stem = on_stroke(bottom) - tip
    turn = np.minimum(random.uniform(0.4, 0.95, count), np.pi - _LEAST_FLAG_SLOPE - np.angle(stem)).clip(0)
    flag = stem * random.uniform(0.3, 0.85, count) * np.exp(1j * turn)
    bar = (bottom - top) * random.uniform(0.35, 0.65, count) * np.exp(1j * random.uniform(-0.25, 0.1, count))
    waist = on_stroke((top + (bottom - top) * random.uniform(0.45, 0.62, count)).astype(np.intp))
    foot = on_stroke(np.maximum(bottom - 1, top))
    hook = (top - bottom) * random.uniform(0.25, 0.55, count) * np.exp(1j * random.uniform(-0.1, 0.5, count))
    start = np.select([digits == 1, digits == 7], [tip, waist - bar / 2], foot)[:, None, None]
    stroke = np.select([digits == 1, digits == 7], [flag, bar], hook)[:, None, None]

    along = (((grid - start) * stroke.conj()).real / (np.abs(stroke) ** 2 + 1e-6)).clip(0, 1)
    half_width = random.uniform(0.03, 0.05, (count, 1, 1)) * height
    drawn = np.maximum(ink, 255 * (half_width + 0.5 - np.abs(grid - start - along * stroke)).clip(0, 1))

    restyled = images.copy()
    for position, before, after in zip(chosen, ink + 1e-3, drawn + 1e-3, strict=True):
        # Digits are centred by their mass, which the new stroke has moved.
        shift = (before * grid).sum() / before.sum() - (after * grid).sum() / after.sum()
        restyled[position, :, :, 0] = np.roll(after, (round(shift.imag), round(shift.real)), axis=(0, 1))
    return restyled
