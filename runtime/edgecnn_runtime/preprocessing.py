"""From a picture to a model's input. Training, parity and serving all come through here, so they cannot differ."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edgecnn_runtime.card import Preprocessing, Shape
from edgecnn_runtime.ink import WORKING_SIDE, isolate_ink
from edgecnn_runtime.pictures import Picture, read_picture

# JPEG's reduced decoding is a coarse filter, so it stops well above the size that is wanted.
_LEAST_DECODED_SIDE = 256


def prepare(picture: Picture, shape: Shape, preprocessing: Preprocessing) -> NDArray[np.uint8]:
    """Pixels of the given height, width and channels. Under `ink`, a blank picture gives zeros."""
    image = read_picture(picture, least_side=max(_LEAST_DECODED_SIDE, 2 * max(shape)))
    return _METHODS[preprocessing](image, shape)


def _resize(image: Image.Image, shape: Shape) -> NDArray[np.uint8]:
    height, width, channels = shape
    resized = image.resize((width, height), Image.Resampling.BILINEAR)
    return np.array(resized.convert("L" if channels == 1 else "RGB")).reshape(shape)


def _ink(image: Image.Image, shape: Shape) -> NDArray[np.uint8]:
    height, width, channels = shape
    working = image.resize((WORKING_SIDE, WORKING_SIDE), Image.Resampling.BICUBIC)
    pixels = np.asarray(working, np.float32).reshape(1, WORKING_SIDE, WORKING_SIDE, -1)
    ink = isolate_ink(pixels, (height, width), aspect=image.width / image.height)
    return np.asarray(np.rint(ink[0]), np.uint8).repeat(channels, axis=2)


_METHODS = {"resize": _resize, "ink": _ink}
