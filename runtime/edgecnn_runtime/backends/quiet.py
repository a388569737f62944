"""Keeping native libraries from writing to the host's standard error while a model loads."""

import contextlib
import os
import threading
from collections.abc import Iterator
from typing import IO

_STDERR = 2
_one_at_a_time = threading.Lock()
if hasattr(os, "register_at_fork"):  # A child forked meanwhile would stay silenced, and locked out, for good.
    os.register_at_fork(
        before=_one_at_a_time.acquire, after_in_parent=_one_at_a_time.release, after_in_child=_one_at_a_time.release
    )


@contextlib.contextmanager
def native_stderr_silenced() -> Iterator[None]:
    with open(os.devnull, "wb") as nowhere, native_stderr_to(nowhere):  # noqa: PTH123
        yield


@contextlib.contextmanager
def native_stderr_to(file: IO[bytes]) -> Iterator[None]:
    """This affects the whole process, so it belongs around single short calls."""
    with _one_at_a_time:
        original = os.dup(_STDERR)
        os.dup2(file.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(original, _STDERR)
            os.close(original)
