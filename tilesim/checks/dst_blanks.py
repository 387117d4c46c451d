"""What the matrix and vector units make of lanes without meaning."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.checks.blanks import Blank, joined, lanes_of, summed
from tilesim.checks.clocks import Access
from tilesim.checks.sums import check_product, check_reduce
from tilesim.engine.compute import MatrixFunction, Unpack, VectorStep
from tilesim.engine.compute.matrix_functions import REDUCED_INTO, Elementwise, Matmul, Reduce
from tilesim.engine.compute.registers import Half
from tilesim.numerics import FORMATS, TILE, FormatError, decode_tiles

_SUMS = "add", "sub", "add_binary_tile", "sub_binary_tile", "binary_max_tile", "binary_min_tile"


class Sources(NamedTuple):
    """What a call of the matrix unit has unpacked."""

    call: Access
    first: list[Blank | None]  # for each tile
    second: list[Blank | None]
    values: list[NDArray[Any]]  # of both, if a sum may need judging
    are_inputs: bool  # neither is a result of the compute kernel's own


class DstBlanks:
    def __init__(self, half: Half) -> None:
        self.tiles: dict[int, Blank] = {}
        self._half = half
        self._holding_data = 0  # a bit for each tile that holds more than a constant

    def compute(self, unpack: Unpack, sources: Sources | None) -> None:
        function, first = unpack.function, unpack.dst
        if sources and isinstance(function, Reduce):
            check_reduce(sources.call, function, sources.first[0], sources.values, lambda: self.peek(first))
            self.tiles[first] = _reduced(sources.call, function, sources.first[0])
        elif sources or self.tiles:
            results = _results(function, sources) if sources else [None] * function.dst_tiles
            is_arithmetic = not (function.only_moves or isinstance(function, Matmul))
            for index, blank in enumerate(results, first):
                if function.accumulates and self._holding_data >> index & 1:
                    held = self.tiles.get(index)
                    is_sum = function.second or function.name in _SUMS
                    blank = summed(blank, held) if is_sum else _union(blank, held)
                self._put(index, blank, sources.call if sources and is_arithmetic else None, may_mask=True)
        self._holding_data |= (1 << function.dst_tiles) - 1 << first

    def apply(self, step: VectorStep, call: Access) -> None:
        inputs, name = [self.tiles.get(index) for index in step.inputs], step.function.name
        holding_data = [self._holding_data >> index & 1 for index in step.inputs]
        if not any(inputs):
            blank = None
        elif name == "where_tile":  # take it that the side which is chosen has a meaning
            blank = joined(inputs, lanes_of(inputs[0]) | lanes_of(inputs[1]) & lanes_of(inputs[2]))
        else:
            blank = summed(*inputs) if name in _SUMS and all(holding_data) else _union(*inputs)
        self._put(step.output, blank, call, may_mask=len(inputs) > 1)
        self._holding_data = self._holding_data & ~(1 << step.output) | any(holding_data) << step.output

    def _put(self, index: int, blank: Blank | None, call: Access | None, may_mask: bool) -> None:
        if blank and call and (may_mask or not blank.changed) and not blank.is_broadcast:
            values = self.peek(index)[blank.lanes]
            if may_mask and (np.isneginf(values).all() or (blank.changed and not values.any())):
                blank = None
            elif not blank.changed and values.any():
                blank = blank._replace(changed=call)
        if blank:
            self.tiles[index] = blank
        else:
            self.tiles.pop(index, None)

    def peek(self, index: int) -> NDArray[Any]:
        try:
            page = self._half.values.pack(index, FORMATS["float32"])
        except FormatError:  # it holds integers
            return np.zeros((TILE, TILE))
        return decode_tiles(page, FORMATS["float32"]).reshape(TILE, TILE)


def _results(function: MatrixFunction, sources: Sources) -> list[Blank | None]:
    call, first, second, values, are_inputs = sources
    blanks, lanes = [*first, *second], ([lanes_of(b) for b in first], [lanes_of(b) for b in second])
    if isinstance(function, Matmul):
        if values and (origin := _union(*blanks)):
            check_product(call, function, origin, lanes, values)
        # Only a whole row or column of them leaves a lane of the product without meaning.
        rows = [np.broadcast_to(tile.all(1, keepdims=True), tile.shape) for tile in lanes[0]]
        columns = [np.broadcast_to(t.all(int(function.transpose), keepdims=True), t.shape) for t in lanes[1]]
        lanes = rows, columns
    elif getattr(function, "dim", None):
        repeated = blanks[-1]
        spoilt = function.spread([lanes_of(None)] if second else lanes[0], lanes[1])[0]
        if repeated and repeated.reduce and (spoilt & ~lanes[0][0] if second else spoilt).any():
            blanks[-1] = repeated._replace(changed=call, is_broadcast=True)
    elif isinstance(function, Elementwise):
        # Tiles of one buffer, or a running result, are added up. A tile of another input shifts the padding.
        is_one_stream = not are_inputs or function.first.buffer is function.operands[-1].buffer
        if function.name in _SUMS and is_one_stream:
            return [summed(*blanks)]
    return [joined(blanks, result) for result in function.spread(*lanes)]


def _reduced(call: Access, function: Reduce, operand: Blank | None) -> Blank:
    lanes = np.ones((TILE, TILE), np.bool_)
    lanes[REDUCED_INTO[function.dim]] = function.fold(np.all, lanes_of(operand))
    changed = operand.changed if operand and lanes[REDUCED_INTO[function.dim]].any() else None
    return Blank(lanes, "the blank part of a reduce's result", call, changed)


def _union(*blanks: Blank | None) -> Blank | None:
    return joined(blanks, np.logical_or.reduce([lanes_of(blank) for blank in blanks]))
