"""Loaded values that say what the kernel does with them, for the rare loads whose verdict depends on that."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TESTS = "__bool__", "__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"
_SELECTIONS = "__and__", "__rand__", "__rshift__", "__mod__", "__sub__", "__rsub__", "__getitem__"


def watch_tests(tested: Callable[[], None], value: Any) -> Any:
    """The number or array, which calls `tested` if any of it is compared or taken as a condition."""
    if isinstance(value, list):
        return [watch_tests(tested, each) for each in value]
    value = value.item() if isinstance(value, np.generic) else value
    watched = value.view(_WatchedArray) if isinstance(value, np.ndarray) else _NUMBERS[type(value)](value)
    watched.tested = tested
    return watched


def _watching(base: type, tests: tuple[str, ...] = (), selections: tuple[str, ...] = ()) -> Any:
    def method(name: str) -> Callable[..., Any]:
        def call(self: Any, *arguments: Any, **options: Any) -> Any:
            result = getattr(base, name)(self, *arguments, **options)
            if result is NotImplemented or not self.tested:
                return result
            if name in (*_TESTS, *tests):
                self.tested()
                return result
            return watch_tests(self.tested, result)

        return call

    methods = {
        name: method(name) for name in (*_TESTS, *_SELECTIONS, *tests, *selections) if hasattr(base, name)
    }
    return type(base.__name__, (base,), {**methods, "__hash__": base.__hash__, "tested": None})


_NUMBERS = {bool: _watching(int), int: _watching(int), float: _watching(float)}
_WatchedArray = _watching(np.ndarray, ("any", "all"), ("tolist", "item", "min", "max"))


class PartlyWritten(np.ndarray[Any, Any]):
    """An array that calls `used` unless the kernel only picks out elements that are not `unwritten`."""

    unwritten: NDArray[np.bool_]
    used: Callable[[], None]

    @classmethod
    def of(cls, unwritten: NDArray[np.bool_], used: Callable[[], None], values: Any) -> Any:
        if unwritten.all():
            used()
        if unwritten.all() or not unwritten.any():
            return values
        array = values.view(cls)
        array.unwritten, array.used = unwritten, used
        return array

    def __getitem__(self, key: Any) -> Any:
        return PartlyWritten.of(self.unwritten[key], self.used, np.asarray(self)[key])

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*map(_used, inputs), **options)

    def __getattribute__(self, name: str) -> Any:
        is_harmless = name in ("unwritten", "used", "shape", "size", "ndim", "dtype") or name.startswith("__")
        return super().__getattribute__(name) if is_harmless else getattr(_used(self), name)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    __str__ = __repr__


def _used(value: Any) -> Any:
    if not isinstance(value, PartlyWritten):
        return value
    value.used()
    return np.asarray(value)
