"""Loaded values that say what the kernel does with them, for the rare loads whose verdict depends on that."""

from collections.abc import Callable, Iterator
from functools import partialmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TESTS = "__bool__", "__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"
_CONVERSIONS = "__int__", "__float__", "__hash__", "__array_ufunc__", "__array_function__"
_SELECTIONS = "__and__", "__rand__", "__rshift__", "__mod__", "__sub__", "__rsub__", "__getitem__"
_OPERATORS = (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "divmod",
    "lshift",
    "rshift",
    "and",
    "or",
    "xor",
)
_ARITHMETIC = *(f"__{side}{name}__" for name in _OPERATORS for side in ("", "r")), "__neg__", "__pos__"


def watch_tests(tested: Callable[[], None], value: Any) -> Any:
    """The number or array, which calls `tested` if any of it is tested, or converted out of sight."""
    if isinstance(value, list):
        return [watch_tests(tested, each) for each in value]
    value = value.item() if isinstance(value, np.generic) else value
    watched = value.view(_TestedArray) if isinstance(value, np.ndarray) else _TESTED[type(value)](value)
    watched.tell = tested
    return watched


def _watching(base: type, uses: tuple[str, ...], selections: tuple[str, ...] = ()) -> Any:
    """A subclass that calls its `tell` at any of `uses`, and hands that on to the results of `selections`."""

    def method(name: str) -> Callable[..., Any]:
        def call(self: Any, *arguments: Any, **options: Any) -> Any:
            if name == "__array_ufunc__":
                ufunc, how, *inputs = arguments
                options = {key: _plain(value) for key, value in options.items()}
                result = getattr(ufunc, how)(*map(_plain, inputs), **options)
            else:
                result = getattr(base, name)(self, *arguments, **options)
            if result is NotImplemented or not self.tell:
                return result
            if name in uses:
                self.tell()
                return result
            return watch_tests(self.tell, result)

        return call

    names = [name for name in (*uses, *selections) if getattr(base, name, name == "__array_ufunc__")]
    return type(base.__name__, (base,), {**{name: method(name) for name in names}, "tell": None})


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return np.asarray(value) if hasattr(value, "tell") else value


_TESTED = {
    kind: _watching(base, (*_TESTS, *_CONVERSIONS), _SELECTIONS)
    for kind, base in ((bool, int), (int, int), (float, float))
}
_TestedArray = _watching(np.ndarray, (*_TESTS, *_CONVERSIONS), (*_SELECTIONS, "tolist", "item", "min", "max"))
_USED = {kind: _watching(kind, (*_TESTS, *_CONVERSIONS, *_ARITHMETIC)) for kind in (int, float)}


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
        return iter(self.tolist()) if self.ndim == 1 else (self[index] for index in range(len(self)))

    def tolist(self) -> Any:
        numbers = np.asarray(self).astype(object)
        for place in zip(*self.unwritten.nonzero(), strict=True):
            numbers[place] = number = _USED[type(numbers[place])](numbers[place])
            number.tell = self.used
        return numbers.tolist()

    def astype(self, *arguments: Any, **options: Any) -> Any:
        return PartlyWritten.of(self.unwritten, self.used, np.asarray(self).astype(*arguments, **options))

    def _rearranged(self, name: str, *arguments: Any, **options: Any) -> Any:
        mask, values = (getattr(a, name)(*arguments, **options) for a in (self.unwritten, np.asarray(self)))
        return PartlyWritten.of(mask, self.used, values)

    copy: Any = partialmethod(_rearranged, "copy")
    ravel: Any = partialmethod(_rearranged, "ravel")
    reshape: Any = partialmethod(_rearranged, "reshape")

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*map(_used, inputs), **options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return function(*_used(arguments), **{name: _used(value) for name, value in options.items()})

    def __getattribute__(self, name: str) -> Any:
        is_harmless = name in vars(PartlyWritten) or name in _ATTRIBUTES or name.startswith("__")
        return super().__getattribute__(name) if is_harmless else getattr(_used(self), name)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    __str__ = __repr__


_ATTRIBUTES = "unwritten", "used", "shape", "size", "ndim", "dtype"


def _used(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_used, value))
    if not isinstance(value, PartlyWritten):
        return value
    value.used()
    return np.asarray(value)
