"""Integers in the matrix unit, which takes only 8-bit ones and adds them up as int32."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.numerics.arithmetic import Arithmetic
from tilesim.numerics.formats import Format, FormatError
from tilesim.numerics.layout import TILE
from tilesim.numerics.words import MAGNITUDE, Words

ADVICE = "Copy the tiles to Dst, and use the vector unit: add_int_tile, mul_int_tile or typecast_tile."


def require_operands(first: Format, second: Format, arithmetic: Arithmetic, multiplying: bool) -> None:
    """Of which at least one is an integer format."""
    for format in (first, second):
        if format.is_integer and format.element_bytes != 1:
            raise FormatError(f"The matrix unit takes no {format.name} operands.", ADVICE)
    if not (first.is_integer and second.is_integer):
        raise FormatError(f"The matrix unit cannot take {first.name} with {second.name}.", ADVICE)
    if not arithmetic.wide:
        raise FormatError("The matrix unit adds integers only in a 32-bit Dst.", "Set fp32_dest_acc_en=True.")
    if multiplying and arithmetic.phases < 4:
        raise FormatError(
            "With fewer than four phases, the matrix unit leaves out the low bits of integers.",
            'Set math_fidelity="HiFi4".',
        )


def matmul(tiles: Words, lefts: NDArray[Any], rights: NDArray[Any]) -> None:
    """The operands are tiles by row and step, and by step and column."""
    for step, row in enumerate(rights.astype(np.float64)):  # which is exact here, and has a fast product
        add_to(tiles, (lefts[:, step, None].astype(np.float64) @ row).reshape(-1, TILE, TILE))


def add_to(tiles: Words, terms: NDArray[Any]) -> None:
    """Dst holds a sign and a magnitude, which saturates."""
    tiles[...] = (tiles + terms.astype(np.int64)).clip(-MAGNITUDE, MAGNITUDE)
