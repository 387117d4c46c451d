"""Lets a workload say how its own planning is going, without knowing who is watching."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[str, float, float | None], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def show_progress(label: str, done: float = 0, total: float | None = None) -> None:
    """Show a stage of a workload's own work on the progress bar, if there is one.

    Without a `total`, the bar only shows that something is going on.
    """
    if watcher := _watcher.get():
        watcher(label, done, total)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)
