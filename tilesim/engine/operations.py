"""What the unpacker and the matrix unit do for one compute call, and how long each takes."""

import math
from dataclasses import dataclass

import numpy as np

from tilesim.chip.spec import ComputeTiming
from tilesim.engine.circular import CircularBuffer
from tilesim.numerics import TILE

# The parts of a tile that each `dim` names.
BROADCAST_FROM = {None: np.s_[:, :], "row": np.s_[:1, :], "col": np.s_[:, :1], "scalar": np.s_[:1, :1]}
REDUCED_AXES = {"row": (1,), "col": (0,), "scalar": (0, 1)}
REDUCED_INTO = {"row": np.s_[:, :1], "col": np.s_[:1, :], "scalar": np.s_[:1, :1]}


@dataclass(frozen=True, slots=True)
class Operand:
    """The bytes read for tile index i: `count` runs of `size`, `stride` apart, from front + i * `step`."""

    buffer: CircularBuffer
    tiles: int
    step: int
    size: int
    count: int = 1
    stride: int = 0

    @property
    def extent(self) -> int:
        return (self.count - 1) * self.stride + self.size


def tiles_of(buffer: CircularBuffer, tiles: int = 1, apart: int = 1) -> Operand:
    page, tile = buffer.page_bytes, buffer.format.tile_bytes
    if tiles == 1 or apart * page == tile:
        return Operand(buffer, tiles, page, tiles * tile)
    return Operand(buffer, tiles, page, tile, tiles, apart * page)


def rows_of(buffer: CircularBuffer, block: int) -> Operand:
    """One tile's worth of 32 row-major rows that are each `block` tiles wide."""
    width = buffer.format.tile_bytes // TILE
    return Operand(buffer, 1, width, width, TILE, block * width)


class Operation:
    """Made once for each kind of call on each core, since working out the cycles is slow.

    `name` is copy, transpose, tilize, matmul, add, sub, mul or reduce. `dim` is a broadcast's or a
    reduce's: row, col or scalar. `pool` is a reduce's: sum or max.
    """

    def __init__(
        self,
        timing: ComputeTiming,
        name: str,
        first: Operand,
        second: Operand | None = None,
        *,
        phases: int = 1,
        dim: str | None = None,
        pool: str | None = None,
        transpose: bool = False,
        accumulate: bool = False,
    ) -> None:
        self.name = name
        self.calls = 1  # more for a streak; the cycles below are always those of one call
        self.widened: dict[tuple[int, int], Operation] = {}  # its streaks, by calls and stride
        self.first = first
        self.second = second
        self.phases = phases
        self.dim = dim
        self.pool = pool
        self.transpose = transpose
        self.accumulate = accumulate or name in ("matmul", "reduce", "mul")
        self.dst_tiles = first.tiles * (second.tiles if second else 1)
        self.is_floating = any(
            operand and not operand.buffer.format.is_integer for operand in (first, second)
        )
        self.to_dest = name == "copy" and first.buffer.description.unpack_to_dest
        self.mode = f"{name} {dim} {pool} {transpose}"  # changing it needs an init on the card
        self.unpack_cycles = self._unpack_cycles(timing)
        self.math_cycles = self._math_cycles(timing)

    def _unpack_cycles(self, timing: ComputeTiming) -> int:
        operands = [operand for operand in (self.first, self.second) if operand]
        sizes = [operand.count * operand.size for operand in operands]
        bounds = [
            max(sizes) / timing.unpacker_bytes_per_cycle,
            sum(sizes) / timing.both_unpackers_bytes_per_cycle,
            max(operand.tiles for operand in operands) * timing.unpack_tile_cycles,
            0 if self.second else timing.unpack_copy_cycles,
        ]
        return math.ceil(max(bounds))

    def _math_cycles(self, timing: ComputeTiming) -> int:
        match self.name:
            case "matmul":
                return self._matmul_cycles(timing)
            case "add" | "sub":
                return timing.eltwise_phase_cycles
            case "mul":
                return self.phases * timing.eltwise_phase_cycles
            case "reduce":
                return timing.reduce_column_cycles if self.dim == "col" else timing.reduce_row_cycles
        # The unpacker writes straight to Dst, so the matrix unit can do nothing meanwhile.
        return timing.unpack_to_dest_cycles if self.to_dest else timing.math_copy_cycles

    def _matmul_cycles(self, timing: ComputeTiming) -> int:
        """The block's shorter side stays in one source register while the longer streams through the other.

        A register has two banks. With a tile held in each, neither can be refilled until its last product.
        """
        assert self.second
        product = self.phases * timing.matmul_phase_cycles + timing.matmul_issue_cycles
        held = self.first if self.first.tiles <= self.second.tiles else self.second
        refill = held.buffer.format.tile_bytes / timing.unpacker_bytes_per_cycle
        starved = held.tiles * max(0, refill - product) if held.tiles > 1 else 0
        return round(self.dst_tiles * product + starved)
