"""The functions of the matrix unit. Each class gives its cycles, its values, and which lanes feed which."""

import math
from collections.abc import Sequence
from copy import copy
from functools import reduce
from operator import or_
from typing import ClassVar, Literal, Self

from tilesim.chip.spec import ComputeTiming
from tilesim.engine.compute.operands import Operand
from tilesim.numerics import TILE, Dst, masks
from tilesim.numerics.codec import Bytes
from tilesim.numerics.dst import Operator
from tilesim.numerics.layout import FACE, Dim
from tilesim.numerics.masks import Lanes


class MatrixFunction:
    """A function from one or two operands in buffers to tiles of Dst. It is made once, and run many times."""

    name: str
    accumulates = False  # its result depends on what those tiles of Dst held
    only_moves: ClassVar[bool] = False  # it does no arithmetic

    def __init__(
        self,
        timing: ComputeTiming,
        first: Operand,
        second: Operand | None,
        math_cycles: int,
        *settings: object,
    ) -> None:
        self.first, self.second = first, second
        self.operands = (first, second) if second else (first,)
        self.formats = tuple(operand.buffer.format for operand in self.operands)
        self.dst_tiles = first.tiles * (second.tiles if second else 1)
        self.is_floating = not (self.formats[0].is_integer and self.formats[-1].is_integer)
        self.mode = self.name, *settings  # changing it needs an init on the card
        self.math_cycles = math_cycles
        sizes = [operand.count * operand.size for operand in self.operands]
        bounds = (
            max(sizes) / timing.unpacker_bytes_per_cycle,
            sum(sizes) / timing.both_unpackers_bytes_per_cycle,
            max(operand.tiles for operand in self.operands) * timing.unpack_tile_cycles,
            0 if second else timing.unpack_copy_cycles,
        )
        self.unpack_cycles = math.ceil(max(bounds))

    def apply(self, dst: Dst, index: int, first: Bytes, second: Bytes) -> None:
        """Put the result in Dst, from tile `index` on."""
        raise NotImplementedError

    def spread(self, first: Sequence[Lanes], second: Sequence[Lanes]) -> list[Lanes]:
        """The lanes of each tile of the result that depend on these lanes of the operands' tiles."""
        raise NotImplementedError


class Copy(MatrixFunction):
    name, only_moves = "copy", True

    def __init__(self, timing: ComputeTiming, operand: Operand, *settings: object) -> None:
        self._whole = operand.buffer.description.unpack_to_dest
        # When the unpacker writes straight to Dst, the matrix unit can do nothing meanwhile.
        cycles = timing.unpack_to_dest_cycles if self._whole else timing.math_copy_cycles
        super().__init__(timing, operand, None, cycles, *settings)

    def apply(self, dst: Dst, index: int, first: Bytes, second: Bytes) -> None:
        dst.copy(index, first, self.formats[0], unpack_to_dest=self._whole)

    def spread(self, first: Sequence[Lanes], second: Sequence[Lanes]) -> list[Lanes]:
        return [first[0]]


class Transpose(Copy):
    name = "transpose"

    def apply(self, dst: Dst, index: int, first: Bytes, second: Bytes) -> None:
        dst.transpose(index, first, self.formats[0], unpack_to_dest=self._whole)

    def spread(self, first: Sequence[Lanes], second: Sequence[Lanes]) -> list[Lanes]:
        return [masks.transposed(first[0])]


class Tilize(Copy):
    name = "tilize"

    def apply(self, dst: Dst, index: int, first: Bytes, second: Bytes) -> None:
        dst.tilize(index, first, self.formats[0], unpack_to_dest=self._whole)


class Broadcast(Copy):
    name = "broadcast"

    def __init__(self, timing: ComputeTiming, operand: Operand, dim: Dim) -> None:
        super().__init__(timing, operand, dim)
        self.dim = dim

    def apply(self, dst: Dst, index: int, first: Bytes, second: Bytes) -> None:
        dst.broadcast(index, first, self.formats[0], self.dim, unpack_to_dest=self._whole)

    def spread(self, first: Sequence[Lanes], second: Sequence[Lanes]) -> list[Lanes]:
        return [masks.repeated(first[0], self.dim)]


class Elementwise(MatrixFunction):
    """A sum, a difference or a product. `dim` repeats a part of the second operand."""

    def __init__(
        self,
        timing: ComputeTiming,
        phases: int,
        operator: Operator,
        first: Operand,
        second: Operand,
        dim: Dim | None,
        accumulates: bool,
        row: int = 0,
    ) -> None:
        self.name = self._operator = operator
        self.dim, self._row = dim, row
        self.accumulates = accumulates or operator == "mul"
        super().__init__(timing, first, second, _elementwise_cycles(timing, phases, operator), dim)

    def apply(self, dst: Dst, index: int, first: Bytes, second: Bytes) -> None:
        operands = first, self.formats[0], second, self.formats[1]
        dst.elementwise(
            self._operator, index, *operands, broadcast=self.dim, row=self._row, accumulate=self.accumulates
        )

    def spread(self, first: Sequence[Lanes], second: Sequence[Lanes]) -> list[Lanes]:
        return [first[0] | masks.repeated(second[0], self.dim, self._row)]


class ElementwiseWithDst(MatrixFunction):
    """As `Elementwise`, with a tile of Dst moved back to a source register as one operand."""

    accumulates = True

    def __init__(
        self, timing: ComputeTiming, phases: int, operator: Operator, operand: Operand, dst_first: bool
    ) -> None:
        self.name = self._operator = operator
        self._dst_first = dst_first
        cycles = timing.math_copy_cycles + _elementwise_cycles(timing, phases, operator)
        super().__init__(timing, operand, None, cycles, "with Dst", dst_first)

    def apply(self, dst: Dst, index: int, first: Bytes, second: Bytes) -> None:
        dst.elementwise_with_dst(self._operator, index, first, self.formats[0], dst_first=self._dst_first)

    def spread(self, first: Sequence[Lanes], second: Sequence[Lanes]) -> list[Lanes]:
        return [first[0]]


class Reduce(MatrixFunction):
    name, accumulates = "reduce", True

    def __init__(
        self, timing: ComputeTiming, pool: Literal["sum", "max"], dim: Dim, tile: Operand, scaler: Operand
    ) -> None:
        self.pool, self.dim = pool, dim
        cycles = timing.reduce_column_cycles if dim == "col" else timing.reduce_row_cycles
        super().__init__(timing, tile, scaler, cycles, pool, dim)

    @property
    def weights(self) -> Lanes:
        """The lanes of the scaler that it uses: the first row of each face, or for rows of the top two."""
        if self.pool != "sum":
            return 0
        return masks.FIRST_ROW | (0 if self.dim == "row" else masks.FIRST_ROW << FACE * TILE)

    def apply(self, dst: Dst, index: int, first: Bytes, second: Bytes) -> None:
        dst.reduce(self.pool, self.dim, index, first, self.formats[0], second, self.formats[1])

    def spread(self, first: Sequence[Lanes], second: Sequence[Lanes]) -> list[Lanes]:
        return [
            masks.REDUCED_INTO[self.dim] if second[0] & self.weights else masks.reduced(first[0], self.dim)
        ]


class Matmul(MatrixFunction):
    """A column of tiles times a row of tiles or, in a streak, `steps` such products along K."""

    name, accumulates = "matmul", True
    second: Operand

    def __init__(
        self, timing: ComputeTiming, phases: int, left: Operand, right: Operand, transpose: bool
    ) -> None:
        self.transpose = transpose
        self.steps = 1
        self._shape = left.tiles, right.tiles
        self._streaks: dict[tuple[int, int], Self] = {}
        # The block's shorter side stays in one source register while the longer streams through the other.
        # A register has two banks. With a tile held in each, neither can be refilled until its last product.
        product = phases * timing.matmul_phase_cycles + timing.matmul_issue_cycles
        held = left if left.tiles <= right.tiles else right
        refill = held.buffer.format.tile_bytes / timing.unpacker_bytes_per_cycle
        starved = held.tiles * max(0, refill - product) if held.tiles > 1 else 0
        super().__init__(timing, left, right, round(left.tiles * right.tiles * product + starved), transpose)
        # A streak's operands must be evenly spaced runs of whole tiles.
        self.can_streak = left.count == left.tiles and all(
            operand.step == operand.buffer.format.tile_bytes for operand in self.operands
        )

    def streak(self, steps: int, stride: int) -> Self:
        """That many calls, in which the first tile index rises by 1 and the second by `stride`."""
        if (steps, stride) not in self._streaks:
            left, right, whole = self.first, self.second, copy(self)
            whole.steps = steps
            whole.first = Operand(
                left.buffer, steps * left.tiles, left.step, steps * left.size, left.count, left.stride
            )
            whole.second = Operand(
                right.buffer, steps * right.tiles, right.step, right.size, steps, stride * right.step
            )
            whole.operands = whole.first, whole.second
            self._streaks[steps, stride] = whole
        return self._streaks[steps, stride]

    def apply(self, dst: Dst, index: int, first: Bytes, second: Bytes) -> None:
        (left, right), (rows, columns) = self.formats, self._shape
        dst.matmul(index, first, left, second, right, rows, columns, self.steps, self.transpose)

    def spread(self, first: Sequence[Lanes], second: Sequence[Lanes]) -> list[Lanes]:
        steps, width = self.steps, self._shape[1]
        lefts = [reduce(or_, first[start : start + steps]) for start in range(0, len(first), steps)]
        rights = [reduce(or_, second[column::width]) for column in range(width)]
        rows = [masks.repeated(masks.reduced(tile, "row"), "col") for tile in lefts]
        turned = map(masks.transposed, rights) if self.transpose else rights
        columns = [masks.repeated(masks.reduced(tile, "col"), "row") for tile in turned]
        return [row | column for row in rows for column in columns]


def _elementwise_cycles(timing: ComputeTiming, phases: int, operator: Operator) -> int:
    return timing.eltwise_phase_cycles * (phases if operator == "mul" else 1)
