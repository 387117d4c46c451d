"""Whether lanes without meaning change a sum or a maximum, going by the values that they hold."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.checks.blanks import Blank, lanes_of
from tilesim.checks.clocks import Access
from tilesim.checks.report import Finding
from tilesim.engine.buffers import CircularBuffer
from tilesim.engine.compute.matrix_functions import Matmul, Reduce
from tilesim.numerics import TILE, Dst, Format, decode_tiles, masks
from tilesim.numerics.layout import FACE
from tilesim.numerics.masks import Lanes
from tilesim.numerics.reduction import RESULT

Tiles = NDArray[Any]

_REDUCED_AXES = {"row": (1,), "col": (0,), "scalar": (0, 1)}
_SWAMPING = 32  # times the real values: five of a block float's seven bits at most


def check_reduce(
    call: Access, function: Reduce, blank: Blank | None, pages: Sequence[bytes], dst: Dst, index: int
) -> None:
    number_format, scaler_format = function.formats
    scaler = _scaler(pages[1], scaler_format)
    is_sum, lanes = function.pool == "sum", masks.to_tile(lanes_of(blank))
    if is_sum and not scaler[::FACE].all():
        _check_scaler(call, function, np.where(lanes, 0, decode_tiles(pages[0], number_format)[0]), scaler)
    if not blank or (is_sum and not blank.changed):
        return
    tile, axes = decode_tiles(pages[0], number_format)[0], _REDUCED_AXES[function.dim]
    if is_sum:
        counts = (lanes & (tile != 0) & (_weights(function, scaler) != 0)).any(axes)
    else:
        own, others = (np.where(chosen, tile, -np.inf).max(axes) for chosen in (lanes, ~lanes))
        counts = own > others
        if counts.any():
            counts &= own >= dst.peek(index)[RESULT[function.dim]]
    if (counts & ~lanes.all(axes)).any():
        _warn(call, blank, "sum" if is_sum else "maximum", function)


def check_product(
    call: Access,
    function: Matmul,
    blank: Blank,
    lanes: tuple[list[Lanes], list[Lanes]],
    pages: Sequence[bytes],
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
    for arrange, tiles, number_format, page in zip(
        (left, right), lanes, function.formats, pages, strict=True
    ):
        is_blank = arrange([masks.to_tile(tile) for tile in tiles])
        counts = arrange(decode_tiles(page, number_format) != 0) & ~is_blank.all(axis=2, keepdims=True)
        sides.append((counts.any(axis=0), (counts & is_blank).any(axis=0)))
    (any_left, blank_left), (any_right, blank_right) = sides
    if (blank_left & any_right | blank_right & any_left).any():
        _warn(call, blank, "product", function)


def check_shared_exponents(blank: Blank, tile: Tiles, buffer: CircularBuffer) -> None:
    sizes, is_blank = (
        np.where(np.isnan(tile), np.inf, np.abs(tile)).reshape(-1, FACE),
        masks.to_tile(blank.lanes).reshape(-1, FACE),
    )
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


@lru_cache(16)
def _scaler(page: bytes, number_format: Format) -> Tiles:
    return np.asarray(decode_tiles(page, number_format)[0])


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
