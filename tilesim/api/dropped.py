"""Catching a forgotten `await` on a kernel's own coroutine function, which Python only warns of."""

import gc
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tilesim.api.driver import PythonKernel
from tilesim.api.kernel import NO_STEPS
from tilesim.api.sites import kernel_frames

_NEVER_AWAITED = r"coroutine '.*' was never awaited"


@contextmanager
def catching_dropped_coroutines() -> Iterator[None]:
    """The warning cannot be raised from where it arises, so the kernel's next call raises the fault."""
    collecting = False  # what the garbage collector frees may be anybody's

    def note(phase: str, _: object) -> None:
        nonlocal collecting
        collecting = phase == "start"

    def show(message: Warning | str, *details: Any, **named: Any) -> None:
        if collecting or not (str(message).endswith("was never awaited") and _blame_kernel()):
            show_as_usual(message, *details, **named)

    gc.callbacks.append(note)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("always", _NEVER_AWAITED, RuntimeWarning)
            show_as_usual, warnings.showwarning = warnings.showwarning, show
            yield
    finally:
        gc.callbacks.remove(note)


def _blame_kernel() -> bool:
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code is PythonKernel._steps.__code__:
            k = frame.f_locals["k"]
            droppers = [f for f in kernel_frames() if not f.f_globals["__name__"].endswith("warnings")]
            if droppers and not k._unawaited:
                k._caller.site = droppers[0].f_code, droppers[0].f_lasti
                k._unawaited.append(NO_STEPS)
            return bool(droppers)
    return False
