"""A compute kernel's calls that take tiles from buffers, through the matrix unit, into Dst."""

from operator import index
from typing import Any

from tilesim.api.stage_calls import StageCalls
from tilesim.engine.circular import CircularBuffer
from tilesim.engine.commands import Job
from tilesim.engine.operations import Operation, rows_of, tiles_of
from tilesim.engine.sites import Site
from tilesim.engine.stages import MathUnit, Packer, Step, Unpacker
from tilesim.engine.streaks import SHORTEST, Streak, begin_streak
from tilesim.errors import suggest
from tilesim.numerics import FIDELITY_PHASES

_DIMS = {"row": "row", "col": "col", "column": "col", "scalar": "scalar"}
_POOLS = {"sum": "sum", "avg": "sum", "mean": "sum", "max": "max"}


class MatrixCalls(StageCalls):
    """Tile indices count from the front of their buffer."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._phases = FIDELITY_PHASES[job.command.loaded.program.math_fidelity]
        self._operations: dict[tuple[Any, ...], Operation] = {}
        self._last_matmul: tuple[Any, ...] = (None,) * 5  # its site, key, Dst tile and two steps
        self._streak: Streak | None = None

    def copy_tile(self, cb: int, tile: int, dst: int) -> None:
        """Copy a tile into Dst."""
        self._run(self._enter(), ("copy", cb), tile, 0, dst)

    def transpose_tile(self, cb: int, tile: int, dst: int) -> None:
        """Copy a tile into Dst, transposed."""
        self._run(self._enter(), ("transpose", cb), tile, 0, dst)

    def matmul_tiles(
        self, cb0: int, cb1: int, tile0: int, tile1: int, dst: int, transpose: bool = False
    ) -> None:
        """Add the product of two tiles to a Dst tile. `transpose` transposes the second."""
        self._multiply(self._enter(), ("matmul", cb0, cb1, transpose, 1, 1, 1), tile0, tile1, dst)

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
            self._enter(), ("matmul", cb0, cb1, transpose, ct_dim, rt_dim, kt_dim), tile0, tile1, dst
        )

    def add_tiles(
        self, cb0: int, cb1: int, tile0: int, tile1: int, dst: int, *, acc_to_dest: bool = False
    ) -> None:
        """Put the sum of two tiles in Dst or, with `acc_to_dest`, add it to what is there."""
        self._run(self._enter(), ("add", cb0, cb1, None, acc_to_dest), tile0, tile1, dst)

    def sub_tiles(
        self, cb0: int, cb1: int, tile0: int, tile1: int, dst: int, *, acc_to_dest: bool = False
    ) -> None:
        """As `add_tiles`, for the difference."""
        self._run(self._enter(), ("sub", cb0, cb1, None, acc_to_dest), tile0, tile1, dst)

    def mul_tiles(
        self, cb0: int, cb1: int, tile0: int, tile1: int, dst: int, *, acc_to_dest: bool = False
    ) -> None:
        """As `add_tiles`, for the element-wise product at the program's math fidelity."""
        self._run(self._enter(), ("mul", cb0, cb1, None, acc_to_dest), tile0, tile1, dst)

    def add_tiles_bcast(self, cb0: int, cb1: int, tile0: int, tile1: int, dst: int, *, dim: str) -> None:
        """Add to a tile the other's first "row", first "col" or first element ("scalar"), repeated."""
        self._run(self._enter(), ("add", cb0, cb1, str(dim), False), tile0, tile1, dst)

    def sub_tiles_bcast(self, cb0: int, cb1: int, tile0: int, tile1: int, dst: int, *, dim: str) -> None:
        """As `add_tiles_bcast`, for the difference."""
        self._run(self._enter(), ("sub", cb0, cb1, str(dim), False), tile0, tile1, dst)

    def mul_tiles_bcast(self, cb0: int, cb1: int, tile0: int, tile1: int, dst: int, *, dim: str) -> None:
        """As `add_tiles_bcast`, for the product."""
        self._run(self._enter(), ("mul", cb0, cb1, str(dim), False), tile0, tile1, dst)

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
        """Fold a tile, times the scaler's first element, into Dst by "sum" or "max".

        `dim="row"` reduces each row into the first column, "col" each column into the first row, and
        "scalar" everything into the first element. As on the card, "mean" is a sum: the scaler holds 1/n.
        """
        self._run(self._enter(), ("reduce", cb, scaler_cb, dim, op), tile, scaler_tile, dst)

    def tilize_block(self, in_cb: int, block: int, out_cb: int) -> None:
        """Turn 32 row-major rows, `block` tiles wide, into that many tiles. It acquires Dst itself."""
        site = self._enter()
        output = self._buffer(out_cb)
        for column in range(block):
            self._through_dst(
                site, ("tilize", in_cb, block), column, (Packer.pack, site, (0, output, None, False))
            )

    def untilize_block(self, in_cb: int, block: int, out_cb: int) -> None:
        """Turn `block` tiles into 32 row-major rows. It acquires Dst itself."""
        site = self._enter()
        output = self._row_major(self._buffer(out_cb))
        for column in range(block):
            packing = Packer.pack_rows, site, (0, output, column, index(block))
            self._through_dst(site, ("copy", in_cb), column, packing)

    def _through_dst(self, site: Site, key: tuple[Any, ...], tile: int, packing: Step) -> None:
        """One whole turn of Dst, for one tile."""
        self._dst.acquire()
        self._math.queue.append((MathUnit.acquire, site, (self._arithmetic,)))
        self._run(site, key, tile, 0, 0)
        self._math.queue.append((MathUnit.commit, site, ()))
        self._pack.queue.extend([(Packer.take_half, site, ()), packing, (Packer.release, site, ())])
        self._dst.commit()
        self._dst.wait()
        self._dst.release()

    def _multiply(self, site: Site, key: tuple[Any, ...], first: int, second: int, dst: int) -> None:
        """Queue a matmul call, or lengthen a streak if it follows straight on from the last."""
        unpack, math, streak = self._unpack.queue, self._math.queue, self._streak
        last_site, last_key, last_dst, unpacking, computing = self._last_matmul
        if dst != last_dst or key != last_key or site != last_site:
            self._streak = None
        elif unpack and unpack[-1] is unpacking and math[-1] is computing:
            if streak and first == streak.next_first and second == streak.next_second:
                streak.calls += 1
                streak.next_first += 1
                streak.next_second += streak.stride
                if streak.calls > SHORTEST or self._fuse(streak, site, key, dst):
                    return
            may_begin = not self._machine.timer and unpacking[0] is Unpacker.unpack
            self._streak = begin_streak(unpacking[2], index(first), index(second)) if may_begin else None
        else:
            self._streak = None
            # In a loop the steps are reused, which keeps long queues in cache.
            if unpacking[2][1:] == (first, second) and self._dst.acquired:
                unpack.append(unpacking)
                math.append(computing)
                return
        self._run(site, key, first, second, dst)
        self._last_matmul = site, key, dst, unpack[-1], math[-1]

    def _fuse(self, streak: Streak, site: Site, key: tuple[Any, ...], dst: int) -> bool:
        """Put the streak in place of its first calls, if they are still queued."""
        unpack, math = self._unpack.queue, self._math.queue
        if len(unpack) < SHORTEST - 1:
            return False
        for _ in range(SHORTEST - 1):
            del unpack[-1], math[-1]
        unpack.append((Unpacker.unpack_streak, site, (streak,)))
        math.append((MathUnit.compute_streak, site, (streak, index(dst))))
        self._last_matmul = site, key, dst, unpack[-1], math[-1]
        return True

    def _run(self, site: Site, key: tuple[Any, ...], first: int, second: int, dst: int) -> None:
        operation = self._operations.get(key) or self._operations.setdefault(key, self._operation(*key))
        if not self._dst.acquired:
            raise self._dst.not_acquired("This call")
        if type(dst) is not int or not 0 <= dst <= self._dst_tiles - operation.dst_tiles:
            dst = self._dst_index(dst, operation.dst_tiles)
        self._unpack.queue.append((Unpacker.unpack, site, (operation, index(first), index(second))))
        self._math.queue.append((MathUnit.compute, site, (operation, dst)))

    def _operation(self, name: str, cb: int, *details: Any) -> Operation:
        timing, buffer = self._machine.spec.compute, self._buffer(cb)
        if name in ("copy", "transpose"):
            return Operation(timing, name, tiles_of(buffer), transpose=name == "transpose")
        if name == "tilize":
            return Operation(timing, name, rows_of(self._row_major(buffer), index(details[0])))
        other = self._buffer(details[0])
        if name == "matmul":
            columns, rows, stride = map(index, details[2:])
            if min(columns, rows, stride) < 1:
                raise self._fault("bad_argument", "ct_dim, rt_dim and kt_dim must each be at least 1.")
            operands = tiles_of(buffer, rows, stride), tiles_of(other, columns)
            return Operation(timing, name, *operands, phases=self._phases, transpose=bool(details[1]))
        operands = tiles_of(buffer), tiles_of(other)
        if name == "reduce":
            dim, pool = self._choice("dim", details[1], _DIMS), self._choice("op", details[2], _POOLS)
            return Operation(timing, name, *operands, dim=dim, pool=pool)
        broadcast = details[1] and self._choice("dim", details[1], _DIMS)
        return Operation(timing, name, *operands, phases=self._phases, dim=broadcast, accumulate=details[2])

    def _choice(self, keyword: str, given: object, meanings: dict[str, str]) -> str:
        if str(given).lower() not in meanings:
            raise self._fault("bad_argument", f"{keyword}={given!r} is not known.", suggest(given, meanings))
        return meanings[str(given).lower()]

    def _row_major(self, buffer: CircularBuffer) -> CircularBuffer:
        if buffer.format.element_bytes is None:
            raise self._fault("bad_argument", f"{buffer.format.name} exists only as tiles, never as rows.")
        return buffer
