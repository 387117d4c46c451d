"""Catching a forgotten `await` on a kernel's own coroutine function, which Python only warns of."""

import dis
import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tilesim.engine.driver import Driver

_NEVER_AWAITED = r"coroutine '.*' was never awaited"


@contextmanager
def catching_dropped_coroutines() -> Iterator[None]:
    """The warning cannot be raised from where it arises, so the kernel's next call raises the fault."""

    def show(message: Warning | str, *details: Any, **named: Any) -> None:
        if not (str(message).endswith("was never awaited") and _blame_kernel()):
            show_as_usual(message, *details, **named)

    with warnings.catch_warnings():
        warnings.filterwarnings("always", _NEVER_AWAITED, RuntimeWarning)
        show_as_usual, warnings.showwarning = warnings.showwarning, show
        yield


def _blame_kernel() -> bool:
    frames = [entry.frame for entry in inspect.stack(context=0)]
    dropper = next(f for f in frames if f.f_globals["__name__"] not in (__name__, "warnings", "_py_warnings"))
    drivers = [frame.f_locals["self"] for frame in frames if frame.f_code is Driver.resume.__code__]
    # Anything but a statement that discards its value may be the collector freeing someone else's.
    if not drivers or dis.opname[dropper.f_code.co_code[dropper.f_lasti]] != "POP_TOP":
        return False
    drivers[0].caller.site = dropper.f_code, dropper.f_lasti
    drivers[0].unawaited.append(iter(()))
    return True
