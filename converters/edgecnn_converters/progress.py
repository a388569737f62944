"""Lets a long loop say how far it is, to whoever has asked to hear."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Observer = Callable[[str | None, int, int], None]
"""Takes what the loop does, unless that is part of the step at hand; the items done; and the number of items."""

_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


@contextlib.contextmanager
def observed_by(observer: Observer) -> Iterator[None]:
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


def report(done: int, total: int, text: str | None = None) -> None:
    if observer := _observer.get():
        observer(text, done, total)


def tracked(items: Sequence[Item], text: str | None = None) -> Iterator[Item]:
    for done, item in enumerate(items):
        report(done, len(items), text)
        yield item
