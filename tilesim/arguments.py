"""Checks of the arguments that public functions have in common."""

from collections.abc import Collection, Iterable
from numbers import Integral
from typing import Any

from tilesim.errors import InputError, suggest


def whole_number(value: Any, subject: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError("bad_value", f"{subject} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def two_sides(value: Any, subject: str) -> tuple[int, int]:
    """A height and a width."""
    sides = list(value) if isinstance(value, Iterable) else []
    if len(sides) != 2:
        raise InputError("bad_value", f"{subject} must be (height, width), not {value!r}.")
    height, width = (whole_number(side, f"Each side of {subject}") for side in sides)
    return height, width


def block_sides(block: Any) -> tuple[int, int]:
    """The height and width of a block that is given by both, or by one side for a square."""
    return two_sides(block if isinstance(block, Iterable) else (block, block), "block")


def check_choice(name: str, value: str, valid: Collection[str]) -> None:
    if value not in valid:
        raise InputError(f"unknown_{name}", f"There is no {name} '{value}'. {suggest(value, valid)}")
