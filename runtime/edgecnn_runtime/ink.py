"""The ink front end: strokes on any plain ground in, a light character on black out, framed as MNIST's digits are.

It is arithmetic on an array namespace `ops`, with fixed shapes and no branches, so the same code runs on NumPy and,
given `keras.ops`, is traced into builtin TFLite and ONNX operators. Inside, a tensor is pictures x planes x rows x
columns. Where there are two planes, they are the two polarities, or the vertical and the horizontal axis.

Phones' GPUs compute in fp16, so every value, and every running sum, must stay between 0.0001 and 65,504.
"""

from typing import Any, NamedTuple

import numpy as np

from edgecnn_runtime.numpy_ops import NUMPY_OPS, apply_filters

Tensor = Any

WORKING_SIDE = 128

# The ground is estimated on blocks of pixels. Widths are in blocks, contrasts in grey levels.
_BLOCK = 4
_BLOCKS = WORKING_SIDE // _BLOCK
_PEN_WIDTH = 5
_BRUSH_WIDTH = 15
_SHADOW_CONTRAST = 40.0
_BRUSH_VOTE = 0.6
_VOTE_UNIT = 64.0
_USUAL_LIGHT, _DIMMEST_LIGHT = 180.0, 140.0
_MOST_UNEVEN = 0.6
"""The share of a drawing's blocks that may differ from its ground at all."""
_SAME_INK = 0.75
"""The share of the strongest mark from which two marks may be of one pen."""
_LONE_STROKE, _SPECK = 0.12, 16.0
"""The share of the blocks that one stroke along an edge may cover, and how many a block elsewhere counts for."""

_NARROWEST_PICTURE = 24
"""Pixels between two black bars. Anything narrower is a stroke on black."""
_THICKEST_STROKE = 16
_MARGIN = 12
_CLUTTER_ALLOWANCE = 1.5
_MOST_CLUTTER = 65.0
_FAINTEST, _FULL = 0.05, 0.7
"""The shares of the strongest ink at which ink starts to count, and counts in full."""
_NOISE = 12.0
_LEAST_MARK = 120.0
"""Contrast above the noise times length in pixels. A picture with no greater mark is blank."""

_REACH = 0.8
"""How far from its centre of mass a character reaches, as a share of its size."""
_FILL = 20.4 / 28
"""MNIST fits its digits into 20 of 28 pixels. The rest is the blur that `extent` takes in."""
_SHARPEST_STEP = 0.25
_DIMMEST_STROKE, _BOLD_LEVEL = 0.01, 0.8
_THICKENING = 0.75
_STROKE_LEVEL, _FRINGE = 0.85, 0.04

_POSITIONS = np.arange(WORKING_SIDE, dtype=np.float32) - (WORKING_SIDE - 1) / 2
"""From the middle, where fp16 is finest."""
_TINY = 1e-3


class Character(NamedTuple):
    ink: Tensor
    """0..1 for each pixel of the working picture."""
    centre: Tensor
    """Of mass, on each axis, from the middle of the picture."""
    extent: Tensor
    """How many rows, and how many columns, hold ink."""
    present: Tensor
    """0 for a blank picture, else 1."""


def isolate_ink(pictures: Tensor, size: tuple[int, int], ops: Any = NUMPY_OPS) -> Tensor:
    """From N x 128 x 128 x (1 or 3) to N x height x width x 1, both float32 in 0..255. A blank picture gives zeros."""
    grey, pixel = _without_bars(ops, to_grey(pictures, ops))
    return draw_character(find_character(grey, ops), size, pixel, ops)


def has_ink(pictures: Tensor) -> Tensor:
    """For each picture, whether `isolate_ink` finds a character."""
    return find_character(_without_bars(NUMPY_OPS, to_grey(pictures))[0]).present.ravel() > 0


def to_grey(pictures: Tensor, ops: Any = NUMPY_OPS) -> Tensor:
    """With equal weights, as luma would hide a yellow pen on white and a blue one on black."""
    return ops.mean(ops.transpose(pictures, (0, 3, 1, 2)), axis=1, keepdims=True)


def find_character(grey: Tensor, ops: Any = NUMPY_OPS) -> Character:
    contrast = _lift_from_ground(ops, grey)
    block_contrast = _flipped_maxima(ops, contrast, _BLOCK, stride=_BLOCK)

    # What shows all along both side margins, or all along the top and the bottom one, is ruling or grain.
    margins = _maxima_down(ops, _both_ways(ops, block_contrast), _MARGIN, stride=_BLOCKS - _MARGIN)
    everywhere = ops.max(ops.min(margins[:, :, :, 1:-1], axis=(2, 3), keepdims=True), axis=1, keepdims=True)
    clutter = ops.minimum(everywhere * _CLUTTER_ALLOWANCE, _MOST_CLUTTER)
    peak = ops.maximum(ops.max(block_contrast, axis=(2, 3), keepdims=True) - clutter, 1.0)
    ink = _up_to(ops, (contrast - (clutter + peak * _FAINTEST)) / (peak * (_FULL - _FAINTEST)))

    # A speck far away adds only its own width to the extent, so it falls outside this window.
    centre, extent = _measure(ops, ink)
    reach = ops.max(extent, axis=1, keepdims=True) * _REACH + _BLOCK
    window = _up_to(ops, reach - ops.abs(_POSITIONS - centre))
    ink = ink * _flip(ops, window[:, :1]) * window[:, 1:]
    centre, extent = _measure(ops, ink)

    mark = (peak - _NOISE) * ops.max(extent, axis=1, keepdims=True)
    return Character(ink, centre, extent, _up_to(ops, mark - _LEAST_MARK))


def draw_character(character: Character, size: tuple[int, int], pixel: Tensor, ops: Any = NUMPY_OPS) -> Tensor:
    """`pixel` is the height and the width, in any unit, of what one pixel of the working square stands for."""
    side, lengths = max(size), np.array(size, np.float32).reshape(2, 1, 1)
    step = ops.max(character.extent * pixel / (lengths * _FILL), axis=1, keepdims=True) / pixel
    targets = step * (np.arange(side, dtype=np.float32).reshape(-1, 1) - side / 2) + character.centre
    radius = ops.maximum(step, 1.0)
    distances = ops.abs(_POSITIONS - targets)
    # A character of a few pixels has lost its gaps to blur. Under a step of 1, an unsharp mask opens them again.
    bounded = ops.maximum(step, _SHARPEST_STEP)
    mask = ops.maximum(2.0 - distances, 0.0) * ops.maximum(0.25 / bounded - 0.25, 0.0)
    filters = ops.maximum(radius - distances, 0.0) / (radius * bounded) - mask
    glyph = ops.maximum(_resample(ops, character.ink, filters), 0.0)
    if size[0] != size[1]:
        rows, columns = (slice((side - length) // 2, (side + length) // 2) for length in size)
        glyph = glyph[:, :, rows, columns]

    # A stroke thinner than an output pixel has come out dim. The dimmer it is, the more it is widened.
    widening = ops.maximum(_BOLD_LEVEL - _stroke_level(ops, glyph), 0.0) * _THICKENING
    glyph = glyph + widening * _flip(ops, _flipped_maxima(ops, _pad(ops, glyph, 1), 3))
    gain = 255.0 * (_STROKE_LEVEL + _FRINGE) / ops.maximum(_stroke_level(ops, glyph), _DIMMEST_STROKE)
    return ops.reshape(_up_to(ops, glyph * gain - 255.0 * _FRINGE, 255.0) * character.present, (-1, *size, 1))


def _without_bars(ops: Any, grey: Tensor) -> tuple[Tensor, Tensor]:
    """What lies between the black bars that pad a picture, stretched over the square; and the size of its pixels."""
    lit = ops.minimum(ops.max(_both_ways(ops, grey), axis=2, keepdims=True), 1.0)
    extent = ops.sum(lit, axis=3, keepdims=True)
    # A padded picture runs from edge to edge. Black on all four sides is the ground.
    spans = ops.max(extent, axis=1, keepdims=True) - (WORKING_SIDE - 1)
    centre = ops.sum(lit * _POSITIONS, axis=3, keepdims=True) / (extent + _TINY)
    # A thin bar on one side only is a black stroke along that edge.
    bars = WORKING_SIDE - extent - _THICKEST_STROKE * _up_to(ops, 2.0 * ops.abs(centre) - 1.0)
    is_padded = _up_to(ops, ops.minimum(ops.minimum(spans, bars), extent - _NARROWEST_PICTURE))
    # The lines next to a bar may be blended with it.
    pixel = 1.0 - (WORKING_SIDE + 3 - extent) * is_padded / WORKING_SIDE
    if ops is NUMPY_OPS and not is_padded.any():
        return grey, pixel
    sources = _flip(ops, _POSITIONS * pixel + centre * is_padded)
    return _resample(ops, grey, ops.maximum(1.0 - ops.abs(_POSITIONS - sources), 0.0)), pixel


def _resample(ops: Any, image: Tensor, filters: Tensor) -> Tensor:
    """Cropping and scaling are two matrix products, with a filter in each row."""
    if ops is NUMPY_OPS:
        return apply_filters(image, filters)
    return ops.matmul(ops.matmul(filters[:, :1], image), _flip(ops, filters[:, 1:]))


def _lift_from_ground(ops: Any, grey: Tensor) -> Tensor:
    """How far each pixel stands out from the ground, in the polarity in which more stands out."""
    pixels = ops.concatenate([grey, 255.0 - grey], axis=1)
    blocks = _flip(ops, _flipped_maxima(ops, pixels, _BLOCK, stride=_BLOCK))
    beyond = _level_beyond(ops, blocks, pixels[:, :, :: WORKING_SIDE - 1, :: WORKING_SIDE - 1])
    depths = beyond - blocks
    # Anything narrow is ink. Something wider is ink only where it is too strong for a shadow.
    under_pen = _erase_narrower(ops, depths, beyond, _PEN_WIDTH)
    ground = ops.minimum(under_pen, _erase_narrower(ops, depths, beyond, _BRUSH_WIDTH) + _SHADOW_CONTRAST)

    # Wide things get less of a vote: paper between a stroke and a dark table is one.
    votes = (blocks - under_pen + (under_pen - ground) * _BRUSH_VOTE) / _VOTE_UNIT
    score = ops.sum(votes * votes, axis=(2, 3), keepdims=True)
    chosen = _up_to(ops, score - ops.mean(score, axis=1, keepdims=True), _VOTE_UNIT**-2) * _VOTE_UNIT**2

    if ops is NUMPY_OPS and (chosen.max(axis=1) == 1.0).all():
        # The other polarity would only be multiplied by 0.
        each, polarity = np.arange(len(grey)), chosen.argmax(axis=1).ravel()
        bands = pixels[each, polarity].reshape(-1, _BLOCKS, _BLOCK, WORKING_SIDE)
        return _above(ops, bands, ground[each, polarity, :, np.newaxis].repeat(_BLOCK, axis=3)).reshape(grey.shape)
    # Broadcasting spreads each block's ground over its pixels: first across, then down.
    across = ops.reshape(ground, (-1, 2 * _BLOCKS, _BLOCKS, 1)) * np.ones(_BLOCK, np.float32)
    bands = ops.reshape(pixels, (-1, 2 * _BLOCKS, _BLOCK, WORKING_SIDE))
    above = _above(ops, bands, ops.reshape(across, (-1, 2 * _BLOCKS, 1, WORKING_SIDE)))
    return ops.sum(ops.reshape(above, (-1, 2, WORKING_SIDE, WORKING_SIDE)) * chosen, axis=1, keepdims=True)


def _above(ops: Any, pixels: Tensor, ground: Tensor) -> Tensor:
    """Ink takes a share of the light that falls on it, so its difference from the ground counts for more in shade."""
    return (pixels - ground) * (_USUAL_LIGHT / ops.maximum(255.0 - ground, _DIMMEST_LIGHT))


def _level_beyond(ops: Any, blocks: Tensor, corners: Tensor) -> Tensor:
    """What lies outside the picture. A table or a vignette reaches a corner and goes on there, and a stroke ends."""
    lowest = ops.min(corners, axis=(2, 3), keepdims=True)
    table = 2.0 * ops.max(corners, axis=(2, 3), keepdims=True) - lowest
    heights = blocks - ops.min(blocks, axis=(2, 3), keepdims=True)
    # Paper has grain or shade, and a drawing's ground has neither.
    is_flat = _MOST_UNEVEN * _BLOCKS**2 - ops.sum(_up_to(ops, heights), axis=(2, 3), keepdims=True)
    if ops is NUMPY_OPS and not ((table > lowest) & (is_flat > 0)).any():
        return table
    marks = _up_to(ops, heights - ops.max(heights, axis=(2, 3), keepdims=True) * _SAME_INK)
    at_edge = _erase_narrower(ops, 1.0 - marks, 1.0, _PEN_WIDTH)
    near = _flip(ops, _flipped_maxima(ops, _pad(ops, at_edge, 1), 3))
    # A character keeps clear of a table. So what is at the edge must join other ink, or be a thin stroke on its own.
    joins = ops.max(near * (marks - at_edge), axis=(2, 3), keepdims=True)
    others = _up_to(ops, heights - _NOISE - 255.0 * near)
    is_alone = _LONE_STROKE * _BLOCKS**2 - ops.sum(at_edge + others * _SPECK, axis=(2, 3), keepdims=True)
    is_stroke = _up_to(ops, ops.minimum(is_flat, ops.maximum(joins, is_alone)))
    return table - (table - lowest) * is_stroke


def _erase_narrower(ops: Any, depths: Tensor, beyond: Tensor, width: int) -> Tensor:
    """A morphological opening of `beyond - depths`, which has the level `beyond` outside its edges."""
    minima = beyond - _flipped_maxima(ops, _pad(ops, depths, width - 1), width)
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
    shares = profile / (ops.sum(profile, axis=3, keepdims=True) + _TINY)
    centre = ops.sum(shares * _POSITIONS, axis=3, keepdims=True)
    return centre, ops.sum(ops.minimum(profile * 3.0, 1.0), axis=3, keepdims=True)  # A faint hairline counts in full.


def _stroke_level(ops: Any, glyph: Tensor) -> Tensor:
    """The mean level of the ink, weighted by ink."""
    return ops.sum(glyph * glyph, axis=(2, 3), keepdims=True) / (ops.sum(glyph, axis=(2, 3), keepdims=True) + _TINY)


def _up_to(ops: Any, values: Tensor, limit: float = 1.0) -> Tensor:
    """A clip from 0. In this order, TFLite fuses the lower bound into the op before."""
    return ops.minimum(ops.maximum(values, 0.0), limit)


def _both_ways(ops: Any, image: Tensor) -> Tensor:
    """Two planes, such that reducing axis 2 gives a value for each row, and one for each column."""
    return ops.concatenate([_flip(ops, image), image], axis=1)


def _flip(ops: Any, image: Tensor) -> Tensor:
    return ops.transpose(image, (0, 1, 3, 2))


def _pad(ops: Any, image: Tensor, margin: int) -> Tensor:
    return ops.pad(image, ((0, 0), (0, 0), (margin, margin), (margin, margin)))
