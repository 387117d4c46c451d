"""A summary of all that a suspended kernel can reach, to tell whether a loop is back where it was."""

import gc
import itertools
from collections.abc import Hashable, Iterable, Iterator
from operator import length_hint
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

_MOST_OBJECTS = 20_000
_UNCHANGING = type, ModuleType, FunctionType, BuiltinFunctionType, CodeType, FrameType


def summary(coroutines: Iterable[Any]) -> Hashable:
    """Of their variables, their loops' iterators and their modules' globals. Too much equals nothing."""
    waiting, seen, found = [], set(), []
    for coroutine in coroutines:
        names = coroutine.cr_frame.f_globals.items()
        waiting += [*gc.get_referents(coroutine), *(value for name, value in names if name[:2] != "__")]
    for each in waiting:
        if len(waiting) > _MOST_OBJECTS:
            return object()
        if isinstance(each, int | float | str | np.generic | itertools.count):
            found.append(repr(each))
        elif isinstance(each, np.ndarray | bytes | bytearray):
            found.append(repr(hash(np.asarray(each).tobytes())))
        elif id(each) not in seen and not _is_outside(each):
            seen.add(id(each))
            found += [repr(length_hint(each))] if isinstance(each, Iterator) else []
            waiting += gc.get_referents(each)
    return tuple(found)


def _is_outside(value: object) -> bool:
    if frame := getattr(value, "gi_frame", None) if isinstance(value, Iterator) else None:
        return str(frame.f_globals.get("__name__")).startswith("tilesim.")
    return isinstance(value, _UNCHANGING) or type(value).__module__.startswith("tilesim.")
