"""Scaling with Pillow's antialiased bilinear filter. pic-scale's SIMD code does it wherever there is much to shrink."""

from types import SimpleNamespace

import numpy as np
import pic_scale
from numpy.typing import NDArray
from PIL import Image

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


def size_of(source: Source) -> Size:
    return source.size if isinstance(source, Image.Image) else (source.shape[1], source.shape[0])


def as_image(source: Source) -> Image.Image:
    if isinstance(source, Image.Image):
        return source
    return Image.fromarray(source[:, :, 0] if source.shape[2] == 1 else _packed(source))


def scale(source: Source, size: Size, box: Box | None = None) -> Image.Image:
    """The picture, or the box in it, at the given size."""
    if isinstance(source, np.ndarray) and source.strides[2] < 0 and source.shape[2] == 3:
        # A view of BGR. Its channels are put in order last, when there are few.
        return Image.merge("RGB", scale(source[:, :, ::-1], size, box).split()[::-1])
    left, top, right, bottom = box or (0, 0, *size_of(source))
    across, down = (right - left) / size[0], (bottom - top) / size[1]
    if min(across, down) < LEAST_FAST_FACTOR or max(across, down) > _MOST_FAST_FACTOR:
        return as_image(source).resize(size, Image.Resampling.BILINEAR, box, reducing_gap=3.0)
    whole = round(left), round(top), round(right), round(bottom)
    group = int(down / _FACTOR_LEFT)
    pixels = _average_rows(source, whole, group) if group >= _LEAST_GROUP else _region(source, whole)
    # pic-scale reads only these three of an image, and a real one would cost two more copies.
    mode = "L" if pixels.shape[2] == 1 else "RGB"
    image = SimpleNamespace(mode=mode, size=size_of(pixels), tobytes=np.ascontiguousarray(pixels).tobytes)
    is_slight = min(across, down) < _LEAST_BILINEAR_FACTOR
    scaled: Image.Image = pic_scale.resize(
        image, size, pic_scale.Resampling.MITCHELL if is_slight else pic_scale.Resampling.BILINEAR
    )
    return scaled


def _average_rows(source: Source, box: tuple[int, int, int, int], group: int) -> NDArray[np.uint8]:
    """The box, with each group of rows made one. It goes band by band, so that a large picture is never copied."""
    left, top, right, bottom = box
    groups, left_over = divmod(bottom - top, group)
    bands = []
    for first in range(0, groups, _GROUPS_A_BAND):
        count = min(_GROUPS_A_BAND, groups - first)
        # The few rows that are left over fall between the bands, where they shift nothing.
        start = top + first * group + round(left_over * (first + count / 2) / groups)
        band = _region(source, (left, start, right, start + count * group))
        sums = np.add.reduce(band.reshape(count, group, *band.shape[1:]), axis=1, dtype=np.uint16, initial=group // 2)
        sums //= group
        bands.append(sums.astype(np.uint8))
    return np.concatenate(bands)


def _region(source: Source, box: tuple[int, int, int, int]) -> NDArray[np.uint8]:
    left, top, right, bottom = box
    if isinstance(source, np.ndarray):
        return _packed(source[top:bottom, left:right])
    part = source if box == (0, 0, *source.size) else source.crop(box)
    return np.frombuffer(part.tobytes(), np.uint8).reshape(bottom - top, right - left, -1)


def _packed(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """With each row in one piece. NumPy would copy three bytes at a time, and is far quicker channel by channel."""
    if pixels[0].flags.c_contiguous:
        return pixels
    return np.stack([pixels[:, :, channel] for channel in range(pixels.shape[2])], axis=2)
