"""How the functions of this package are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit, typeof

_Function = TypeVar("_Function", bound=Callable[..., Any])

_SOURCES = sorted(Path(__file__).parent.parent.rglob("*.py"))
_CHECKSUM = zlib.crc32(b"".join(source.read_bytes() for source in _SOURCES))
_INTERNAL = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}


def entry_point(function: _Function) -> _Function:
    """Python calls it, always with the same types. It lets other threads run, and is kept on disk."""
    # Numba's cache watches only the function's own file, and not those of the functions that it calls.
    function.__qualname__ += f".{_CHECKSUM:08x}"
    dispatcher = njit(cache=True, nogil=True, no_cfunc_wrapper=True, error_model="numpy")(function)
    machine_code = None

    def call(*arguments: Any) -> Any:
        nonlocal machine_code  # working out the types at every call would take longer than most calls do
        machine_code = machine_code or dispatcher.compile(tuple(map(typeof, arguments)))
        return machine_code(*arguments)

    return cast(_Function, call)


def subroutine(function: _Function) -> _Function:
    """Compiled code calls it."""
    return cast(_Function, njit(**_INTERNAL)(function))


def inlined(function: _Function) -> _Function:
    """It becomes part of its caller, so that its lanes stay in registers."""
    return cast(_Function, njit(forceinline=True, **_INTERNAL)(function))
