"""What the matrix and vector units make of lanes without meaning."""

from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from tilesim.checks.blanks import Blank, joined, lanes_of, summed
from tilesim.checks.clocks import Access
from tilesim.checks.sums import check_product, check_reduce
from tilesim.engine.compute import MatrixFunction, Unpack, VectorStep
from tilesim.engine.compute.matrix_functions import Elementwise, Matmul, Reduce
from tilesim.engine.compute.registers import Half
from tilesim.numerics import masks
from tilesim.numerics.layout import Dim

_SUMS = "add", "sub", "add_binary_tile", "sub_binary_tile", "binary_max_tile", "binary_min_tile"


class Sources(NamedTuple):
    """What a call of the matrix unit has unpacked."""

    call: Access
    first: list[Blank | None]  # for each tile
    second: list[Blank | None]
    pages: tuple[bytes, bytes]
    are_inputs: bool  # neither is a result of the compute kernel's own


class DstBlanks:
    def __init__(self, half: Half) -> None:
        self.tiles: dict[int, Blank] = {}
        self._half = half
        self._holding_data = 0  # a bit for each tile that holds more than a constant

    def compute(self, unpack: Unpack, sources: Sources | None) -> None:
        function, first = unpack.function, unpack.dst
        if sources and isinstance(function, Reduce):
            check_reduce(sources.call, function, sources.first[0], sources.pages, self._half.values, first)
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

    def apply(self, step: VectorStep, call: Access | None) -> None:
        """`call` is needed only while there are `tiles`."""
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
            values = self._half.values.peek(index)[masks.to_tile(blank.lanes)]
            if not np.count_nonzero(values):
                blank = None if blank.changed else blank
            elif may_mask and (values == -np.inf).all():
                blank = None
            elif not blank.changed:
                blank = blank._replace(changed=call)
        if blank:
            self.tiles[index] = blank
        else:
            self.tiles.pop(index, None)


def _results(function: MatrixFunction, sources: Sources) -> list[Blank | None]:
    call, first, second, pages, are_inputs = sources
    blanks, lanes = [*first, *second], ([lanes_of(b) for b in first], [lanes_of(b) for b in second])
    if isinstance(function, Matmul):
        if any(blank and blank.changed for blank in blanks) and (origin := _union(*blanks)):
            check_product(call, function, origin, lanes, pages)
        # Only a whole row or column of them leaves a lane of the product without meaning.
        across: Dim = "row" if function.transpose else "col"
        lanes = (
            [masks.wholly_reduced(tile, "row") for tile in lanes[0]],
            [masks.wholly_reduced(tile, across) for tile in lanes[1]],
        )
    elif getattr(function, "dim", None):
        repeated = blanks[-1]
        spoilt = function.spread([0] if second else lanes[0], lanes[1])[0]
        if repeated and repeated.reduce and (spoilt & ~lanes[0][0] if second else spoilt):
            blanks[-1] = repeated._replace(changed=call, is_broadcast=True)
    elif isinstance(function, Elementwise):
        # Tiles of one buffer, or a running result, are added up. A tile of another input shifts the padding.
        is_one_stream = not are_inputs or function.first.buffer is function.operands[-1].buffer
        if function.name in _SUMS and is_one_stream:
            return [summed(*blanks)]
    return [joined(blanks, result) for result in function.spread(*lanes)]


def _reduced(call: Access, function: Reduce, operand: Blank | None) -> Blank:
    meaningless = masks.wholly_reduced(lanes_of(operand), function.dim)
    lanes = (masks.ALL_LANES ^ masks.REDUCED_INTO[function.dim]) | meaningless
    changed = operand.changed if operand and meaningless else None
    return Blank(lanes, "the blank part of a reduce's result", call, changed)


def _union(*blanks: Blank | None) -> Blank | None:
    return joined(blanks, reduce(or_, map(lanes_of, blanks)))
