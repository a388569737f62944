"""Applying a picture's embedded ICC profile, as browsers and phones do."""

import functools
import io

import numpy as np
from PIL import Image, ImageCms

from edgecnn_runtime.pixels import to_grey_or_rgb

_LEVELS = np.arange(0, 256, 17, dtype=np.uint8)
_SWATCHES = Image.fromarray(np.stack(np.meshgrid(_LEVELS, _LEVELS, _LEVELS), axis=-1).reshape(1, -1, 3))


def to_srgb(image: Image.Image) -> Image.Image:
    """An opaque image in mode L or RGB."""
    profile = image.info.get("icc_profile")
    source = image if profile and image.mode == "CMYK" else to_grey_or_rgb(image)
    transform = _transform(profile, source.mode) if isinstance(profile, bytes) else None
    if transform is None:
        return source.convert("RGB") if source.mode == "CMYK" else source
    converted = transform.apply(source)
    del converted.info["icc_profile"]
    return converted.convert("L") if source.mode == "L" else converted


@functools.lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is sRGB by another name, or that is unreadable, which viewers take for sRGB too."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    swatches = _SWATCHES.convert(mode)
    change = np.asarray(transform.apply(swatches), int) - np.asarray(swatches.convert("RGB"))
    return transform if np.abs(change).max() > 1 else None
