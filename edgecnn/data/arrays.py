"""Images held in an array, in whichever layout and range they were saved."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.split import Digests, Indices, Pixels, Split, pixel_digests
from edgecnn.data.storage import in_chunks, rows_of
from edgecnn.errors import DataError
from edgecnn_runtime.card import Preprocessing, Shape
from edgecnn_runtime.parallel import default_workers, map_in_order
from edgecnn_runtime.preprocessing import prepare_alike

# How far resampling may have pushed a float pixel outside its range.
_ROUNDING = 1e-3
# More would no longer fit into a core's cache.
_PREPARED_AT_ONCE = 8


def describe(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


@dataclass(frozen=True, eq=False)
class ArrayImages:
    values: NDArray[Any]
    """NHWC, in the type that they were saved in."""
    scale: int
    """What brings the values to 0..255."""
    origin: str
    title: str
    names: NDArray[np.str_] | None = None

    @classmethod
    def of(cls, values: NDArray[Any], origin: str, title: str) -> Self:
        """Images from an array as it was saved: flat, grey, channels first or last; 0..1 or 0..255."""
        if values.dtype.kind not in "buif":
            raise DataError(f"{origin} holds {values.dtype} values where pixels should be. Save them as numbers.")
        if not values.size:
            raise DataError(f"{origin} holds no images.")
        values = _channels_last(values, origin)
        return cls(values, _scale_of(values, origin), origin, title)

    def __len__(self) -> int:
        return len(self.values)

    def name(self, index: int) -> str:
        return f"{self.title} {index}" if self.names is None else str(self.names[index])

    def shapes(self, indices: Indices) -> Iterator[Shape]:
        _, height, width, channels = self.values.shape
        yield height, width, channels

    def read(self, indices: Indices, shape: Shape, preprocessing: Preprocessing, adapt: bool) -> Pixels:
        pixels = self._as_bytes(rows_of(self.values, indices))
        if pixels.shape[1:] == shape and preprocessing != "ink":
            return pixels
        if pixels.shape[1:] != shape and not adapt:
            raise DataError(
                f"{self.origin} holds {describe(pixels.shape[1:])} images, and the model takes {describe(shape)}. "
                "Use data of the model's shape, or picture files, which are resized."
            )
        groups = (pixels[start : start + _PREPARED_AT_ONCE] for start in range(0, len(pixels), _PREPARED_AT_ONCE))
        prepared = map_in_order(lambda group: prepare_alike(group, shape, preprocessing), groups, default_workers())
        return np.stack(list(chain.from_iterable(prepared)))

    def digests(self, indices: Indices) -> Digests:
        return self._digests[indices]

    @cached_property
    def _digests(self) -> Digests:
        return pixel_digests(map(self._as_bytes, in_chunks(self.values)))

    def content(self) -> Iterator[bytes]:
        yield describe(self.values.shape).encode()
        for chunk in in_chunks(self.values):
            yield self._as_bytes(chunk).tobytes()

    def _as_bytes(self, values: NDArray[Any]) -> Pixels:
        if values.dtype.kind == "f" or self.scale != 1:
            values = np.rint(values.astype(np.float32) * self.scale).clip(0, 255)
        return np.asarray(values, np.uint8)


def split_of(
    images: Pixels, truth: NDArray[np.int64] | None = None, title: str = "image", names: NDArray[np.str_] | None = None
) -> Split:
    """Pixels that are already in memory."""
    return Split(ArrayImages(images, 1, title, title, names), np.arange(len(images)), truth)


def _channels_last(values: NDArray[Any], origin: str) -> NDArray[Any]:
    match values.shape:
        case (count, size) if size > 1 and math.isqrt(size) ** 2 == size:
            return values.reshape(count, math.isqrt(size), math.isqrt(size), 1)
        case (_, size):
            raise DataError(
                f"{origin} has {size} values for each image, which is not a square grey picture. "
                "Save other sizes and colour as an .npz of N x height x width x channels."
            )
        case (_, _, _):
            return values[..., None]
        case (_, _, _, 1 | 3):
            return values
        case (_, 1 | 3, _, _):
            return values.transpose(0, 2, 3, 1)
    raise DataError(
        f"{origin} holds an array of shape {describe(values.shape)}, which is not a set of grey or RGB images. "
        "Save them as N x height x width, or N x height x width x 3."
    )


def _scale_of(values: NDArray[Any], origin: str) -> int:
    ranges = [(chunk.min(), chunk.max()) for chunk in in_chunks(values)]
    low, high = float(np.min(ranges)), float(np.max(ranges))
    if not math.isfinite(high - low):
        raise DataError(f"{origin} has pixels that are NaN or infinite. Remove or mend those images.")
    if low >= -_ROUNDING and high <= 1 + _ROUNDING:
        return 255
    # Fractions that reach only a little above 1 were scaled some other way. Read as 0..255 they would be black.
    if low >= -_ROUNDING and high < 255.5 and (high > 32 or not np.any(next(in_chunks(values)) % 1)):
        return 1
    raise DataError(
        f"{origin} has pixels from {low:g} to {high:g}. Save them as 0..255 or 0..1, without other normalization."
    )
