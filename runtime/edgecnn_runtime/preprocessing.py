"""From a picture to a model's input. Training, parity and serving all come through here, so they cannot differ."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from edgecnn_runtime.card import Preprocessing, Shape
from edgecnn_runtime.ink import WORKING_SIDE, Character, draw_character, find_character, has_ink, to_grey
from edgecnn_runtime.pictures import Picture, read_picture

# JPEG's reduced decoding is a coarse filter, so it stops well above the size that is wanted.
_LEAST_DECODED_SIDE = 256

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
    images = [read_picture(picture, least_decoded_side(shape), any_exposure=is_ink) for picture in pictures]
    return _METHODS[preprocessing](images, shape)


def least_decoded_side(shape: Shape) -> int:
    return max(_LEAST_DECODED_SIDE, 2 * max(shape))


def find_blanks(
    inputs: NDArray[np.uint8], preprocessing: Preprocessing | None, front_end: Preprocessing | None = None
) -> NDArray[np.bool_]:
    """Which of a model's inputs have no mark in them, and so get no label."""
    if front_end == "ink":
        return np.asarray(~has_ink(inputs.astype(np.float32)))
    return np.asarray(~inputs.any(axis=(1, 2, 3))) if preprocessing == "ink" else np.zeros(len(inputs), bool)


def _resize(
    images: list[Image.Image], shape: Shape, box: tuple[float, float, float, float] | None = None
) -> list[NDArray[np.uint8]]:
    height, width, channels = shape
    resized = (image.resize((width, height), Image.Resampling.BILINEAR, box, reducing_gap=3.0) for image in images)
    return [np.array(image.convert("L" if channels == 1 else "RGB")).reshape(shape) for image in resized]


def _pad(images: list[Image.Image], shape: Shape) -> list[NDArray[np.uint8]]:
    height, width, channels = shape
    scale = min(height / images[0].height, width / images[0].width)
    rows, columns = (max(1, round(length * scale)) for length in images[0].size[::-1])
    top, left = (height - rows) // 2, (width - columns) // 2
    margins = (top, height - rows - top), (left, width - columns - left), (0, 0)
    return [np.pad(pixels, margins) for pixels in _resize(images, (rows, columns, channels))]


def _crop(images: list[Image.Image], shape: Shape) -> list[NDArray[np.uint8]]:
    """The largest centred region that has the input's proportions."""
    (height, width, _), (across, down) = shape, images[0].size
    scale = min(across / width, down / height)
    left, top = max(0.0, across - width * scale) / 2, max(0.0, down - height * scale) / 2
    return _resize(images, shape, (left, top, across - left, down - top))


def _ink(images: list[Image.Image], shape: Shape, may_reframe: bool = True) -> list[NDArray[np.uint8]]:
    height, width, channels = shape
    pixels = np.concatenate([_working_pixels(image) for image in images])
    characters = find_character(to_grey(pixels))
    drawn = draw_character(characters, (height, width), np.array(images[0].size[::-1], np.float32).reshape(2, 1, 1))
    results = list(np.asarray(np.rint(drawn), np.uint8).repeat(channels, axis=3))
    for number, image in enumerate(images if may_reframe else ()):
        character = Character(*(part[number : number + 1] for part in characters))
        if (reframed := _reframe(image, pixels[number : number + 1], character)) is not None:
            (results[number],) = _ink([reframed], shape, may_reframe=False)
    return results


def _working_pixels(image: Image.Image) -> NDArray[np.float32]:
    # Bicubic keeps a small picture sharp, but in a photo it would draw faint lines beside the edges of things.
    method = Image.Resampling.BICUBIC if max(image.size) < WORKING_SIDE else Image.Resampling.BILINEAR
    working = image.resize((WORKING_SIDE, WORKING_SIDE), method, reducing_gap=2.0)
    return np.asarray(working, np.float32).reshape(1, WORKING_SIDE, WORKING_SIDE, -1)


def _reframe(image: Image.Image, pixels: NDArray[np.float32], character: Character) -> Image.Image | None:
    """A better picture of the character, if there is one to be had."""
    if not character.present.item():
        return None
    rows, columns = character.extent.ravel() / WORKING_SIDE
    if max(rows, columns) > _TOO_LARGE and _is_tight_crop(pixels[0].mean(axis=2)):
        # In a tight crop, strokes that run along an edge are taken for the ground. A margin sets them free.
        ground = np.median(pixels[0][character.ink[0, 0] == character.ink.min()], axis=0)
        small = image.reduce(max(image.size) // _LEAST_DECODED_SIDE or 1)
        return ImageOps.expand(small, max(small.size) // 6 + 1, tuple(int(level) for level in ground))
    if max(rows, columns) < _TOO_SMALL and max(image.size) > WORKING_SIDE:
        y, x = (character.centre.ravel() / WORKING_SIDE + 0.5) * (image.height, image.width)
        reach = 1.25 * max(rows * image.height, columns * image.width)
        return image.crop(
            (max(x - reach, 0), max(y - reach, 0), min(x + reach, image.width), min(y + reach, image.height))
        )
    return None


def _is_tight_crop(grey: NDArray[np.float32]) -> bool:
    """Whether the strongest marks reach two opposite edges, as ruling and shadows do not."""
    marks = np.abs(grey - np.median(grey))
    strong = marks > marks.max() / 2
    return any(side[:_EDGE].any() and side[-_EDGE:].any() for side in (strong, strong.T))


_METHODS: dict[Preprocessing, Callable[[list[Image.Image], Shape], list[NDArray[np.uint8]]]] = {
    "resize": _resize,
    "crop": _crop,
    "ink": _ink,
    "pad": _pad,
}
