"""A progress bar on standard error that appears only once the work has taken a while."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.table import Column

from tilesim.cli.output import console
from tilesim.text import printable
from tilesim.workload.progress import Watcher

_PATIENCE_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 10.0


@contextmanager
def progress_bar() -> Iterator[Watcher]:
    """Gives a function `show(label, done, total)`. A log or a pipe gets a plain line now and then."""
    terminal = console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True)),
        progress.BarColumn(bar_width=24),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=terminal,
        transient=True,
        refresh_per_second=5,
        redirect_stdout=console().is_terminal,
    )
    # A task cannot lose its total, so work of unknown length has a task of its own.
    counted, open_ended = bar.add_task("", visible=False), bar.add_task("", total=None, visible=False)
    animated = terminal.is_terminal and not terminal.is_dumb_terminal
    due = time.monotonic() + (_PATIENCE_SECONDS if animated else _SECONDS_BETWEEN_LINES)

    def show(label: str, done: float, total: float | None) -> None:
        nonlocal due
        label = printable(str(label))
        # Work that cannot count its steps may not call again, so it does not wait to be shown.
        if animated and (total is None or time.monotonic() >= due):
            bar.update(counted, description=label, completed=done, total=total, visible=total is not None)
            bar.update(open_ended, description=label, visible=total is None)
            bar.start()
            due = 0
        elif not animated and time.monotonic() >= due:
            terminal.print(f"{label}: {done:,.0f} of {total:,.0f}" if total else label, soft_wrap=True)
            due = time.monotonic() + _SECONDS_BETWEEN_LINES

    try:
        yield show
    finally:
        if animated:
            bar.stop()
