"""Remembers what was computed from each picture, by its content, so that the next build does only the new ones."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecnn.data.split import Digests, Indices

_MOST_AGE = 14 * 24 * 3600
_MOST_BYTES = 4 << 30
# A cache that is full, locked, read-only or without a home folder costs time, and nothing else.
_UNUSABLE = (OSError, RuntimeError, sqlite3.Error)


_is_on = ContextVar("is_on", default=False)


@contextmanager
def remembering() -> Iterator[None]:
    """Only the commands that train use the cache. A gate reads every picture itself, and leaves no copy."""
    token = _is_on.set(True)
    try:
        yield
    finally:
        _is_on.reset(token)


def remembered(kind: str, digests: Digests, dtype: type, compute: Callable[[Indices], NDArray[Any]]) -> NDArray[Any]:
    """A flat row for each picture. `compute` gets the new ones' positions, and `kind` names all that it rests on."""
    if not _is_on.get():
        return compute(np.arange(len(digests)))
    kind = f"{_versions()} {kind}"
    keys = [f"{kind} {digest}" for digest in digests.tolist()]
    rows: dict[str, bytes] = {}
    with suppress(*_UNUSABLE), closing(_open()) as store:
        for key in keys:
            rows.update(store.execute("SELECT key, row FROM rows WHERE key = ?", [key]))
    new = [position for position, key in enumerate(keys) if key not in rows]
    if new:
        fresh = {keys[n]: row.tobytes() for n, row in zip(new, compute(np.array(new)).astype(dtype), strict=True)}
        rows |= fresh
        with suppress(*_UNUSABLE), closing(_open()) as store, store:
            store.execute("DELETE FROM rows WHERE made < ?", [time.time() - _MOST_AGE])
            store.executemany("REPLACE INTO rows VALUES (?, ?, ?)", ((k, time.time(), row) for k, row in fresh.items()))
    return np.stack([np.frombuffer(rows[key], dtype) for key in keys])


@cache
def _versions() -> str:
    return " ".join(map(version, ("edgecnn", "pillow", "pic-scale")))


def _open() -> sqlite3.Connection:
    path = os.environ.get("EDGECNN_CACHE", Path.home() / ".cache/edgecnn/pictures.sqlite")
    if path:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        # It holds small copies of the user's photos.
        os.close(os.open(path, os.O_CREAT, 0o600))
    store = sqlite3.connect(path or ":memory:")
    store.executescript(
        f"""PRAGMA auto_vacuum = FULL; PRAGMA max_page_count = {_MOST_BYTES // 4096};
        CREATE TABLE IF NOT EXISTS rows (key TEXT PRIMARY KEY, made REAL, row BLOB);
        CREATE INDEX IF NOT EXISTS ages ON rows (made);"""
    )
    return store
