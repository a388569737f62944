"""From a picture to a model's input. Training, parity and serving all come through here, so they cannot differ."""

import math
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from edgecnn_runtime.card import Preprocessing, Shape
from edgecnn_runtime.ink import WORKING_SIDE, Character, draw_character, find_character, has_ink, to_grey
from edgecnn_runtime.pictures import Picture, read_picture
from edgecnn_runtime.pixels import array_to_8_bits
from edgecnn_runtime.scaling import LEAST_FAST_FACTOR, Box, Source, as_image, cut_out, scale, size_of

_LEAST_DECODED_SIDE = 240
# `ink` may zoom in, so it needs more pixels than it works on.
_INK_SIDE = 2 * WORKING_SIDE

# A character's size as a share of the picture's, outside which it is worth a second look.
_TOO_SMALL, _TOO_LARGE = 0.25, 0.7
_EDGE = 8


def prepare(
    picture: Picture, shape: Shape, preprocessing: Preprocessing, front_end: Preprocessing | None = None
) -> NDArray[np.uint8]:
    """Pixels of the given height, width and channels. Under `ink`, a blank picture gives zeros."""
    return prepare_alike([picture], shape, preprocessing, front_end)[0]


def prepare_alike(
    pictures: Iterable[Picture], shape: Shape, preprocessing: Preprocessing, front_end: Preprocessing | None = None
) -> list[NDArray[np.uint8]]:
    """`prepare` for a few pictures of one size and mode, which `ink` takes together in half the time."""
    is_ink = "ink" in (preprocessing, front_end)
    least_side = least_decoded_side(shape, preprocessing)
    return _METHODS[preprocessing]([_read(picture, least_side, is_ink) for picture in pictures], shape)


def least_decoded_side(shape: Shape, preprocessing: Preprocessing) -> int:
    """JPEG's reduced decoding is a coarse filter, so it stops above the size that is wanted."""
    least = _INK_SIDE if preprocessing in ("ink", "pad") else _LEAST_DECODED_SIDE
    return max(least, math.ceil(LEAST_FAST_FACTOR * max(shape)))


def find_blanks(
    inputs: NDArray[np.uint8], preprocessing: Preprocessing | None, front_end: Preprocessing | None = None
) -> NDArray[np.bool_]:
    """Which of a model's inputs have no mark in them, and so get no label."""
    if front_end == "ink":
        return np.asarray(~has_ink(inputs.astype(np.float32)))
    return np.asarray(~inputs.any(axis=(1, 2, 3))) if preprocessing == "ink" else np.zeros(len(inputs), bool)


def _read(picture: Picture, least_side: int, is_ink: bool) -> Source:
    if isinstance(picture, np.ndarray) and (picture := array_to_8_bits(picture, is_ink)).shape[2] < 4:
        return picture
    return read_picture(picture, least_side, any_exposure=is_ink)


def _resize(images: list[Source], shape: Shape, box: Box | None = None) -> list[NDArray[np.uint8]]:
    height, width, channels = shape
    return [scale(image, (width, height), "L" if channels == 1 else "RGB", box) for image in images]


def _pad(images: list[Source], shape: Shape) -> list[NDArray[np.uint8]]:
    (height, width, channels), (across, down) = shape, size_of(images[0])
    factor = min(height / down, width / across)
    rows, columns = (max(1, round(length * factor)) for length in (down, across))
    top, left = (height - rows) // 2, (width - columns) // 2
    padded = np.zeros((len(images), *shape), np.uint8)
    padded[:, top : top + rows, left : left + columns] = _resize(images, (rows, columns, channels))
    return list(padded)


def _crop(images: list[Source], shape: Shape) -> list[NDArray[np.uint8]]:
    """The largest centred region that has the input's proportions."""
    (height, width, _), (across, down) = shape, size_of(images[0])
    factor = min(across / width, down / height)
    left, top = max(0.0, across - width * factor) / 2, max(0.0, down - height * factor) / 2
    return _resize(images, shape, (left, top, across - left, down - top))


def _ink(images: list[Source], shape: Shape, may_reframe: bool = True) -> list[NDArray[np.uint8]]:
    height, width, channels = shape
    pixels = np.concatenate([_working_pixels(image) for image in images])
    characters = find_character(to_grey(pixels))
    pixel = np.array(size_of(images[0])[::-1], np.float32).reshape(2, 1, 1)
    drawn = draw_character(characters, (height, width), pixel)
    results = list(np.asarray(np.rint(drawn), np.uint8).repeat(channels, axis=3))
    for number, image in enumerate(images if may_reframe else ()):
        character = Character(*(part[number : number + 1] for part in characters))
        if (reframed := _reframe(image, pixels[number : number + 1], character)) is not None:
            (results[number],) = _ink([reframed], shape, may_reframe=False)
    return results


def _working_pixels(image: Source) -> NDArray[np.float32]:
    size = WORKING_SIDE, WORKING_SIDE
    # Bicubic keeps a small picture sharp, but in a photo it would draw faint lines beside the edges of things.
    is_small = max(size_of(image)) < WORKING_SIDE
    working = as_image(image).resize(size, Image.Resampling.BICUBIC) if is_small else scale(image, size)
    return np.asarray(working, np.float32).reshape(1, WORKING_SIDE, WORKING_SIDE, -1)


def _reframe(image: Source, pixels: NDArray[np.float32], character: Character) -> Source | None:
    """A better picture of the character, if there is one to be had."""
    if not character.present.item():
        return None
    rows, columns = character.extent.ravel() / WORKING_SIDE
    width, height = size_of(image)
    if max(rows, columns) > _TOO_LARGE and _is_tight_crop(to_grey(pixels)[0, 0]):
        # In a tight crop, strokes that run along an edge are taken for the ground. A margin sets them free.
        ground = np.median(pixels[0][character.ink[0, 0] == character.ink.min()], axis=0)
        small = as_image(image).reduce(max(width, height) // _INK_SIDE or 1)
        return ImageOps.expand(small, max(small.size) // 6 + 1, tuple(int(level) for level in ground))
    if max(rows, columns) < _TOO_SMALL and max(width, height) > WORKING_SIDE:
        y, x = (character.centre.ravel() / WORKING_SIDE + 0.5) * (height, width)
        reach = 1.25 * max(rows * height, columns * width)
        return cut_out(image, (max(x - reach, 0), max(y - reach, 0), min(x + reach, width), min(y + reach, height)))
    return None


def _is_tight_crop(grey: NDArray[np.float32]) -> bool:
    """Whether the strongest marks reach two opposite edges, as ruling and shadows do not."""
    middle = np.sort(grey, axis=None)[grey.size // 2 - 1 :][:2]  # Several times as fast as np.median.
    marks = np.abs(grey - middle.sum() / 2)
    strong = marks > marks.max() / 2
    return any(side[:_EDGE].any() and side[-_EDGE:].any() for side in (strong, strong.T))


_METHODS: dict[Preprocessing, Callable[[list[Source], Shape], list[NDArray[np.uint8]]]] = {
    "resize": _resize,
    "crop": _crop,
    "ink": _ink,
    "pad": _pad,
}
