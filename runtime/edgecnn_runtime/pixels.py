"""Bringing arrays and Pillow's many modes to 8-bit grey or RGB."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageStat

from edgecnn_runtime.errors import PictureError

_DEEP_MODES = ("I", "I;16", "I;16B", "I;16L", "I;16N", "F")
GREY_MODES = ("1", "L", "LA", "La", *_DEEP_MODES)

_LIGHT_INK = 170
_ROWS_IN_CACHE = 64
# How Pillow's decoders are told of 16-bit colour, of which they keep the top 8 bits.
_DEEP_COLOUR = re.compile(r";16[BLN]|'RGB', 65535")
# 12-bit values fall just short of it.
_LEAST_DEEP_SPAN = 4096


def array_to_8_bits(array: NDArray[Any], any_exposure: bool = False) -> NDArray[np.uint8]:
    """Height x width x 1, 3 (RGB) or 4 (RGBA, unless it is opaque). An 8-bit array is not copied."""
    if array.size == 0 or array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise PictureError(
            f"An array of shape {array.shape} is not one picture. Give height x width, or height x width x 1, 3 or 4 "
            "with the channels last; a batch goes to predict_many."
        )
    return _without_idle_alpha(_to_uint8(np.atleast_3d(np.asarray(array)), "The array", any_exposure))


def array_to_image(array: NDArray[Any], any_exposure: bool = False) -> Image.Image:
    pixels = array_to_8_bits(array, any_exposure)
    return Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else in_whole_rows(pixels))


def from_bgr(array: NDArray[Any]) -> NDArray[Any]:
    """OpenCV's BGR as a view in RGB, and its BGRA as RGBA. Any other array has no order to change."""
    array = _without_idle_alpha(array)
    if array.shape[2:] == (4,):
        return array[:, :, [2, 1, 0, 3]]
    return array[:, :, ::-1] if array.shape[2:] == (3,) else array


def in_whole_rows(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """With each row in one piece. Of a mirrored or turned view, NumPy's own copy would move three bytes at a time."""
    if pixels[0].flags.c_contiguous:
        return pixels
    packed = np.empty(pixels.shape, np.uint8)
    for top in range(0, len(pixels), _ROWS_IN_CACHE):
        for channel in range(pixels.shape[2]):
            packed[top : top + _ROWS_IN_CACHE, :, channel] = pixels[top : top + _ROWS_IN_CACHE, :, channel]
    return packed


def _without_idle_alpha(array: NDArray[Any]) -> NDArray[Any]:
    is_opaque = array.shape[2:] == (4,) and array.dtype == np.uint8 and array[:, :, 3].min(initial=255) == 255
    return array[:, :, :3] if is_opaque else array


def load_8_bits(image: Image.Image, name: str, any_exposure: bool) -> Image.Image:
    """The image decoded, with 8 bits a channel. Pillow's own conversion clips at 255, which turns most of it white."""
    deep_colour = any(_DEEP_COLOUR.search(str(tile[3])) for tile in getattr(image, "tile", ()))
    image.load()
    if image.mode not in _DEEP_MODES:
        if deep_colour:
            low, high = max(ImageStat.Stat(image).extrema, key=np.ptp)
            if (high - low) << 8 <= _LEAST_DEEP_SPAN:
                raise _too_narrow(name, low << 8, (high << 8) + 255)
        return image
    pixels = np.asarray(image)
    is_16_bits = image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM")
    shallow = Image.fromarray((_from_16_bits if is_16_bits else _to_uint8)(pixels, name, any_exposure))
    shallow.info["icc_profile"] = image.info.get("icc_profile")
    return shallow


def to_grey_or_rgb(image: Image.Image) -> Image.Image:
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


def _to_uint8(array: NDArray[Any], name: str, any_exposure: bool) -> NDArray[np.uint8]:
    if array.dtype == np.uint8:
        return array
    kind = array.dtype.kind
    if kind not in "buif":
        raise PictureError(f"An array of {array.dtype} holds no pixels. Give uint8, 0 to 255.")
    low, high = array.min(), array.max()
    if kind in "bf" and low >= 0 and high <= 1:
        return np.asarray(np.rint(array * np.float32(255)), np.uint8)
    if kind == "u" and array.itemsize == 2 and high > 255:
        return _from_16_bits(array, name, any_exposure)
    # Whole numbers that stop at 1 could be a mask or a nearly black picture.
    if low >= 0 and high <= 255 and high != 1 and (kind != "f" or (array == np.rint(array)).all()):
        return array.astype(np.uint8)
    raise PictureError(
        f"{name} has {array.dtype} pixels whose range is unclear: they run from {low:g} to {high:g}. "
        "Give uint8 from 0 to 255, or floats from 0 to 1."
    )


def _from_16_bits(array: NDArray[Any], name: str, any_exposure: bool) -> NDArray[np.uint8]:
    """One scale for all pictures: stretching each would make a warm scene and a cold one alike."""
    low, high = int(array.min()), int(array.max())
    if any_exposure:
        return np.asarray(array >> max(high.bit_length() - 8, 0), np.uint8)
    if 0 < high - low < _LEAST_DEEP_SPAN:
        raise _too_narrow(name, low, high)
    return np.asarray(array >> 8, np.uint8)


def _too_narrow(name: str, low: int, high: int) -> PictureError:
    return PictureError(
        f"{name} is a 16-bit picture that uses only {low:,} to {high:,} of 0 to 65,535, so next to nothing of it "
        "would be left in 8 bits. Convert your pictures to 8 bits, mapping the same range to 0..255 in all of them."
    )
