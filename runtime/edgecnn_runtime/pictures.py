"""Finding picture files, and reading any picture as upright 8-bit pixels."""

import contextlib
import io
import os
import re
import struct
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from numpy import ndarray
from numpy.typing import NDArray
from PIL import Image

from edgecnn_runtime.card import Shape
from edgecnn_runtime.colour_profiles import to_srgb
from edgecnn_runtime.errors import EdgecnnError, MissingExtraError, PictureError, first_line, require_extra
from edgecnn_runtime.pixels import GREY_MODES, array_to_image, load_8_bits

Picture = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | NDArray[Any]

MAX_PIXELS = 256_000_000
PICTURE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".avif", ".heic", ".heif"}
    | {".pbm", ".pgm", ".ppm", ".pnm"}
)

_PLUGINS = ("Jpeg", "Png", "WebP", "Bmp", "Gif", "Tiff", "Ppm", "Avif")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_LEFT_BY_SYSTEMS = re.compile(
    r"(__macosx|@eadir|\$recycle\.bin|system volume information|thumbs\.db|desktop\.ini|icon\r)$"
    r"|\.(_|@|git|svn|hg|dvc|ipynb|cache|venv|thumb|trash|apple|picasa|sync|ds_store)",
    re.IGNORECASE,
)
# A name such as '.22 LR' or '.NET' is a person's. What tools hide is named as '.git' and '.Trash' are.
_DOTTED_NAME = re.compile(r"\.(\d|[A-Z]{2,}( |$))")
_ORIENTATION_TAG = 0x0112
_UPRIGHTING = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)
_PNG_OPENING = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_START_OF_SCAN = b"\xff\xda"
# Decoders keep something for each row and column, which outweighs the pixels of a thinner strip.
_THINNEST_COUNTED = 16
# libjpeg leaves its fast Huffman decoder near the end of each piece that it is given.
_BYTES_A_READ = 1 << 22


def find_pictures(folder: str | os.PathLike[str], others: list[Path] | None = None) -> Iterator[Path]:
    """The picture files in and under a folder, sorted by name.

    What is passed over is added to `others`: other files, and hidden pictures, but not what systems and tools leave.
    """
    return _walk(Path(folder), frozenset(), others)


def _walk(folder: Path, ancestors: frozenset[Path], others: list[Path] | None) -> Iterator[Path]:
    if (real := folder.resolve()) in ancestors:  # A link that leads back up.
        return
    with os.scandir(folder) as entries:
        listing = sorted((entry.name, entry.is_dir()) for entry in entries if not _LEFT_BY_SYSTEMS.match(entry.name))
    for name, is_folder in listing:
        path = folder / name
        if _is_hidden(name, folder):
            if others is not None:
                others += filter(_has_picture_suffix, sorted(path.rglob("*")) if is_folder else [path])
        elif is_folder:
            yield from _walk(path, ancestors | {real}, others)
        elif _has_picture_suffix(path):
            yield path
        elif others is not None:
            others.append(path)


def _has_picture_suffix(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


def _is_hidden(name: str, folder: Path) -> bool:
    if not name.startswith(".") or _DOTTED_NAME.match(name):
        return False
    return not (_DOTTED_NAME.match(folder.name) and name.startswith(folder.name))


def picture_shape(path: str | os.PathLike[str]) -> Shape:
    """Upright height and width, and 1 or 3 channels, from the header alone."""
    with _opened(path) as image:
        width, height = image.size
        # Pillow gives a TIFF's size upright already. Its PNG reader's own getexif would decode the pixels.
        if image.format != "TIFF" and Image.Image.getexif(image).get(_ORIENTATION_TAG) in _SIDEWAYS:
            width, height = height, width
        return height, width, 1 if image.mode in GREY_MODES else 3


def decoded_pixels(content: bytes, least_side: int) -> int:
    """How many pixels `read_picture` will hold in memory, from the header alone."""
    if content.startswith(_PNG_OPENING) and len(content) >= len(_PNG_OPENING) + 8:
        # Pillow fills an animated PNG's whole canvas on opening it.
        width, height = struct.unpack_from(">II", content, len(_PNG_OPENING))
    else:
        with _opened(content) as image:
            if _is_jpeg_of_one_scan(image, content):
                image.draft(None, (least_side, least_side))
            width, height = image.size
    return int(max(width, _THINNEST_COUNTED) * max(height, _THINNEST_COUNTED))


def _is_jpeg_of_one_scan(image: Any, content: bytes) -> bool:
    """Of any other JPEG, libjpeg keeps every coefficient until the last scan, whatever size is asked for."""
    if image.format not in ("JPEG", "MPO") or image.info.get("progressive"):
        return False
    # Pillow has read to the end of the first scan's header, which has 8 bytes, and 2 for each channel in the scan.
    return content.startswith(_START_OF_SCAN, image.fp.tell() - 8 - 2 * image.layers)


def read_picture(picture: Picture, least_side: int | None = None, *, any_exposure: bool = False) -> Image.Image:
    """An upright, opaque sRGB image in mode L or RGB. A large JPEG may come reduced, down to `least_side`.

    With `any_exposure` only contrast matters, so a 16-bit picture keeps the highest 8 bits that it uses.
    """
    if isinstance(picture, ndarray):
        picture = array_to_image(picture, any_exposure)
    with _opened(picture) as image:
        if least_side and image is not picture:  # A caller's own image is left as it is.
            image.draft(None, (least_side, least_side))
        plain = to_srgb(load_8_bits(image, _name_of(picture), any_exposure))
        uprighting = _UPRIGHTING.get(image.getexif().get(_ORIENTATION_TAG, 1))
        return plain if uprighting is None else plain.transpose(uprighting)


def _name_of(picture: Picture) -> str:
    return os.fspath(picture) if isinstance(picture, str | os.PathLike) else "The picture"


@contextlib.contextmanager
def _opened(picture: Picture) -> Iterator[Image.Image]:
    """The image with its header read. Whatever goes wrong with it in the block becomes a PictureError."""
    name = _name_of(picture)
    try:
        with contextlib.ExitStack() as files:
            image = picture if isinstance(picture, Image.Image) else _read_header(_as_file(picture, files), name)
            if not 0 < image.width * image.height <= MAX_PIXELS:
                raise PictureError(
                    f"{name} is {image.width}x{image.height} pixels. "
                    f"Give one between 1 pixel and {MAX_PIXELS // 10**6} megapixels."
                )
            yield image
    except EdgecnnError:
        raise
    except Image.DecompressionBombError as error:
        raise PictureError(f"{name} is too large for Pillow in this format. Scale it down, or save a JPEG.") from error
    except Exception as error:  # Decoders raise many kinds of error on damaged bytes.
        if isinstance(error, OSError) and error.filename:
            raise PictureError(f"{name}: {error.strerror}. Give the path of a picture file.") from error
        raise PictureError(f"{name} is damaged or cut short ({first_line(error)}). Copy or save it again.") from error


def _as_file(picture: object, files: contextlib.ExitStack) -> IO[bytes]:
    if isinstance(picture, str | os.PathLike):
        file = files.enter_context(Path(picture).open("rb"))  # noqa: SIM115
        return file if file.seekable() else io.BytesIO(file.read())
    if hasattr(picture, "read") and not isinstance(picture, io.TextIOBase):
        # From the start, as Pillow reads: a buffer that was just written to stands at its end.
        if hasattr(picture, "seekable") and hasattr(picture, "seek") and picture.seekable():
            picture.seek(0)
        return io.BytesIO(picture.read())
    if isinstance(picture, bytes | bytearray | memoryview):
        return io.BytesIO(picture)
    raise PictureError(
        f"A {type(picture).__name__} is not a picture. Give a path, bytes, a binary file, a PIL image or a NumPy array."
    )


def _read_header(file: IO[bytes], name: str) -> Image.Image:
    """Not `Image.open`: its process-wide size limit refuses a phone's 200 megapixels, and is the host's to set."""
    opening = file.read(32)
    file.seek(0)
    # AVIF shares the container, and may share the first brand.
    if opening[4:8] == b"ftyp" and opening[8:12] in _HEIC_BRANDS and not re.search(b"avi[fs]", opening):
        try:
            require_extra("heic", "pillow_heif", f"{name} is HEIC, which")
        except MissingExtraError as error:
            raise PictureError(str(error)) from None
        from pillow_heif.as_plugin import HeifImageFile

        return HeifImageFile(file)  # type: ignore[no-untyped-call]
    for plugin in _PLUGINS:
        import_module(f"PIL.{plugin}ImagePlugin")
        reader, accepts = Image.OPEN[plugin.upper()]
        if isinstance(answer := accepts and accepts(opening), str):
            raise PictureError(f"{name}: {answer}. Install Pillow from PyPI, or save the picture as PNG or JPEG.")
        if answer:
            image = reader(file, "")
            image.decodermaxblock = _BYTES_A_READ
            return image
    cause = "is not a picture in a known format" if opening else "is empty"
    raise PictureError(f"{name} {cause}. Give a PNG, JPEG, WebP, BMP, TIFF, GIF, AVIF, Netpbm or HEIC file.")
