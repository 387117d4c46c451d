"""A compute kernel's calls that take tiles from buffers, through the matrix unit, into Dst."""

from typing import Any

from tilesim.api.kernel import Memo
from tilesim.api.stage_calls import StageCalls
from tilesim.engine.buffers import CircularBuffer
from tilesim.engine.compute import MatrixFunction, MatrixStep, Operand, Packing, PackRows, Unpack
from tilesim.engine.compute import matrix_functions as functions
from tilesim.engine.control import Chip, Job
from tilesim.engine.time import Site, Stall
from tilesim.errors import suggest
from tilesim.numerics import TILE
from tilesim.program import Group

_DIMS = {"row": "row", "col": "col", "column": "col", "scalar": "scalar"}
_POOLS = {"sum": "sum", "avg": "sum", "mean": "sum", "max": "max"}
_OPERATORS = {"add": "add", "sub": "sub", "mul": "mul"}
_REUSED = {"first": True, "dest_to_srca": True, "second": False, "dest_to_srcb": False}


def first_column(tile: int, block: int) -> int:
    """Where a tile starts among row-major rows that are `block` tiles wide, in widths of a tile."""
    band, column = divmod(tile, block or 1)
    return band * block * TILE + column


class MatrixCalls(StageCalls):
    """Tile indices count from the front of their buffer."""

    def __init__(self, chip: Chip, job: Job, group: Group) -> None:
        super().__init__(chip, job, group)
        self._timing = chip.spec.compute
        self._step = MatrixStep(self._registers)
        self._moves, self._tilizes = Memo(self._move), Memo(self._tilize)
        self._matmuls, self._reduces = Memo(self._matmul), Memo(self._reduce)
        self._elementwise, self._with_dst = Memo(self._combine), Memo(self._combine_with_dst)
        self._streaks = not chip.observers[Stall]  # a streak would hide where its stalls lie

    def copy_tile(self, cb: int, tile: int, dst: int) -> None:
        """Copy a tile into Dst."""
        self._run(self._enter(), self._moves[functions.Copy, cb], tile, 0, dst)

    def transpose_tile(self, cb: int, tile: int, dst: int) -> None:
        """Copy a tile into Dst, transposed."""
        self._run(self._enter(), self._moves[functions.Transpose, cb], tile, 0, dst)

    def unary_bcast(self, cb: int, tile: int, dst: int, *, dim: str) -> None:
        """Fill a Dst tile with a tile's first "row", first "col" or first element ("scalar"), repeated."""
        self._run(self._enter(), self._moves[functions.Broadcast, cb, dim], tile, 0, dst)

    def matmul_tiles(
        self, cb0: int, cb1: int, tile0: int, tile1: int, dst: int, transpose: bool = False
    ) -> None:
        """Add the product of two tiles to a Dst tile. `transpose` transposes the second."""
        self._multiply(self._enter(), self._matmuls[cb0, cb1, transpose, 1, 1, 1], tile0, tile1, dst)

    def matmul_block(
        self,
        cb0: int,
        cb1: int,
        tile0: int,
        tile1: int,
        dst: int,
        transpose: bool,
        ct_dim: int,
        rt_dim: int,
        kt_dim: int,
    ) -> None:
        """One step of K: Dst[dst + r * ct_dim + c] += cb0[tile0 + r * kt_dim] @ cb1[tile1 + c]."""
        self._multiply(
            self._enter(), self._matmuls[cb0, cb1, transpose, ct_dim, rt_dim, kt_dim], tile0, tile1, dst
        )

    def add_tiles(
        self, cb0: int, cb1: int, tile0: int, tile1: int, dst: int, *, acc_to_dest: bool = False
    ) -> None:
        """Put the sum of two tiles in Dst or, with `acc_to_dest`, add it to what is there."""
        self._run(self._enter(), self._elementwise["add", cb0, cb1, None, acc_to_dest], tile0, tile1, dst)

    def sub_tiles(
        self, cb0: int, cb1: int, tile0: int, tile1: int, dst: int, *, acc_to_dest: bool = False
    ) -> None:
        """As `add_tiles`, for the difference."""
        self._run(self._enter(), self._elementwise["sub", cb0, cb1, None, acc_to_dest], tile0, tile1, dst)

    def mul_tiles(
        self, cb0: int, cb1: int, tile0: int, tile1: int, dst: int, *, acc_to_dest: bool = False
    ) -> None:
        """Add the element-wise product of two tiles to Dst. It always adds, whatever `acc_to_dest` says."""
        self._run(self._enter(), self._elementwise["mul", cb0, cb1, None, acc_to_dest], tile0, tile1, dst)

    def add_tiles_bcast(
        self, cb0: int, cb1: int, tile0: int, tile1: int, dst: int, bcast_row_idx: int = 0, *, dim: str
    ) -> None:
        """Add two tiles, repeating one "row" of the second, or its first "col" or first value ("scalar")."""
        function = self._elementwise["add", cb0, cb1, str(dim), False, bcast_row_idx]
        self._run(self._enter(), function, tile0, tile1, dst)

    def sub_tiles_bcast(
        self, cb0: int, cb1: int, tile0: int, tile1: int, dst: int, bcast_row_idx: int = 0, *, dim: str
    ) -> None:
        """As `add_tiles_bcast`, for the difference."""
        function = self._elementwise["sub", cb0, cb1, str(dim), False, bcast_row_idx]
        self._run(self._enter(), function, tile0, tile1, dst)

    def mul_tiles_bcast(
        self, cb0: int, cb1: int, tile0: int, tile1: int, dst: int, bcast_row_idx: int = 0, *, dim: str
    ) -> None:
        """As `add_tiles_bcast`, for the product, which is added to Dst."""
        function = self._elementwise["mul", cb0, cb1, str(dim), False, bcast_row_idx]
        self._run(self._enter(), function, tile0, tile1, dst)

    def binary_dest_reuse_tiles(self, cb: int, tile: int, dst: int, *, op: str, reuse: str = "first") -> None:
        """Replace a Dst tile with its sum, difference or product with a tile: `op` is "add", "sub" or "mul".

        `reuse` says whether Dst is the "first" operand or the "second".
        """
        self._run(self._enter(), self._with_dst[op, cb, reuse], tile, 0, dst)

    def reduce_tile(
        self,
        cb: int,
        scaler_cb: int,
        tile: int,
        scaler_tile: int,
        dst: int,
        *,
        op: str = "sum",
        dim: str = "row",
    ) -> None:
        """Reduce a tile into Dst by "sum" or "max". For a plain sum, fill the scaler with ones.

        `dim="row"` reduces each row into the first column, "col" each column into the first row, and
        "scalar" everything into the first element. As on the card, "mean" is a sum: the scaler holds 1/n.
        """
        self._run(self._enter(), self._reduces[cb, scaler_cb, dim, op], tile, scaler_tile, dst)

    def tilize_block(
        self,
        in_cb: int,
        block: int,
        out_cb: int,
        input_tile_index: int = 0,
        output_tile_index: int | None = None,
    ) -> None:
        """Turn 32 row-major rows, `block` tiles wide, into that many tiles. It acquires Dst itself."""
        site, block = self._enter(), self._whole(block, "`block`", least=0)
        first = first_column(self._whole(input_tile_index, "A tile index"), block)
        for column in range(block):
            page = None if output_tile_index is None else output_tile_index + column
            pack = self._packs[0, out_cb, 1, page, False]
            self._through_dst(site, self._tilizes[in_cb, block], first + column, pack)

    def untilize_block(self, in_cb: int, block: int, out_cb: int) -> None:
        """Turn `block` tiles into 32 row-major rows. It acquires Dst itself."""
        site, output, block = self._enter(), self._row_major(out_cb), self._whole(block, "`block`", least=0)
        for column in range(block):
            pack = PackRows(self._registers, 0, output, False, self._pack_filter, column=column, block=block)
            self._through_dst(site, self._moves[functions.Copy, in_cb], column, pack)

    def _through_dst(self, site: Site, function: MatrixFunction, tile: int, pack: Packing) -> None:
        """One whole turn of Dst, for one tile."""
        self._dst.acquire(site)
        self._math.append((self._acquire, site))
        self._run(site, function, tile, 0, 0)
        self._math.append((self._commit, site))
        self._pack.extend([(self._take, site), (pack, site), (self._release, site)])
        self._dst.commit(site)
        self._dst.wait(site)
        self._dst.release(site)

    def _run(self, site: Site, function: MatrixFunction, first: int, second: int, dst: int) -> None:
        if not self._dst.acquired:
            raise self._dst.not_acquired(site, "This call")
        if type(dst) is not int or not 0 <= dst <= self._dst_tiles - function.dst_tiles:
            dst = self._dst_index(dst, function.dst_tiles)
        if type(first) is not int or type(second) is not int:
            first, second = self._whole(first, "A tile index"), self._whole(second, "A tile index")
        self._last_unpack = unpack = Unpack(self._registers, function, first, second, dst)
        self._unpack.append((unpack, site))
        self._math.append((self._step, site))

    def _multiply(self, site: Site, function: functions.Matmul, first: int, second: int, dst: int) -> None:
        """Queue a matmul call, or lengthen the last one into a streak if this follows straight on from it."""
        last = self._last_unpack
        if (
            last
            and first == last.first + last.steps
            and function is last.function
            and dst == last.dst
            and self._unpack[-1] == (last, site)
            and self._math[-1][0] is self._step
        ):
            if last.steps == 1 and self._streaks and function.can_streak:
                last.stride = max(int(second) - last.second, function.second.tiles)
            if last.stride and second == last.second + last.steps * last.stride:
                last.steps += 1
                return
        self._run(site, function, first, second, dst)

    def _tiles(self, cb: int, tiles: int = 1, apart: int = 1) -> Operand:
        return Operand.of_tiles(self._buffer(cb), tiles, apart)

    def _move(self, kind: type[functions.Copy], cb: int, *dim: str) -> MatrixFunction:
        return kind(self._timing, self._tiles(cb), *(self._choice("dim", each, _DIMS) for each in dim))

    def _tilize(self, cb: int, block: int) -> MatrixFunction:
        return functions.Tilize(self._timing, Operand.of_rows(self._row_major(cb), int(block)))

    def _matmul(self, cb0: int, cb1: int, transpose: bool, *shape: int) -> functions.Matmul:
        columns, rows, stride = (
            self._whole(size, "Each of ct_dim, rt_dim and kt_dim", least=1) for size in shape
        )
        operands = self._tiles(cb0, rows, stride), self._tiles(cb1, columns)
        return functions.Matmul(self._timing, self._arithmetic.phases, *operands, bool(transpose))

    def _combine(
        self, operator: Any, cb0: int, cb1: int, dim: Any, accumulates: bool, row: int = 0
    ) -> MatrixFunction:
        operands, dim = (self._tiles(cb0), self._tiles(cb1)), dim and self._choice("dim", dim, _DIMS)
        row = self._whole(row, "The row to broadcast", 0, TILE - 1)
        return functions.Elementwise(
            self._timing, self._arithmetic.phases, operator, *operands, dim, accumulates, row
        )

    def _combine_with_dst(self, op: str, cb: int, reuse: str) -> MatrixFunction:
        operator, dst_first = self._choice("op", op, _OPERATORS), self._choice("reuse", reuse, _REUSED)
        phases = self._arithmetic.phases
        return functions.ElementwiseWithDst(self._timing, phases, operator, self._tiles(cb), dst_first)

    def _reduce(self, cb: int, scaler_cb: int, dim: str, op: str) -> MatrixFunction:
        choices = self._choice("op", op, _POOLS), self._choice("dim", dim, _DIMS)
        return functions.Reduce(self._timing, *choices, self._tiles(cb), self._tiles(scaler_cb))

    def _choice(self, keyword: str, given: object, meanings: dict[str, Any]) -> Any:
        if str(given).lower() not in meanings:
            raise self._fault("bad_argument", f"{keyword}={given!r} is not known.", suggest(given, meanings))
        return meanings[str(given).lower()]

    def _row_major(self, cb: int) -> CircularBuffer:
        buffer = self._buffer(cb)
        if buffer.format.element_bytes is None:
            raise self._fault("bad_argument", f"{buffer.format.name} exists only as tiles, never as rows.")
        return buffer
