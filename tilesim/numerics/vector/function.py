"""What a function of the vector unit is, and how it takes its values from Dst and puts them back."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.arguments import whole_number
from tilesim.errors import InputError, suggest
from tilesim.numerics import compiled
from tilesim.numerics.arithmetic import Arithmetic, Rounding
from tilesim.numerics.formats import CAST_ADVICE, FORMATS, FormatError
from tilesim.numerics.layout import TILE
from tilesim.numerics.words import Words

FLOAT, INTEGER, ANY = "float", "integer", "any"

_KINDS = (FLOAT, *(name for name, format in FORMATS.items() if format.is_integer))
_ROUNDINGS = {rounding.name.lower(): rounding.value for rounding in Rounding}


@dataclass(frozen=True)
class VectorFunction:
    """A function of the vector unit, from `tiles` tiles of Dst and some numbers to one tile.

    `compute` is given the tiles as 32x32 arrays, of float64 or int64, and then a number for each name in
    `scalars`. Floats that it returns are rounded to float32 and stored as the card stores them, and integers
    wrap round. `cost` is cycles a tile, or the name of one of the device's `sfpu` timings.

    `takes` is "float", an integer format, "integer" for any of those, or "any". `gives` is "float" or an
    integer format, and by default what the last tile held. A 16-bit Dst cuts off what it cannot hold, unless
    `rounding` is "even" or "away", which round to bfloat16 first.
    """

    name: str
    compute: Callable[..., Any]
    cost: int | str
    _: KW_ONLY
    tiles: int = 1
    scalars: tuple[str, ...] = ()
    takes: str = FLOAT
    gives: str | None = None
    rounding: str = "none"
    exact: bool = True
    """The card gives these very bits for finite values. If not, it gives a close approximation of its own."""
    approximate: "VectorFunction | None" = None
    """The card's faster and rougher way to the same function."""

    def __post_init__(self) -> None:
        if not callable(self.compute):
            raise InputError("bad_value", f"The vector function {self.name} needs a function to compute it.")
        whole_number(self.tiles, f"The number of tiles that {self.name} takes", least=0)
        if not isinstance(self.cost, str):
            whole_number(self.cost, f"The cost of {self.name}", least=0)
        choices = {"takes": (*_KINDS, INTEGER, ANY), "gives": _KINDS, "rounding": tuple(_ROUNDINGS)}
        for field, valid in choices.items():
            given = getattr(self, field)
            if given not in valid and (field, given) != ("gives", None):
                raise InputError("bad_value", f"{field}={given!r} is not known. {suggest(given, valid)}")


@np.errstate(all="ignore")
def evaluate(
    function: VectorFunction,
    tiles: Sequence[Words],
    kinds: Sequence[str | None],
    scalars: Sequence[float],
    arithmetic: Arithmetic,
) -> tuple[Words, str]:
    """The result, and its kind. A tile's kind is FLOAT, an integer format, or None while it is blank."""
    read_as = [_reading(function, kind, kinds) for kind in kinds]
    kind = read_as[-1] if read_as else _reading(function, None, ())
    numbers = [float(np.float32(x)) if kind == FLOAT else _whole(function, x, kind) for x in scalars]
    result = function.compute(*map(_values, tiles, read_as), *numbers)
    kind = function.gives or kind
    if kind != FLOAT:
        return _as_tile(result, np.int64).astype(kind).astype(np.int32), kind
    words = np.empty((TILE, TILE), np.int32)
    compiled.store_values(words, _as_tile(result, np.float64), _ROUNDINGS[function.rounding], arithmetic)
    return words, kind


def _reading(function: VectorFunction, kind: str | None, all_kinds: Sequence[str | None]) -> str:
    """What to read a tile of this kind as."""
    if function.takes in (ANY, INTEGER):
        kind = kind or next(filter(None, reversed(all_kinds)), FLOAT if function.takes == ANY else "int32")
        if function.takes == ANY or kind != FLOAT:
            return kind
    elif kind is None or (kind == FLOAT) == (function.takes == FLOAT):
        return function.takes
    advice = (
        CAST_ADVICE
        if kind == FLOAT
        else f"{CAST_ADVICE} Integers also have calls of their own, such as add_int_tile."
    )
    raise FormatError(
        f"{function.name} takes {function.takes} values, but its tile of Dst holds {kind} values.", advice
    )


def _whole(function: VectorFunction, number: float, kind: str) -> int:
    """As the card has it: a 32-bit word, which is signed beside signed integers."""
    if not (-(2**31) <= number < 2**32 and number == int(number)):
        raise FormatError(f"{function.name} takes a whole number of 32 bits, not {number}.", "Pass one.")
    return int(np.int64(number).astype(np.uint32 if kind.startswith("u") else np.int32))


def same_bits(kind: str, other: str) -> bool:
    """Whether values of one kind can pass for the other's: integers of one width can."""
    return kind.removeprefix("u") == other.removeprefix("u")


def _values(words: Words, kind: str) -> NDArray[Any]:
    if kind != FLOAT:
        return words.astype(kind).astype(np.int64)
    values = np.empty((TILE, TILE))
    compiled.load_values(values, words)
    return values


def _as_tile(result: Any, dtype: type) -> NDArray[Any]:
    tile: NDArray[Any] = np.empty((TILE, TILE), dtype)
    tile[...] = result
    return tile
