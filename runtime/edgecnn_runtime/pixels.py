"""Bringing arrays and Pillow's many modes to 8-bit grey or RGB."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageStat

from edgecnn_runtime.errors import PictureError

_DEEP_MODES = ("I", "I;16", "I;16B", "I;16L", "I;16N", "F")
GREY_MODES = ("1", "L", "LA", "La", *_DEEP_MODES)

_LIGHT_INK = 170


def array_to_image(array: NDArray[Any]) -> Image.Image:
    """Height x width, with or without a last axis of 1, 3 (RGB) or 4 (RGBA) channels."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if array.size == 0 or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise PictureError(
            f"An array of shape {array.shape} is not one picture. Give height x width, or height x width x 1, 3 or 4 "
            "with the channels last; a batch goes to predict_many."
        )
    return Image.fromarray(_to_uint8(array))


def to_grey_or_rgb(image: Image.Image) -> Image.Image:
    if image.mode in _DEEP_MODES:
        # Pillow's own conversion clips at 255, which turns nearly everything white.
        pixels = np.asarray(image)
        return Image.fromarray(_from_16_bits(pixels) if image.mode.startswith("I;16") else _to_uint8(pixels))
    mode = "L" if image.mode in GREY_MODES else "RGB"
    if image.has_transparency_data:
        return _flatten(image if image.mode == mode + "A" else image.convert(mode + "A"), mode)
    return image if image.mode == mode else image.convert(mode)


def _flatten(image: Image.Image, mode: str) -> Image.Image:
    """On white, but light strokes on a mostly clear canvas go on black, where they show."""
    alpha = image.getchannel("A")
    opacity = ImageStat.Stat(alpha).mean[0] / 255
    light_strokes = 0 < opacity < 0.5 and ImageStat.Stat(image.convert("L"), alpha).mean[0] > _LIGHT_INK
    ground = Image.new(mode, image.size, "black" if light_strokes else "white")
    ground.paste(image, mask=alpha)
    return ground


def _to_uint8(array: NDArray[Any]) -> NDArray[np.uint8]:
    if array.dtype == np.uint8:
        return array
    kind = array.dtype.kind
    if kind not in "buif":
        raise PictureError(f"An array of {array.dtype} holds no pixels. Give uint8, 0 to 255.")
    low, high = array.min(), array.max()
    if kind in "bf" and low >= 0 and high <= 1:
        return np.asarray(np.rint(array * np.float32(255)), np.uint8)
    if kind == "u" and array.itemsize == 2 and high > 255:
        return _from_16_bits(array)
    # Whole numbers that stop at 1 could be a mask or a nearly black picture.
    if low >= 0 and high <= 255 and high != 1 and (kind != "f" or (array == np.rint(array)).all()):
        return array.astype(np.uint8)
    raise PictureError(
        f"The range of these {array.dtype} pixels is unclear: they run from {low:g} to {high:g}. "
        "Give uint8 from 0 to 255, or floats from 0 to 1."
    )


def _from_16_bits(array: NDArray[Any]) -> NDArray[np.uint8]:
    return np.asarray(array >> 8, np.uint8)
