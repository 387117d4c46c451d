"""The three kernels of a blocked product, and the buffers between them."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import NamedTuple

from tilesim.api import Compute, Dataflow
from tilesim.blocked import sharing
from tilesim.blocked.accumulation import IN0_SHARD, OUT, PARTIALS, Accumulation
from tilesim.blocked.operands import ComputeHook, Move, Operand, write_tiles
from tilesim.blocked.plan import Plan
from tilesim.blocked.sharing import Line
from tilesim.chip import Coordinates
from tilesim.errors import InputError
from tilesim.numerics import TILE, format_named
from tilesim.program import Buffer, Program, Tensor

_SEMAPHORES = (sharing.IN0_READY, sharing.IN0_ARRIVED), (sharing.IN1_READY, sharing.IN1_ARRIVED)


class _Role(NamedTuple):
    """A dataflow kernel's NoC, and the operands that it brings."""

    noc: int
    operands: tuple[int, ...]


class Product:
    """The kernels that carry out a plan on `plan.group`, with buffers 16, 24 and 25 and five semaphores.

    `in0` and `in1` are tiled matrices, which take buffers 0 and 1, or `Operand`s. A sharded in0 or output is
    a tensor made with the plan's shards. Each hook is an async function, given ranges of tiles:

    - `epilogue(k, rows, columns)` runs in compute, with a finished subblock in Dst from tile 0, row by row.
    - `read_for_epilogue(k, rows, columns)` runs in the reader for each subblock, to fetch what that needs.
    - `write(k, rows, columns, address, noc)` starts a subblock's writes, in place of those to `out`.
    """

    semaphores = sharing.SEMAPHORES

    def __init__(
        self,
        plan: Plan,
        *,
        in0: Tensor | Operand,
        in1: Tensor | Operand,
        out: Tensor | None = None,
        epilogue: ComputeHook | None = None,
        read_for_epilogue: Callable[[Dataflow, range, range], Awaitable[None]] | None = None,
        write: Move | None = None,
    ) -> None:
        if plan.in0_sharded and not isinstance(in0, Tensor):
            raise InputError("bad_program", "The plan has in0 sharded, so in0 must be a tensor.")
        if out is None and (write is None or plan.out_sharded):
            raise InputError("bad_program", "A product needs `out`, or `write` if the output is not sharded.")
        for tensor, tiles in ((in0, (plan.m, plan.k)), (in1, (plan.k, plan.n)), (out, (plan.m, plan.n))):
            if isinstance(tensor, Tensor):
                _check_tensor(tensor, tiles)
        if out and out.format != plan.format:
            raise InputError("bad_program", f"{out.name} is {out.format}, and the plan makes {plan.format}.")
        self.plan = plan
        self.group = plan.group
        self._in0 = Operand.of(in0, 0) if isinstance(in0, Tensor) else in0
        self._in1 = Operand.of(in1, 1) if isinstance(in1, Tensor) else in1
        self._in0_shards = in0 if isinstance(in0, Tensor) and plan.in0_sharded and plan.multicast else None
        self._out_shards = out if plan.out_sharded else None
        self._write = None if plan.out_sharded else write or (out and partial(write_tiles, out))
        self._epilogue, self._read_for_epilogue = epilogue, read_for_epilogue

    def program(self, name: str, *, buffers: Iterable[Buffer] = ()) -> Program:
        """The whole program, with any `buffers` that the hooks need. Its kernels take no arguments."""
        return Program(
            name,
            reader=self.reader,
            compute=self.compute,
            writer=self.writer,
            buffers=[*self.buffers(), *buffers],
            semaphores=self.semaphores,
            math_fidelity=self.plan.math_fidelity,
            fp32_dest_acc_en=self.plan.fp32_dest_acc_en,
        )

    def buffers(self) -> list[Buffer]:
        """The buffers of the operands and their feeds, the partial sums and the output."""
        plan, cores = self.plan, self.group
        buffers = []
        for name, operand, tiles in (("in0", self._in0, plan.in0_tiles), ("in1", self._in1, plan.in1_tiles)):
            pages = plan._blocks_in_flight * tiles
            for feed in operand.feeds:
                whole = bool(operand.prepare) and feed.format == "float32" and feed.unpack_to_dest
                buffers.append(
                    Buffer(feed.cb, pages, feed.format, cores=cores, name=name, unpack_to_dest=whole)
                )
            if operand.prepare:
                buffers.append(
                    Buffer(operand.cb, tiles, operand.format, cores=cores, name=f"prepared {name}")
                )
        if self._in0_shards:
            buffers.append(Buffer(IN0_SHARD, tensor=self._in0_shards, name="shard of in0"))
        largest = {core: self._largest_block(core) for core in cores.cores}
        if self._out_shards:
            buffers.append(Buffer(OUT, tensor=self._out_shards, name="out"))
        else:
            buffers.append(Buffer(OUT, largest, plan.format, name="out"))
        if len(plan.steps) > 1:
            alias, wide = OUT if plan._partials_lie_in_output else None, plan.fp32_dest_acc_en
            buffers.append(
                Buffer(
                    PARTIALS, largest, plan._partial_format, alias=alias, unpack_to_dest=wide, name="partials"
                )
            )
        return buffers

    def reader_noc(self, core: Coordinates) -> int:
        """The NoC of a core's reader, for any transfers that are added to it."""
        return self._roles(core)[0].noc

    async def reader(self, k: Dataflow) -> None:
        """Share one operand or, without multicast, read both."""
        noc, operands = self._roles(k.core)[0]
        lines = [self._line(k, operand, noc) for operand in (0, 1)]
        for rows, columns in self.plan.blocks(k.core):
            await self._feed(k, lines, operands, rows, columns)
            if self._read_for_epilogue:
                for subblock in self.plan.subblocks(rows, columns):
                    await self._read_for_epilogue(k, *subblock)
        if self.plan.multicast:
            await lines[0].finish()

    async def compute(self, k: Compute) -> None:
        """Multiply the core's blocks."""
        accumulation = Accumulation(k, self.plan, self._in0, self._in1, self._epilogue)
        largest = self._largest_block(k.core)
        for rows, columns in self.plan.blocks(k.core):
            spare = largest - len(rows) * len(columns)
            await accumulation.make_block(rows, columns, spare)
            if self._write and 0 < spare < largest:  # so that every block starts at the first page
                await k.cb_reserve_back(OUT, spare)
                k.cb_push_back(OUT, spare)

    async def writer(self, k: Dataflow) -> None:
        """Share the other operand, and write each finished block."""
        noc, operands = self._roles(k.core)[1]
        lines = [self._line(k, operand, noc) for operand in (0, 1)]
        made = 0
        for rows, columns in self.plan.blocks(k.core):
            await self._feed(k, lines, operands, rows, columns)
            made += len(rows) * len(columns)
            if self._write and rows and columns:
                await self._write_block(k, self._write, rows, columns, noc)
        if self._out_shards:
            await k.cb_wait_front(OUT, made)
            k.cb_pop_front(OUT, made)
        await lines[0].finish()

    def _roles(self, core: Coordinates) -> tuple[_Role, _Role]:
        """The reader's and the writer's. They never use the same NoC, which would hang a card."""
        x, y = core
        if not self.plan.multicast:
            return _Role(0, (0, 1)), _Role(1, ())
        if self._read_for_epilogue:  # which reads on the reader's usual NoC
            return _Role(0, (1,)), _Role(1, (0,))
        # Cores that only receive swap their NoCs in the right half, so that the output leaves on both.
        noc = 0 if y and x > self.group.width // 2 and not self.plan.in0_sharded else 1
        return _Role(noc, (0,)), _Role(1 - noc, (1,))

    def _line(self, k: Dataflow, operand: int, noc: int) -> Line:
        """The cores that share an operand with this one: its row for in0, and its column for in1."""
        plan, (x, y) = self.plan, k.core
        row, column = [(n, y) for n in range(self.group.width)], [(x, n) for n in range(self.group.height)]
        cores = (row, column)[operand] if plan.multicast else [k.core]
        return Line(k, cores, _SEMAPHORES[operand], (plan.in0_tiles, plan.in1_tiles)[operand], noc)

    async def _feed(
        self, k: Dataflow, lines: list[Line], operands: tuple[int, ...], rows: range, columns: range
    ) -> None:
        """Bring those operands' blocks for every step of one output block."""
        plan, (x, y) = self.plan, k.core
        for step in plan.steps:
            if 0 in operands and rows:
                sender = (plan._holder(step), y) if plan.multicast else k.core
                if self._in0_shards and sender == k.core:
                    await lines[0].share_from_l1(self._in0.cb, *self._place_in_shard(k, rows, step))
                else:
                    await lines[0].share(self._in0.feeds, rows, step, sender)
            if 1 in operands and columns:
                await lines[1].share(self._in1.feeds, step, columns, (x, 0) if plan.multicast else k.core)

    async def _write_block(self, k: Dataflow, write: Move, rows: range, columns: range, noc: int) -> None:
        for subblock in self.plan.subblocks(rows, columns):
            tiles = len(subblock[0]) * len(subblock[1])
            await k.cb_wait_front(OUT, tiles)
            await write(k, *subblock, k.get_read_ptr(OUT), noc)
            await k.noc_async_write_barrier(noc=noc)
            k.cb_pop_front(OUT, tiles)
        if spare := self._largest_block(k.core) - len(rows) * len(columns):
            await k.cb_wait_front(OUT, spare)
            k.cb_pop_front(OUT, spare)

    def _place_in_shard(self, k: Dataflow, rows: range, step: range) -> tuple[int, int]:
        """The address and size of a block of in0, in the order of `Plan.in0_shards`."""
        plan, (x, y), tile = self.plan, k.core, k.get_tile_size(IN0_SHARD)
        held = range(plan.k)[x * plan._shard_k : (x + 1) * plan._shard_k]
        before = (rows.start - y * plan.per_core[0]) * len(held) + (step.start - held.start) * len(rows)
        return k.get_read_ptr(IN0_SHARD) + before * tile, len(rows) * len(step) * tile

    def _largest_block(self, core: Coordinates) -> int:
        plan, (x, y) = self.plan, core
        height = min(plan.out_block[0], plan.m - y * plan.per_core[0])
        return height * min(plan.out_block[1], plan.n - x * plan.per_core[1])


def _check_tensor(tensor: Tensor, tiles: tuple[int, int]) -> None:
    if tensor.layout != "tile" or tensor.page_bytes != format_named(tensor.format).tile_bytes:
        raise InputError("bad_program", f"{tensor.name} must have the tile layout, with one tile to a page.")
    height, width = (-(-size // TILE) for size in (1, 1, *tensor.shape)[-2:])
    if (height, width) != tiles or tensor.pages != height * width:
        shape = "x".join(map(str, tensor.shape))
        raise InputError(
            "shape_mismatch", f"{tensor.name} is {shape}, and the plan needs {tiles[0]}x{tiles[1]} tiles."
        )
