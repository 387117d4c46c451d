"""Whether lanes without meaning change a sum or a maximum, going by the values that they hold."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.checks.blanks import Blank, lanes_of
from tilesim.checks.clocks import Access
from tilesim.checks.report import Finding
from tilesim.engine.buffers import CircularBuffer
from tilesim.engine.compute.matrix_functions import REDUCED_INTO, Lanes, Matmul, Reduce
from tilesim.numerics import TILE
from tilesim.numerics.layout import FACE

Tiles = NDArray[Any]

_SWAMPING = 32  # times the real values: five of a block float's seven bits at most


def check_reduce(
    call: Access, function: Reduce, blank: Blank | None, values: Sequence[Tiles], result: Callable[[], Tiles]
) -> None:
    tile, scaler = values[0][0], values[1][0]
    if function.pool == "sum" and not scaler[::FACE].all():
        _check_scaler(call, function, np.where(lanes_of(blank), 0, tile), scaler)
    if not blank or (function.pool == "sum" and not blank.changed):
        return
    has_meaning = function.fold(np.any, ~blank.lanes)
    if function.pool == "sum":
        counts = function.fold(np.any, blank.lanes & (tile != 0) & (_weights(function, scaler) != 0))
    else:
        own, others = (function.fold(np.max, np.where(m, tile, -np.inf)) for m in (blank.lanes, ~blank.lanes))
        counts = own > others
        if counts.any():
            counts &= own >= result()[REDUCED_INTO[function.dim]]
    if (counts & has_meaning).any():
        _warn(call, blank, "sum" if function.pool == "sum" else "maximum", function)


def check_product(
    call: Access,
    function: Matmul,
    blank: Blank,
    lanes: tuple[list[Lanes], list[Lanes]],
    values: Sequence[Tiles],
) -> None:
    # Both operands as [row or column of the result, step, place in the tile along K].
    def left(tiles: Any) -> Any:
        return (
            np.reshape(tiles, (-1, function.steps, TILE, TILE))
            .swapaxes(1, 2)
            .reshape(-1, function.steps, TILE)
        )

    def right(tiles: Any) -> Any:
        by_step = np.reshape(tiles, (function.steps, -1, TILE, TILE))
        return left((by_step if function.transpose else by_step.mT).swapaxes(0, 1))

    sides = []
    for arrange, masks, tiles in zip((left, right), lanes, values, strict=True):
        is_blank = arrange(masks)
        counts = arrange(tiles != 0) & ~is_blank.all(axis=2, keepdims=True)
        sides.append((counts.any(axis=0), (counts & is_blank).any(axis=0)))
    (any_left, blank_left), (any_right, blank_right) = sides
    if (blank_left & any_right | blank_right & any_left).any():
        _warn(call, blank, "product", function)


def check_shared_exponents(blank: Blank, tile: Tiles, buffer: CircularBuffer) -> None:
    sizes, is_blank = np.abs(tile).reshape(-1, FACE), blank.lanes.reshape(-1, FACE)
    own, others = (np.where(mask, sizes, 0).max(axis=1) for mask in (is_blank, ~is_blank))
    if blank.changed and ((own > _SWAMPING * others) & (others > 0)).any():
        Finding(
            "blank_lanes",
            f"This puts large values in {blank.source}. In {buffer.description} they share an exponent with "
            "real values, which lose their bits.",
            blank.changed,
            [("The reduce", blank.reduce)],
            f"Mask those lanes with zeros before packing them as {buffer.format.name}.",
            buffer.description.ignore,
        ).warn()


def _weights(function: Reduce, scaler: Tiles) -> Tiles:
    """What each lane is multiplied by. Down a column, that is its place in its face's first row."""
    if function.dim == "row":
        return np.broadcast_to(scaler[0], (TILE, TILE))
    return scaler[::FACE].reshape(2, 2, FACE).swapaxes(1, 2).reshape(TILE, 2).repeat(FACE, axis=1)


def _check_scaler(call: Access, function: Reduce, tile: Tiles, scaler: Tiles) -> None:
    filled = np.count_nonzero(scaler)
    part = {1: "element", FACE: "face's first row", TILE: "row"}.get(int(filled))
    is_short = scaler[0, :filled].all() if part else scaler[0].all() and not scaler[FACE].any()
    if is_short and tile[_weights(function, scaler) == 0].any():
        Finding(
            "partial_scaler",
            f"The scaler has its value only in its first {part or 'rows'}, "
            "so much of the tile is weighted by zero.",
            call,
            fix="Put the value in the first row of each of its four faces, or fill the whole tile with it.",
            ignored=function.operands[-1].buffer.description.ignore,
        ).warn()


def _warn(call: Access, blank: Blank, result: str, function: Reduce | Matmul) -> None:
    Finding(
        "blank_lanes",
        f"This {result} takes in {blank.source}, which changes it.",
        call,
        blank.parties,
        "Mask those lanes first: with zeros for a sum or a product, and with minus infinity for a maximum.",
        [code for operand in function.operands for code in operand.buffer.description.ignore],
    ).warn()
