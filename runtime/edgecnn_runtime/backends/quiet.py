"""Keeping native libraries from writing to the host's standard error while a model loads."""

import contextlib
import os
import threading
from collections.abc import Iterator

_STDERR = 2
_one_at_a_time = threading.Lock()


@contextlib.contextmanager
def native_stderr_silenced() -> Iterator[None]:
    """This affects the whole process, so it belongs around single short calls."""
    with _one_at_a_time, open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        original = os.dup(_STDERR)
        os.dup2(nowhere.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(original, _STDERR)
            os.close(original)
