"""A trick for methods that several classes share and that run millions of times."""

from types import FunctionType


def own_copies(subclass: type, *methods: str) -> None:
    """Give a subclass its own copy of the code of these inherited methods.

    CPython tunes each attribute access in a function to the one type that it sees there. Code that
    serves several classes in turn is never tuned, and takes about twice as long.
    """
    for name in methods:
        shared = getattr(subclass, name)
        code = shared.__code__.replace()
        setattr(
            subclass,
            name,
            FunctionType(code, shared.__globals__, name, shared.__defaults__, shared.__closure__),
        )
