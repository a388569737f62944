"""Working through a stream of pictures on several threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_AHEAD_PER_WORKER = 4
# A smaller file is mostly Python's work, where threads only fight over the interpreter's lock.
_BYTES_WORTH_A_THREAD = 20_000


def map_in_order(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int,
    worth_a_thread: Callable[[Item], bool] = lambda item: True,
) -> Iterator[Result]:
    """Like `Executor.map`, but reads only a few items ahead, so that an endless stream takes constant memory."""
    if workers == 1:
        yield from map(function, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Callable[[], Result]] = deque()
        for item in items:
            pending.append(pool.submit(function, item).result if worth_a_thread(item) else partial(function, item))
            if len(pending) >= workers * _AHEAD_PER_WORKER:
                yield pending.popleft()()
        while pending:
            yield pending.popleft()()


def is_large_file(path: Path, least_bytes: int = 0) -> bool:
    try:
        return path.stat().st_size >= max(least_bytes, _BYTES_WORTH_A_THREAD)
    except OSError:  # Whoever reads it will say what is wrong.
        return False


def default_workers() -> int:
    """The cores that this process may use, up to the few that decoding pictures keeps busy."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, 8)
