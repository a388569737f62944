import io
import os
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from edgecnn_runtime import PictureError
from edgecnn_runtime.pictures import find_pictures, picture_shape, read_picture
from edgecnn_runtime.preprocessing import prepare
from runtime.shape_models import draw, encode

UPRIGHT = draw("ring", (60, 40), (4, 4, 30, 22), 5, mode="L")
PIXELS = np.asarray(UPRIGHT)
FORMATS = ["PNG", "JPEG", "WEBP", "BMP", "TIFF", "GIF", "AVIF", "PPM"]


def assert_reads_as_upright(picture, tolerance=0.0):
    pixels = np.asarray(read_picture(picture).convert("L"), float)
    assert pixels.shape == PIXELS.shape
    assert np.abs(pixels - PIXELS).mean() <= tolerance


def heic(image):
    pillow_heif, file = pytest.importorskip("pillow_heif"), io.BytesIO()
    pillow_heif.encode(image.mode, image.size, image.tobytes(), file, quality=95, exif=image.info.get("exif"))
    return file.getvalue()


@pytest.mark.parametrize("format", [*FORMATS, "HEIC"])
def test_each_format_is_read_whatever_its_extension(format, tmp_path):
    path = tmp_path / "picture.jpg"
    path.write_bytes(
        heic(UPRIGHT)
        if format == "HEIC"
        else encode(UPRIGHT, format, **{"quality": 95} if format in ("JPEG", "WEBP", "AVIF") else {})
    )
    assert_reads_as_upright(path, tolerance=1)


@pytest.mark.parametrize("content", [encode(UPRIGHT, "AVIF", quality=95), None], ids=["AVIF", "HEIC"])
def test_avif_and_heic_are_told_apart_under_the_brand_that_they_share(content):
    content = content or heic(UPRIGHT)
    assert_reads_as_upright(content[:8] + b"mif1" + content[12:], tolerance=1)


# How the EXIF standard says that each orientation stores an upright picture.
STORED = {
    1: PIXELS,
    2: PIXELS[:, ::-1],
    3: PIXELS[::-1, ::-1],
    4: PIXELS[::-1],
    5: PIXELS.T,
    6: PIXELS.T[::-1],
    7: PIXELS.T[::-1, ::-1],
    8: PIXELS.T[:, ::-1],
}


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIC"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_exif_orientation_comes_upright(orientation, format, tmp_path):
    stored, exif, path = Image.fromarray(STORED[orientation]), Image.Exif(), tmp_path / "picture"
    exif[0x0112] = orientation
    stored.info["exif"] = exif.tobytes()
    path.write_bytes(heic(stored) if format == "HEIC" else encode(stored, format, exif=exif))
    assert_reads_as_upright(path, tolerance=2)
    assert picture_shape(path)[:2] == (40, 60)
    if format != "HEIC":
        assert_reads_as_upright(Image.open(io.BytesIO(path.read_bytes())), tolerance=2)


@pytest.mark.parametrize(
    ("mode", "format"), [("P", "PNG"), ("1", "PNG"), ("CMYK", "TIFF"), ("LA", "PNG"), ("F", "TIFF")]
)
def test_each_mode_is_read(mode, format):
    assert_reads_as_upright(encode(UPRIGHT.convert(mode), format))


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM"])
def test_16_bit_greys_are_scaled_and_not_clipped(format):
    ramp = np.arange(256, dtype=np.uint16).reshape(16, 16)
    np.testing.assert_array_equal(read_picture(encode(Image.fromarray(ramp * 257), format)), ramp)


def colour_png(grey):
    """Pillow writes no 16-bit colour."""
    rows = b"".join(b"\0" + row.repeat(3).astype(">u2").tobytes() for row in grey)
    chunks = b"IHDR" + struct.pack(">II5B", *grey.shape[::-1], 16, 2, 0, 0, 0), b"IDAT" + zlib.compress(rows), b"IEND"
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


DEEP_FORMS = {
    "PNG": lambda grey: encode(Image.fromarray(grey), "PNG"),
    "TIFF": lambda grey: encode(Image.fromarray(grey), "TIFF"),
    "PGM": lambda grey: b"P5 %d %d 65535\n" % grey.shape[::-1] + grey.astype(">u2").tobytes(),
    "array": lambda grey: grey,
    "colour PNG": colour_png,
    "colour PPM": lambda grey: b"P6 %d %d 65535\n" % grey.shape[::-1] + grey.repeat(3).astype(">u2").tobytes(),
}
MARKS = (PIXELS > 127).astype(np.uint16)


@pytest.mark.parametrize("form", DEEP_FORMS)
@pytest.mark.parametrize("level", [0, 40, 200])
def test_a_16_bit_level_is_the_same_grey_in_every_picture(form, level):
    picture = DEEP_FORMS[form]((level + 20 * MARKS) * 257)
    np.testing.assert_array_equal(prepare(picture, (40, 60, 1), "resize")[..., 0], level + 20 * MARKS)


@pytest.mark.parametrize("form", DEEP_FORMS)
@pytest.mark.parametrize(("low", "high"), [(29_500, 29_650), (0, 4_000), (100, 1_000)])
def test_a_16_bit_picture_that_8_bits_would_wipe_out_is_refused(form, low, high):
    with pytest.raises(PictureError, match=r"16-bit picture that uses only .* the same range"):
        prepare(DEEP_FORMS[form](low + (high - low) * MARKS), (28, 28, 1), "resize")


def test_a_netpbm_picture_is_scaled_by_the_depth_that_it_declares():
    assert_reads_as_upright(b"P5 60 40 4095\n" + np.rint(PIXELS / 255 * 4095).astype(">u2").tobytes())


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
@pytest.mark.parametrize("preparation", [("ink",), ("pad", "ink")])
def test_ink_is_found_at_any_bit_depth(bits, preparation):
    deep = DEEP_FORMS["PNG"](PIXELS.astype(np.uint16) << bits - 8)
    np.testing.assert_array_equal(prepare(deep, (28, 28, 1), *preparation), prepare(PIXELS, (28, 28, 1), *preparation))


@pytest.mark.parametrize(("pen", "ground"), [("black", 255), ("white", 0)])
@pytest.mark.parametrize("format", ["PNG", "GIF", "WEBP"])
def test_ink_on_a_clear_canvas_gets_a_ground_that_shows_it(pen, ground, format):
    canvas = draw("ring", pen=pen, ground=(0, 0, 0, 0), mode="RGBA")
    grey = read_picture(encode(canvas, format, lossless=True)).convert("L")
    assert (grey.getpixel((0, 0)), grey.getpixel((78, 150))) == (ground, 255 - ground)


@pytest.mark.parametrize("preprocessing", ["resize", "ink"])
def test_a_path_bytes_a_file_an_image_and_an_array_give_the_same_input(preprocessing, tmp_path):
    image, path, just_written = draw("zed", pen="navy"), tmp_path / "zed.png", io.BytesIO()
    image.save(path)
    image.save(just_written, "PNG")
    array = np.asarray(image)
    forms = [str(path), path.read_bytes(), just_written, image, array, array / 255, array.astype(int), array * 1.0]
    for form in forms:
        np.testing.assert_array_equal(
            prepare(form, (20, 30, 3), preprocessing), prepare(path, (20, 30, 3), preprocessing)
        )


def test_a_pipe_is_read():
    reading, writing = os.pipe()
    os.write(writing, encode(UPRIGHT))
    os.close(writing)
    with os.fdopen(reading, "rb"):
        assert_reads_as_upright(f"/dev/fd/{reading}")


def test_pixels_of_the_models_own_shape_pass_through_resize_unchanged():
    np.testing.assert_array_equal(prepare(PIXELS, (40, 60, 1), "resize")[..., 0], PIXELS)


def test_a_large_jpeg_decoded_small_gives_nearly_the_input_of_a_full_decoding():
    content = encode(draw("ring", (2400, 1800), (600, 300, 1700, 1500), 40), "JPEG")
    own = Image.open(io.BytesIO(content))
    for preprocessing in ("resize", "ink"):
        reduced, full = (prepare(form, (28, 28, 1), preprocessing).astype(int) for form in (content, own))
        assert np.abs(reduced - full).mean() < 1
    assert own.size == (2400, 1800)


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (np.zeros((3, 28, 28), np.uint8), "channels last"),
        (np.zeros((1, 28, 28, 1), np.uint8), "predict_many"),
        (np.zeros(784, np.uint8), r"shape \(784,\)"),
        (np.zeros((0, 5), np.uint8), "not one picture"),
        (np.eye(9) * 2 - 1, "from -1 to 1"),
        (np.eye(9) * 2.5, "unclear"),
        (np.eye(9, dtype=int), "unclear"),
        (np.full((9, 9), np.nan), "nan"),
        (np.full((9, 9), "a"), "holds no pixels"),
        ([[0, 1]], "list is not a picture"),
        (io.StringIO("text"), "binary file"),
        (b"", "is empty"),
        (b"%PDF-1.7", "known format"),
        (encode(UPRIGHT)[:60], "cut short"),
        ("absent.png", "absent.png: No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_clearly_a_picture_is_refused_with_the_cause(picture, cause):
    with pytest.raises(PictureError, match=cause):
        read_picture(picture)


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_jpeg_is_read():
    content = encode(draw("ring", (16320, 12240), (4000, 2000, 12000, 10000), 400, mode="L"), "JPEG")
    pixels = prepare(content, (28, 28, 1), "ink")
    assert pixels[14, 14] == 0
    assert pixels[14, 5] > 100


def test_a_picture_past_the_limit_is_refused_from_its_header():
    header = b"IHDR" + struct.pack(">II5B", 16001, 16000, 8, 0, 0, 0, 0)
    small = encode(UPRIGHT)
    with pytest.raises(PictureError, match=r"16001x16000.*256 megapixels"):
        read_picture(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", [*FORMATS, "HEIC"])
def test_a_cut_or_garbled_picture_gives_pixels_or_our_own_error(format):
    whole = heic(UPRIGHT) if format == "HEIC" else encode(UPRIGHT.convert("RGB"), format)
    places = st.integers(0, len(whole) - 1)

    @settings(max_examples=60, derandomize=True, deadline=None, database=None)
    @given(st.none() | places, st.dictionaries(places | st.integers(0, 60), st.integers(0, 255), max_size=4))
    def check(cut, changes):
        damaged = bytes(changes.get(place, byte) for place, byte in enumerate(whole))[:cut]
        try:
            assert prepare(damaged, (28, 28, 1), "ink").shape == (28, 28, 1)
        except PictureError as error:
            assert "\n" not in str(error)

    check()


def test_folders_are_searched_in_order_without_hidden_files_or_loops(tmp_path):
    wanted = ["a/2.PNG", "a/deep/1.jpeg", "b.png"]
    for name in [*wanted, "a/._2.PNG", "a/Thumbs.db", "__MACOSX/b.png", ".cache/c.png", "notes.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a" / "up").symlink_to(tmp_path)
    assert list(find_pictures(tmp_path)) == [tmp_path / name for name in wanted]


@pytest.mark.parametrize(("mode", "channels"), [("L", 1), ("LA", 1), ("1", 1), ("RGB", 3), ("RGBA", 3), ("P", 3)])
def test_the_shape_comes_from_the_header_alone(mode, channels, tmp_path):
    content = encode(UPRIGHT.convert(mode))
    (tmp_path / "cut.png").write_bytes(content[: content.index(b"IDAT") + 8])
    assert picture_shape(tmp_path / "cut.png") == (40, 60, channels)
