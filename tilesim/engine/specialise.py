"""A trick for methods that several classes share and that run millions of times.

CPython tunes each attribute access in a function to the one type that it sees there. Code that serves
several classes in turn is never tuned, and takes about twice as long.
"""

from collections.abc import Callable
from types import FunctionType
from typing import Any


def own_copy(shared: Any) -> Callable[..., Any]:
    """The same function, with code that is tuned separately."""
    code = shared.__code__.replace()
    return FunctionType(code, shared.__globals__, shared.__name__, shared.__defaults__, shared.__closure__)


def own_copies(subclass: type, *methods: str) -> None:
    """Give a subclass its own copy of each of these inherited methods."""
    for name in methods:
        setattr(subclass, name, own_copy(getattr(subclass, name)))
