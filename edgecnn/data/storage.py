"""Moves arrays about in chunks, so that memory stays bounded however large they are."""

import gzip
import math
import mmap
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray

from edgecnn.errors import DataError
from edgecnn_runtime.errors import first_line

IN_MEMORY_BYTES = 256 << 20
CHUNK_VALUES = 1 << 22


def chunks_of(count: int, item_shape: tuple[int, ...]) -> Iterator[slice]:
    step = max(1, CHUNK_VALUES // max(1, math.prod(item_shape)))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def collect(chunks: Iterable[NDArray[Any]], item_shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The chunks as one array: in memory if it is small, else mapped from a file that goes when the array does."""
    count = 0
    with tempfile.TemporaryFile() as spool:
        for chunk in chunks:
            count += len(chunk)
            try:
                spool.write(np.ascontiguousarray(chunk, dtype).tobytes())
                spool.flush()
            except OSError as error:
                raise DataError(
                    f"The data does not fit into {tempfile.gettempdir()}: {error.strerror}. "
                    "Set TMPDIR to a folder with more room."
                ) from error
        if spool.tell() > IN_MEMORY_BYTES:
            return np.memmap(spool, dtype, "r", shape=(count, *item_shape))
        spool.seek(0)
        return np.fromfile(spool, dtype).reshape(count, *item_shape)


def rows_of(array: NDArray[Any], rows: slice | NDArray[np.integer[Any]]) -> NDArray[Any]:
    """A copy of some rows. The pages of a mapped array are handed back, or they would pile up in this process."""
    copy = np.array(array[rows])
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, mmap.mmap) and not array.flags.writeable and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)
    return copy


def in_chunks(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    return (rows_of(array, chunk) for chunk in chunks_of(len(array), array.shape[1:]))


def read_array(stream: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The raw values that fill the rest of a stream. Nothing is allocated on the word of a header."""
    count, item_shape = shape[0], shape[1:]

    def chunks() -> Iterator[NDArray[Any]]:
        for chunk in chunks_of(count, item_shape):
            size = (chunk.stop - chunk.start) * math.prod(item_shape) * dtype.itemsize
            if len(content := stream.read(size)) < size:
                raise EOFError("it ends before its last value")
            yield np.frombuffer(content, dtype).reshape(-1, *item_shape)

    if not 0 < math.prod(item_shape) <= 16 * CHUNK_VALUES:
        raise ValueError(f"it declares images of shape {item_shape}")
    array = collect(chunks(), item_shape, dtype)
    # Reading to the end is also what makes gzip and zip verify their checksums.
    if stream.read(1):
        raise ValueError("it holds more than its header says")
    return array


@contextmanager
def open_file(path: Path) -> Iterator[IO[bytes]]:
    """A data file's bytes, unzipped if its name ends in .gz. What goes wrong in reading them names the file."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield cast(IO[bytes], stream)
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except PermissionError as error:
        raise DataError(f"{path} cannot be read: permission denied.") from error
    except (OSError, EOFError, ValueError, RuntimeError, TokenError, zlib.error, zipfile.BadZipFile) as error:
        raise DataError(f"{path} is damaged: {first_line(error)}. Download or save it again.") from error
