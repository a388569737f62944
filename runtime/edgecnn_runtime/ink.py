"""The ink front end: strokes on any plain ground in, a light character on black out, framed as MNIST's digits are.

It is arithmetic on an array namespace `ops`, with fixed shapes and no branches, so the same code runs on NumPy and,
given `keras.ops`, is traced into builtin TFLite and ONNX operators. Inside, a tensor is pictures x planes x rows x
columns. Where there are two planes, they are the two polarities, or the vertical and the horizontal axis.
"""

from typing import Any, NamedTuple

import numpy as np

from edgecnn_runtime.numpy_ops import NUMPY_OPS

Tensor = Any

WORKING_SIDE = 128

# The ground is estimated on blocks of pixels. Widths are in blocks, contrasts in grey levels.
_BLOCK = 4
_BLOCKS = WORKING_SIDE // _BLOCK
_PEN_WIDTH = 5
_BRUSH_WIDTH = 15
_SHADOW_CONTRAST = 40.0
_BRUSH_VOTE = 0.6
_USUAL_LIGHT, _DIMMEST_LIGHT = 180.0, 140.0

_MARGIN = 12
_CLUTTER_ALLOWANCE = 1.5
_MOST_CLUTTER = 65.0
_FAINTEST, _FULL = 0.1, 0.8
"""The shares of the strongest ink at which ink starts to count, and counts in full."""
_NOISE = 12.0
_LEAST_MARK = 120.0
"""Contrast above the noise times length in pixels. A picture with no greater mark is blank."""

_REACH = 0.8
"""How far from its centre of mass a character reaches, as a share of its size."""
_FILL = 20.4 / 28
"""MNIST fits its digits into 20 of 28 pixels. The rest is the blur that `extent` takes in."""
_BOLD_LEVEL = 0.8
_THICKENING = 0.75
_STROKE_LEVEL, _FRINGE = 0.85, 0.1

_POSITIONS = np.arange(WORKING_SIDE, dtype=np.float32) + 0.5
_TINY = 1e-6


class Character(NamedTuple):
    ink: Tensor
    """0..1 for each pixel of the working picture."""
    centre: Tensor
    """Of mass, on each axis."""
    extent: Tensor
    """How many rows, and how many columns, hold ink."""
    present: Tensor
    """0 for a blank picture, else 1."""


def isolate_ink(pictures: Tensor, size: tuple[int, int], ops: Any = NUMPY_OPS) -> Tensor:
    """From N x 128 x 128 x (1 or 3) to N x height x width x 1, both float32 in 0..255. A blank picture gives zeros."""
    return draw_character(find_character(pictures, ops), size, ops)


def find_character(pictures: Tensor, ops: Any = NUMPY_OPS) -> Character:
    # Equal weights, as luma would hide a yellow pen on white and a blue one on black.
    grey = ops.mean(ops.transpose(pictures, (0, 3, 1, 2)), axis=1, keepdims=True)
    contrast, block_contrast = _lift_from_ground(ops, grey)

    # What shows all along both side margins, or all along the top and the bottom one, is ruling or grain.
    margins = _maxima_down(ops, _both_ways(ops, block_contrast), _MARGIN, stride=_BLOCKS - _MARGIN)
    everywhere = ops.max(ops.min(margins[:, :, :, 1:-1], axis=(2, 3), keepdims=True), axis=1, keepdims=True)
    clutter = ops.minimum(everywhere * _CLUTTER_ALLOWANCE, _MOST_CLUTTER)
    peak = ops.maximum(ops.max(block_contrast, axis=(2, 3), keepdims=True) - clutter, 1.0)
    ink = ops.clip((contrast - (clutter + peak * _FAINTEST)) / (peak * (_FULL - _FAINTEST)), 0.0, 1.0)

    # A speck far away adds only its own width to the extent, so it falls outside this window.
    centre, extent = _measure(ops, ink)
    reach = ops.max(extent, axis=1, keepdims=True) * _REACH + _BLOCK
    window = ops.clip(reach - ops.abs(_POSITIONS - centre), 0.0, 1.0)
    ink = ink * _flip(ops, window[:, :1]) * window[:, 1:]
    centre, extent = _measure(ops, ink)

    mark = (peak - _NOISE) * ops.max(extent, axis=1, keepdims=True)
    return Character(ink, centre, extent, ops.clip(mark - _LEAST_MARK, 0.0, 1.0))


def draw_character(character: Character, size: tuple[int, int], ops: Any = NUMPY_OPS, aspect: float = 1.0) -> Tensor:
    """`aspect` is the picture's width over its height before it was stretched to the working square."""
    # Cropping and scaling are two matrix products, with a triangle filter in each row.
    pixel = np.array([1.0, aspect], np.float32).reshape(2, 1, 1)
    lengths = np.array(size, np.float32).reshape(2, 1, 1)
    step = ops.max(character.extent * (pixel / (lengths * _FILL)), axis=1, keepdims=True) / pixel
    targets = step * (np.arange(max(size), dtype=np.float32).reshape(-1, 1) - lengths / 2) + character.centre
    radius = ops.maximum(step, 1.0)
    filters = ops.maximum(radius - ops.abs(_POSITIONS - targets), 0.0) / (radius * radius)
    rows = ops.matmul(filters[:, :1, : size[0]], character.ink)
    glyph = ops.matmul(rows, _flip(ops, filters[:, 1:, : size[1]]))

    # A stroke thinner than an output pixel has come out dim. The dimmer it is, the more it is widened.
    widening = ops.maximum(_BOLD_LEVEL - _stroke_level(ops, glyph), 0.0) * _THICKENING
    glyph = glyph + widening * _flip(ops, _flipped_maxima(ops, _pad(ops, glyph, 1), 3))
    glyph = ops.clip(glyph * ((_STROKE_LEVEL + _FRINGE) / (_stroke_level(ops, glyph) + _TINY)) - _FRINGE, 0.0, 1.0)
    return ops.reshape(glyph * (character.present * 255.0), (-1, *size, 1))


def _lift_from_ground(ops: Any, grey: Tensor) -> tuple[Tensor, Tensor]:
    """How far each pixel, and each block, stands out from the ground, in the polarity in which more stands out."""
    pixels = ops.concatenate([grey, 255.0 - grey], axis=1)
    blocks = _flip(ops, _flipped_maxima(ops, pixels, _BLOCK, stride=_BLOCK))
    # Anything narrow is ink. Something wider is ink only where it is too strong for a shadow.
    under_pen = _erase_narrower(ops, blocks, _PEN_WIDTH)
    ground = ops.minimum(under_pen, _erase_narrower(ops, blocks, _BRUSH_WIDTH) + _SHADOW_CONTRAST)

    # Wide things get less of a vote: paper between a stroke and a dark table is one.
    votes = blocks - under_pen + (under_pen - ground) * _BRUSH_VOTE
    score = ops.sum(votes * votes, axis=(2, 3), keepdims=True)
    chosen = ops.clip(score - ops.mean(score, axis=1, keepdims=True), 0.0, 1.0)

    # Broadcasting spreads each block's ground over its pixels: first across, then down.
    across = ops.reshape(ground, (-1, 2 * _BLOCKS, _BLOCKS, 1)) * np.ones(_BLOCK, np.float32)
    bands = ops.reshape(pixels, (-1, 2 * _BLOCKS, _BLOCK, WORKING_SIDE))
    above = _contrast(ops, bands, ops.reshape(across, (-1, 2 * _BLOCKS, 1, WORKING_SIDE)))
    contrast = ops.sum(ops.reshape(above, (-1, 2, WORKING_SIDE, WORKING_SIDE)) * chosen, axis=1, keepdims=True)
    return contrast, ops.sum(_contrast(ops, blocks, ground) * chosen, axis=1, keepdims=True)


def _contrast(ops: Any, image: Tensor, ground: Tensor) -> Tensor:
    """Ink takes a share of the light that falls on it, so its difference from the ground counts for more in shade."""
    return (image - ground) * (_USUAL_LIGHT / ops.maximum(255.0 - ground, _DIMMEST_LIGHT))


def _erase_narrower(ops: Any, image: Tensor, width: int) -> Tensor:
    """A morphological opening. Its windows overhang the edges, so a table or a vignette that touches one is ground."""
    minima = 255.0 - _flipped_maxima(ops, _pad(ops, 255.0 - image, width - 1), width)
    return _flipped_maxima(ops, minima, width)


def _flipped_maxima(ops: Any, image: Tensor, width: int, stride: int = 1) -> Tensor:
    """The maximum of each square window, transposed."""
    return _maxima_down(ops, _flip(ops, _maxima_down(ops, image, width, stride)), width, stride)


def _maxima_down(ops: Any, image: Tensor, width: int, stride: int) -> Tensor:
    """Pooling is vectorized over channels only, so whole rows pose as channels, which LiteRT runs far faster."""
    return ops.max_pool(image, (1, width), (1, stride), data_format="channels_last")


def _measure(ops: Any, ink: Tensor) -> tuple[Tensor, Tensor]:
    """The centre of mass and the extent, on both axes."""
    profile = ops.sum(_both_ways(ops, ink), axis=2, keepdims=True)
    centre = ops.sum(profile * _POSITIONS, axis=3, keepdims=True) / (ops.sum(profile, axis=3, keepdims=True) + _TINY)
    return centre, ops.sum(ops.minimum(profile * 3.0, 1.0), axis=3, keepdims=True)  # A faint hairline counts in full.


def _stroke_level(ops: Any, glyph: Tensor) -> Tensor:
    """The mean level of the ink, weighted by ink."""
    return ops.sum(glyph * glyph, axis=(2, 3), keepdims=True) / (ops.sum(glyph, axis=(2, 3), keepdims=True) + _TINY)


def _both_ways(ops: Any, image: Tensor) -> Tensor:
    """Two planes, such that reducing axis 2 gives a value for each row, and one for each column."""
    return ops.concatenate([_flip(ops, image), image], axis=1)


def _flip(ops: Any, image: Tensor) -> Tensor:
    return ops.transpose(image, (0, 1, 3, 2))


def _pad(ops: Any, image: Tensor, margin: int) -> Tensor:
    return ops.pad(image, ((0, 0), (0, 0), (margin, margin), (margin, margin)))
