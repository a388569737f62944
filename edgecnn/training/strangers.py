"""Made-up pictures that are none of the classes. Taught to give them flat probabilities, a net doubts real ones too."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from edgecnn.data.arrays import split_of
from edgecnn.data.split import Pixels
from edgecnn.training.task import Task

Random = np.random.Generator
Plane = NDArray[np.floating]
"""A square of 0..1."""

_SIDE = 40
_LEAST_SCRIBBLE_TURNS = 7


def make_strangers(task: Task, known: Pixels, count: int, random: Random) -> Pixels:
    """`known` are training pictures."""
    if not task.digits:
        planes = [[texture(random) for _ in range(task.shape[2])] for _ in range(count)]
        tinted = [np.stack(p, 2) * (tint := random.random()) + p[0][..., None] * (1 - tint) for p in planes]
        return split_of(as_bytes(tinted)).pixels(task.shape, adapt=True)
    kinds: list[Callable[[Random], Plane]] = [lambda random: _several(known, random), _solid, texture, _scribble]
    chosen = random.choice(len(kinds), count, p=(0.35, 0.3, 0.25, 0.1))
    pictures = split_of(as_bytes([kinds[kind](random)[..., None] for kind in chosen]))
    # Most will come through the ink front end, which finds strokes in anything.
    plain, inked = pictures.take(np.arange(count // 6)), pictures.take(np.arange(count // 6, count))
    return np.concatenate([plain.pixels(task.shape, adapt=True), inked.pixels(task.shape, "ink", adapt=True)])


def as_bytes(pictures: list[Plane]) -> Pixels:
    return np.asarray(255 * np.clip(pictures, 0, 1), np.uint8)


def _several(digits: Pixels, random: Random) -> Plane:
    """Two or three digits in a row."""
    parts = []
    for digit in digits[random.integers(len(digits), size=random.choice([2, 2, 2, 3])), :, :, 0]:
        columns = np.flatnonzero(digit.max(axis=0) >= digit.max() / 4)
        gap = round(len(digit) * random.uniform(0.03, 0.5))
        parts.append(np.pad(digit[:, columns[0] : columns[-1] + 1], ((0, 0), (gap // 2, gap - gap // 2))))
    row = Image.fromarray(np.concatenate(parts, axis=1))
    side = round(1.15 * max(row.size))
    square = Image.new("L", (side, side))
    square.paste(row, ((side - row.width) // 2, (side - row.height) // 2))
    return np.asarray(square.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR), np.float64) / 255


def texture(random: Random) -> Plane:
    """Noise from grainy to cloudy, at times streaked, at times with hard edges, and at times all but plain."""
    down, across = np.meshgrid(np.fft.fftfreq(_SIDE), np.fft.rfftfreq(_SIDE), indexing="ij")
    frequency = np.hypot(down, across * np.exp(random.normal(0, 0.7))) + 1 / _SIDE
    spectrum = np.fft.rfft2(random.standard_normal((_SIDE, _SIDE))) / frequency ** random.uniform(0.3, 2.5)
    noise = np.fft.irfft2(spectrum)
    noise = np.tanh((noise - noise.mean()) / noise.std() * np.exp(random.uniform(-1, 1.5)))
    return np.asarray(random.uniform(-0.1, 1.1) + noise * max(0.0, random.uniform(-0.08, 0.7)))


def _solid(random: Random) -> Plane:
    """A filled shape, where a digit is strokes."""
    canvas, corners = Image.new("L", (_SIDE, _SIDE)), random.integers(4, 13)
    angles = 2 * np.pi * (np.arange(corners) + random.random(corners)) / corners
    reach = random.uniform(0.5, 1.3, (corners, 1)) * random.uniform(0.25, 0.55, 2)
    points = (0.5 + (reach * np.stack([np.cos(angles), np.sin(angles)], 1)).clip(-0.49, 0.49)) * _SIDE
    ImageDraw.Draw(canvas).polygon(points.ravel().tolist(), 255)
    shape = np.asarray(canvas) / 255
    if random.random() < 0.5:
        shape = np.maximum(shape, shape[:, ::-1])
    return np.asarray(shape * (random.uniform(0.3, 1) + random.random() * (texture(random).clip(0, 1) - 0.5)))


def _scribble(random: Random) -> Plane:
    """With more turns than any digit has."""
    canvas = Image.new("L", (2 * _SIDE, 2 * _SIDE))
    points = random.uniform(0.1, 0.9, (random.integers(_LEAST_SCRIBBLE_TURNS, 16), 2)) * 2 * _SIDE
    for _ in range(random.integers(3)):
        # Cutting the corners rounds them.
        points = np.stack([0.75 * points[:-1] + 0.25 * points[1:], 0.25 * points[:-1] + 0.75 * points[1:]], 1)
        points = points.reshape(-1, 2)
    ImageDraw.Draw(canvas).line(points.ravel().tolist(), 255, int(random.integers(2, 7)), "curve")
    return np.asarray(canvas.reduce(2), np.float64) / 255
