"""Scaling with Pillow's antialiased bilinear filter. pic-scale's SIMD code does it wherever there is much to shrink."""

from types import SimpleNamespace

import numpy as np
import pic_scale
from numpy.typing import NDArray
from PIL import Image

from edgecnn_runtime.pixels import array_to_image, in_whole_rows

Source = Image.Image | NDArray[np.uint8]
"""An image in mode L or RGB, or an array of height x width x 1 or 3, with any strides."""
Size = tuple[int, int]
"""Width and height."""
Box = tuple[float, float, float, float]
"""Left, top, right and bottom."""

LEAST_FAST_FACTOR = 1.25
"""A picture that shrinks less on either side costs little, and Pillow gives it the same pixels on every CPU."""
# Under this factor, pic-scale's bilinear window is a pixel short, and its Mitchell filter is the closer to Pillow's.
_LEAST_BILINEAR_FACTOR = 2.25
# Rows are averaged in groups first, while this factor is left for the filter. Groups of under 3 save no time.
_FACTOR_LEFT, _LEAST_GROUP = 2.5, 3
# Past this, pic-scale's 15-bit weights grow coarse.
_MOST_FAST_FACTOR = 128
_GROUPS_A_BAND = 16

# glibc keeps up to twice the largest block that was ever freed. Without this one, which is never touched, it would
# return a frame's copies to the kernel after each call, and faulting them in again takes longer than scaling.
np.empty(24 << 20, np.uint8)


def size_of(source: Source) -> Size:
    return source.size if isinstance(source, Image.Image) else (source.shape[1], source.shape[0])


def as_image(source: Source) -> Image.Image:
    return source if isinstance(source, Image.Image) else array_to_image(source)


def cut_out(source: Source, box: Box) -> Source:
    """The box, to whole pixels."""
    left, top, right, bottom = map(round, box)
    if isinstance(source, np.ndarray):
        return source[top:bottom, left:right]
    return source if (right - left, bottom - top) == source.size else source.crop((left, top, right, bottom))


def scale(source: Source, size: Size, mode: str | None = None, box: Box | None = None) -> NDArray[np.uint8]:
    """The picture, or the box in it, as height x width x channels. `mode` is L or RGB, or else the picture's own."""
    order = None
    if isinstance(source, np.ndarray) and source.strides[2] < 0 and source.shape[2] == 3:
        # A view of BGR. Its channels are put in order last, when there are few.
        source, order = source[:, :, ::-1], "BGR"
    image = _scaled(source, size, box)
    if mode not in (None, image.mode):
        image, order = (Image.merge("RGB", image.split()[::-1]) if order else image).convert(mode), None
    return np.frombuffer(bytearray(image.tobytes("raw", order or image.mode)), np.uint8).reshape(*size[::-1], -1)


def _scaled(source: Source, size: Size, box: Box | None) -> Image.Image:
    left, top, right, bottom = box = box or (0, 0, *size_of(source))
    across, down = (right - left) / size[0], (bottom - top) / size[1]
    if min(across, down) < LEAST_FAST_FACTOR or max(across, down) > _MOST_FAST_FACTOR:
        return as_image(source).resize(size, Image.Resampling.BILINEAR, box, reducing_gap=3.0)
    group = int(down / _FACTOR_LEFT)
    pixels = _average_rows(source, box, group) if group >= _LEAST_GROUP else _pixels_of(cut_out(source, box))
    # pic-scale reads only these three of an image, and a real one would cost two more copies.
    mode = "L" if pixels.shape[2] == 1 else "RGB"
    image = SimpleNamespace(mode=mode, size=size_of(pixels), tobytes=pixels.reshape(len(pixels), -1).data.tobytes)
    is_slight = min(across, down) < _LEAST_BILINEAR_FACTOR
    scaled: Image.Image = pic_scale.resize(
        image, size, pic_scale.Resampling.MITCHELL if is_slight else pic_scale.Resampling.BILINEAR
    )
    return scaled


def _average_rows(source: Source, box: Box, group: int) -> NDArray[np.uint8]:
    """The box, with each group of rows made one. It goes band by band, so that a large picture is never copied."""
    left, top, right, bottom = map(round, box)
    groups, left_over = divmod(bottom - top, group)
    bands = []
    for first in range(0, groups, _GROUPS_A_BAND):
        count = min(_GROUPS_A_BAND, groups - first)
        # The few rows that are left over fall between the bands, where they shift nothing.
        start = top + first * group + round(left_over * (first + count / 2) / groups)
        band = _pixels_of(cut_out(source, (left, start, right, start + count * group)))
        sums = np.add.reduce(band.reshape(count, group, *band.shape[1:]), axis=1, dtype=np.uint16, initial=group // 2)
        sums //= group
        bands.append(sums.astype(np.uint8))
    return np.concatenate(bands)


def _pixels_of(source: Source) -> NDArray[np.uint8]:
    if isinstance(source, np.ndarray):
        return in_whole_rows(source)
    return np.frombuffer(source.tobytes(), np.uint8).reshape(source.height, source.width, -1)
