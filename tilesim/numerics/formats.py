"""The number formats that a tensor or a circular buffer can hold."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import ml_dtypes
import numpy as np

from tilesim.errors import InputError, TilesimError, suggest
from tilesim.numerics.layout import FACE, TILE

CAST_ADVICE = "Convert the values with typecast_tile first."


class FormatError(TilesimError):
    """A compute call was given values of a kind that the card would make nonsense of."""

    def __init__(self, problem: str, advice: str) -> None:
        super().__init__("wrong_format", problem)
        self.advice = advice


class Encoding(IntEnum):
    """The floating-point formats, as compiled code names them."""

    FLOAT32 = 0
    BFLOAT16 = 1
    FLOAT16 = 2
    BFLOAT8_B = 3
    BFLOAT4_B = 4


@dataclass(frozen=True, eq=False)
class Format:
    """A number format. Block floats share exponents, so they have no `element_bytes` or `dtype`."""

    name: str
    tile_bytes: int
    is_integer: bool
    element_bytes: int | None
    dtype: np.dtype[Any] | None
    largest: float
    """The largest finite magnitude that the host can store."""
    epsilon: float
    """The gap from 1 to the next value (in a block float, where 1 is the largest); 0 for integers."""
    mantissa_bits: int
    """The most bits that can follow a value's leading one."""

    @property
    def element_type(self) -> np.dtype[Any]:
        """Of one stored value, for a format that has a row-major layout."""
        if self.dtype is None:
            raise InputError(
                "format_needs_tiles",
                f"{self.name} shares its exponents within a tile, so it has no row-major layout.",
            )
        return self.dtype


def _floating(scalar: Any, mantissa_bits: int, top_exponent: int) -> Format:
    dtype, epsilon = np.dtype(scalar), 2.0**-mantissa_bits
    size, largest = dtype.itemsize, (2 - epsilon) * 2.0**top_exponent
    return Format(dtype.name, TILE * TILE * size, False, size, dtype, largest, epsilon, mantissa_bits)


def _block_float(name: str, bits: int) -> Format:
    mantissa_bits = bits - 2  # one bit is the sign, and the leading one is stored
    epsilon = 2.0**-mantissa_bits
    tile_bytes = TILE * TILE // FACE + TILE * TILE * bits // 8
    return Format(name, tile_bytes, False, None, None, (2 - epsilon) * 2.0**127, epsilon, mantissa_bits)


def _integer(name: str) -> Format:
    dtype, largest = np.dtype(name), int(np.iinfo(name).max)
    size = dtype.itemsize
    return Format(name, TILE * TILE * size, True, size, dtype, largest, 0.0, largest.bit_length() - 1)


FORMATS: dict[str, Format] = {
    format.name: format
    for format in (
        _floating(np.float32, mantissa_bits=23, top_exponent=127),
        _floating(ml_dtypes.bfloat16, mantissa_bits=7, top_exponent=127),
        _floating(np.float16, mantissa_bits=10, top_exponent=15),
        _block_float("bfloat8_b", bits=8),
        _block_float("bfloat4_b", bits=4),
        *map(_integer, ("int32", "uint32", "uint16", "int8", "uint8")),
    )
}

ENCODINGS = {encoding.name.lower(): encoding.value for encoding in Encoding}

_ALIASES = {
    "float32": ("fp32", "f32"),
    "bfloat16": ("bf16", "float16_b", "fp16_b"),  # Metalium's Float16_b
    "float16": ("fp16", "f16", "half"),
    "bfloat8_b": ("bfloat8", "bfp8", "bfp8_b", "bf8", "bf8_b"),
    "bfloat4_b": ("bfloat4", "bfp4", "bfp4_b", "bf4", "bf4_b"),
    "int32": ("i32",),
    "uint32": ("u32",),
    "uint16": ("u16",),
    "int8": ("i8",),
    "uint8": ("u8",),
}
_SPELLINGS = FORMATS | {alias: FORMATS[name] for name, aliases in _ALIASES.items() for alias in aliases}


def format_named(name: str | Format) -> Format:
    """The format with this name or alias, in any case. A `Format` stands for itself."""
    if isinstance(name, Format):
        return name
    spelling = str(name).strip().lower().replace("-", "_")
    if spelling not in _SPELLINGS:
        raise InputError(
            "unknown_format", f"There is no number format '{name}'. {suggest(spelling, FORMATS)}"
        )
    return _SPELLINGS[spelling]
