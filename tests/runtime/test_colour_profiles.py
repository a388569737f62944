import struct

import numpy as np
import pytest
from PIL import Image, ImageCms

from edgecnn_runtime.pictures import read_picture
from runtime.shape_models import encode

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# Display P3 has sRGB's curve. Its primaries in XYZ under D50, and linear sRGB in terms of them, are published figures.
P3_PRIMARIES = {
    b"rXYZ": (0.5151, 0.2412, -0.0011),
    b"gXYZ": (0.2920, 0.6922, 0.0419),
    b"bXYZ": (0.1571, 0.0666, 0.7841),
}
SRGB_TO_P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
COLOURS = (
    np.array([[[230, 60, 50], [60, 200, 80], [50, 70, 220], [128, 128, 128]]], np.uint8).repeat(16, 0).repeat(16, 1)
)


def display_p3():
    profile = bytearray(SRGB)
    for tag, primary in P3_PRIMARIES.items():
        (start,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, start + 8, *(round(value * 65536) for value in primary))
    return bytes(profile)


def in_p3(pixels):
    linear = ((pixels / 255 + 0.055) / 1.055) ** 2.4 @ SRGB_TO_P3.T
    return Image.fromarray(np.rint((1.055 * linear ** (1 / 2.4) - 0.055) * 255).astype(np.uint8))


def error(picture):
    return np.abs(np.asarray(read_picture(picture), int) - COLOURS)[8, 8::16].max()


@pytest.mark.parametrize(
    ("format", "mode"), [("JPEG", "RGB"), ("PNG", "RGB"), ("PNG", "RGBA"), ("WEBP", "RGB"), ("TIFF", "RGB")]
)
def test_a_display_p3_picture_gives_the_srgb_pictures_pixels(format, mode):
    stored = in_p3(COLOURS).convert(mode)
    options = {"JPEG": {"quality": 100}, "WEBP": {"lossless": True}}.get(format, {})
    assert error(encode(stored, format, **options)) > 20
    tagged = encode(stored, format, icc_profile=display_p3(), **options)
    assert error(tagged) <= 3
    assert error(read_picture(tagged)) <= 3  # Not converted twice.


@pytest.mark.parametrize("profile", [SRGB, SRGB[:200], b"no profile"])
def test_srgb_or_a_damaged_profile_changes_nothing(profile):
    assert error(encode(Image.fromarray(COLOURS), icc_profile=profile)) == 0


@pytest.mark.parametrize("mode", ["L", "CMYK"])
def test_a_profile_left_over_from_another_mode_changes_nothing(mode):
    picture = Image.fromarray(COLOURS).convert(mode)
    tagged, plain = encode(picture, "TIFF", icc_profile=display_p3()), encode(picture, "TIFF")
    np.testing.assert_array_equal(read_picture(tagged), read_picture(plain))
