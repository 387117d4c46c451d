"""The errors that tilesim raises. Each has a `code` that stays the same from release to release."""

import difflib
from collections.abc import Iterable
from typing import Any

from tilesim.text import printable


class TilesimError(Exception):
    """The base of every tilesim error: a stable `code`, and a `message` for people."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return printable(self.message)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.code, self.message), self.__dict__


class InputError(TilesimError, ValueError):
    """A file, option or argument that cannot be used. The command line exits with status 2."""


class KernelError(TilesimError):
    """A fault in a kernel, at `file` and `line` on `core`. The command line exits with status 1."""

    def __init__(
        self,
        code: str,
        message: str,
        *,
        file: str = "",
        line: int = 0,
        core: tuple[int, int] = (0, 0),
        kernel: str = "",
        cycle: int = 0,
    ) -> None:
        super().__init__(code, message)
        self.file = file
        self.line = line
        self.core = core
        self.kernel = kernel
        self.cycle = cycle
        self.warnings: list[KernelWarning] = []  # that its session had found by then


class KernelWarning(KernelError, UserWarning):  # noqa: N818
    """Something in a kernel that a card may get wrong. It is warned of, and the run goes on."""


def suggest(name: object, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to a wrong one, or else lists them all."""
    names = list(valid)
    nearest = difflib.get_close_matches(str(name), names, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."
