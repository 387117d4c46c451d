"""The three kernels of a blocked product, and the buffers between them.

In the multicast program, core (x, y) owns the y-th share of C's rows and the x-th of its columns.

1. For each step of K, the reader of column 0 reads a block of A and multicasts it along its row on NoC 1.
   With A in L1, the core that holds that slice of K sends it. The writer of row 0 does the same for B, down
   its column on NoC 0.
2. A receiver reserves room, clears its flag, increments the sender's semaphore and waits for the flag. The
   sender waits for all of them, and multicasts the data and then the flag. Buffers hold two blocks.
3. Compute takes each subblock through the step, and the packer adds it to the partial sums in L1. The last
   step reloads those into Dst first. They share the output's buffer when their formats are the same.
4. The writer writes each finished subblock, unless C is sharded. With A in DRAM, the receivers in the right
   half of the grid swap their NoCs, so that the output leaves on both.

With `read_for_epilogue`, the reader shares in1 on NoC 0 and the writer in0 on NoC 1, so that the hook has
the reader's usual NoC.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from functools import partial
from itertools import accumulate, product
from typing import NamedTuple

from tilesim.api import Compute, Dataflow
from tilesim.blocked import sharing
from tilesim.blocked.accumulation import BIAS, IN0_SHARD, OUT, PARTIALS, Accumulation, drop
from tilesim.blocked.operands import (
    ComputeHook,
    Feed,
    Move,
    Operand,
    read_clearing_k,
    read_from_bank,
    read_tiles,
    write_tiles,
)
from tilesim.blocked.plan import Block, Plan
from tilesim.blocked.sharing import Chain, Line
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

    `in0` and `in1` are tiled matrices, which take buffers 0 and 1, or `Operand`s. What is sharded must be a
    tensor made with the plan's shards. In a batch, `in1` is one matrix or a stack. `bias` is a row to add,
    which takes buffer 26. Each hook is an async function, given ranges of tiles:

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
        bias: Tensor | None = None,
    ) -> None:
        for name, operand, is_sharded in ("in0", in0, plan.in0_sharded), ("in1", in1, plan.in1_sharded):
            if is_sharded and not isinstance(operand, Tensor):
                raise InputError("bad_program", f"The plan has {name} sharded, so {name} must be a tensor.")
        if out is None and (write is None or plan.out_sharded):
            raise InputError("bad_program", "A product needs `out`, or `write` if the output is not sharded.")
        if (bias and bias.format) != plan.bias_format:
            raise InputError("bad_program", "The plan's `bias_format` must be the format of `bias`.")
        self._in1_is_stack = plan.in1_sharded or (isinstance(in1, Tensor) and in1.pages > plan.k * plan.n)
        for tensor, count, tiles in (
            (in0, plan.batch, (plan.m, plan.k)),
            (in1, plan.batch if self._in1_is_stack else 1, (plan.k, plan.n)),
            (out, plan.batch, (plan.m, plan.n)),
            (bias, 1, (1, plan.n)),
        ):
            if isinstance(tensor, Tensor):
                _check_tensor(tensor, count, tiles)
        self._in1_in_banks = in1 if plan.arrangement == "dram_sharded" and isinstance(in1, Tensor) else None
        if self._in1_in_banks and not (
            self._in1_in_banks._is_sharded and self._in1_in_banks.memory == "dram"
        ):
            raise InputError(
                "bad_program", "The plan reads in1 from the banks, so shard it by `bank_shards`."
            )
        if out and out.format != plan.format:
            raise InputError("bad_program", f"{out.name} is {out.format}, and the plan makes {plan.format}.")
        self.plan = plan
        self.group = plan.group
        self._in0 = _operand(in0, 0, _in_place if plan._in_place[0] else read_clearing_k)
        self._in1 = _operand(in1, 1, _in_place if plan._in_place[1] else read_tiles)
        self._beneath = {  # the tensors that the operands' buffers lie over
            cb: each for cb, each in enumerate((in0, in1)) if plan._in_place[cb] and isinstance(each, Tensor)
        }
        sends_shards = plan.in0_sharded and plan.multicast and plan.arrangement != "forwarding"
        self._in0_shards = in0 if isinstance(in0, Tensor) and sends_shards else None
        self._turns = len(plan.blocks(plan.cores[0][0])) * len(plan.steps)
        self._out_shards = out if plan.out_sharded else None
        self._write = None if plan.out_sharded else write or (out and partial(write_tiles, out))
        self._bias = Feed.of(bias, BIAS) if bias else None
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
        operands = ("in0", self._in0, plan.in0_tiles), ("in1", self._in1, plan.in1_tiles)
        for (name, operand, tiles), blocks in zip(operands, plan._blocks_in_flight, strict=True):
            if operand.cb in self._beneath:
                buffers.append(Buffer(operand.cb, tensor=self._beneath[operand.cb], name=name))
                continue
            pages = blocks * tiles
            for feed in operand.feeds:
                whole = bool(operand.prepare) and feed.format == "float32" and feed.unpack_to_dest
                buffers.append(
                    Buffer(feed.cb, pages, feed.format, cores=cores, name=name, unpack_to_dest=whole)
                )
            if operand.prepare:
                buffers.append(
                    Buffer(operand.cb, tiles, operand.format, cores=cores, name=f"prepared {name}")
                )
        if self._bias:
            buffers.append(Buffer(BIAS, plan.out_block[1], self._bias.format, cores=cores, name="bias"))
        if self._in0_shards:
            buffers.append(Buffer(IN0_SHARD, tensor=self._in0_shards, name="shard of in0"))
        largest = {core: self._largest_block(core) for core in plan._places}
        if self._out_shards:
            buffers.append(Buffer(OUT, tensor=self._out_shards, name="out"))
        else:
            buffers.append(Buffer(OUT, largest, plan.format, name="out"))
        if len(plan.steps) > 1 or self._bias:
            alias = OUT if plan._partials_lie_in_output else None
            wide = plan.fp32_dest_acc_en and plan.packer_l1_acc and not self._bias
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
        if self._in0_shards and k.core not in self.plan._places:
            await self._lend_in0(k, noc)
        async for rows, columns in self._feed(k, noc, operands):
            if self._read_for_epilogue:
                for subblock in self.plan.subblocks(rows, columns):
                    await self._read_for_epilogue(k, *subblock)
        if self.plan.multicast:
            await _finish(k, noc)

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
        made = 0
        async for rows, columns in self._feed(k, noc, operands):
            made += len(rows) * len(columns)
            if self._write and rows and columns:
                await self._write_block(k, self._write, rows, columns, noc)
        if self._out_shards:
            await drop(k, OUT, made)
        await _finish(k, noc)

    def _roles(self, core: Coordinates) -> tuple[_Role, _Role]:
        """The reader's and the writer's. They never use the same NoC, which would hang a card."""
        plan, (x, y) = self.plan, core
        if plan.arrangement == "batched":
            return _Role(0, (0,)), _Role(1, (1,))
        if not plan.multicast:
            return _Role(0, (0, 1)), _Role(1, ())
        if plan.arrangement == "forwarding" and plan.m > plan.n:
            return _Role(0, (0,)), _Role(1, (1,))
        if self._read_for_epilogue or plan.arrangement == "forwarding":  # the hook has the reader's usual NoC
            return _Role(0, (1,)), _Role(1, (0,))
        # Cores that only receive swap their NoCs in the right half, so that the output leaves on both.
        swaps = plan.arrangement.startswith("2d") and not plan.in0_sharded and y and x > self.group.width // 2
        return _Role(0 if swaps else 1, (0,)), _Role(1 if swaps else 0, (1,))

    def _line(self, k: Dataflow, operand: int, noc: int, i: int, j: int) -> Line:
        """The cores that share an operand with share (i, j): its row for in0, and its column for in1."""
        plan = self.plan
        if not plan.multicast:
            return Line(k, [k.core], (), _SEMAPHORES[operand], noc)
        cores, senders = ([row[j] for row in plan.cores], ()) if operand else (plan.cores[i], plan.holders[i])
        kind = Chain if plan.arrangement == "forwarding" else Line
        return kind(k, cores, senders, _SEMAPHORES[operand], noc)

    async def _feed(self, k: Dataflow, noc: int, operands: tuple[int, ...]) -> AsyncIterator[Block]:
        """Bring those operands for each of the core's output blocks in turn, and then yield the block."""
        plan = self.plan
        if k.core not in plan._places:
            return
        i, j = plan._places[k.core]
        row, column = (self._line(k, operand, noc, i, j) for operand in (0, 1))
        first, top = (plan.cores[i][0], plan.cores[0][j]) if plan.multicast else (k.core, k.core)
        held = self._in_shard(k)
        for number, (matrix, rows, columns) in enumerate(plan._work(k.core)):
            takes_in1, skipped = 1 in operands and bool(columns), matrix * plan.k * self._in1_is_stack
            in1_steps = [range(step.start + skipped, step.stop + skipped) for step in plan.steps]
            if takes_in1 and self._in1_in_banks:
                await read_from_bank(k, self._in1_in_banks, self._in1.cb, plan, in1_steps, columns, noc)
            for turn, (step, in1_step) in enumerate(
                zip(plan.steps, in1_steps, strict=True), number * len(plan.steps)
            ):
                if 0 in operands and rows:
                    sender = plan._holder(i, step) if self._in0_shards else first
                    if self._in0_shards and sender == k.core:
                        await k.cb_reserve_back(self._in0.cb, plan.in0_tiles)
                        target = k.get_write_ptr(self._in0.cb)
                        await row.send_held(*held[rows, step], target, *self._senders_around(i, turn))
                        k.cb_push_back(self._in0.cb, plan.in0_tiles)
                    else:
                        await row.share(self._in0.feeds, rows, step, plan.in0_tiles, sender)
                if takes_in1 and not self._in1_in_banks:
                    await column.share(self._in1.feeds, in1_step, columns, plan.in1_tiles, top)
            if takes_in1 and self._bias and not (number and plan._has_whole_rows):
                await column.share([self._bias], range(1), columns, plan.out_block[1], top)
            yield rows, columns

    async def _lend_in0(self, k: Dataflow, noc: int) -> None:
        """Send this core's shard to the only row of shares, though it has no share itself."""
        plan, cb, held = self.plan, self._in0.cb, self._in_shard(k)
        line, block_bytes = self._line(k, 0, noc, 0, 0), plan.in0_tiles * k.get_tile_size(cb)
        for turn, ((rows, _), step) in enumerate(product(plan.blocks(plan.cores[0][0]), plan.steps)):
            if (rows, step) in held:
                target = k.buffer_address(cb) + turn % plan._blocks_in_flight[0] * block_bytes
                await line.send_held(*held[rows, step], target, *self._senders_around(0, turn))

    def _senders_around(self, i: int, turn: int) -> list[Coordinates | None]:
        """Who sends in0 to a row of shares just before that step of the whole run, and just after it."""
        plan, steps = self.plan, self.plan.steps
        return [
            plan._holder(i, steps[each % len(steps)]) if 0 <= each < self._turns else None
            for each in (turn - 1, turn + 1)
        ]

    async def _write_block(self, k: Dataflow, write: Move, rows: range, columns: range, noc: int) -> None:
        for subblock in self.plan.subblocks(rows, columns):
            tiles = len(subblock[0]) * len(subblock[1])
            await k.cb_wait_front(OUT, tiles)
            await write(k, *subblock, k.get_read_ptr(OUT), noc)
            await k.noc_async_write_barrier(noc=noc)
            k.cb_pop_front(OUT, tiles)
        await drop(k, OUT, self._largest_block(k.core) - len(rows) * len(columns))

    def _in_shard(self, k: Dataflow) -> dict[Block, tuple[int, int]]:
        """The address and size of each block of in0 that the core holds."""
        blocks = self.plan._held.get(k.core, []) if self._in0_shards else []
        if not any(rows for rows, _ in blocks):
            return {}
        sizes = [len(rows) * len(step) * k.get_tile_size(IN0_SHARD) for rows, step in blocks]
        addresses = accumulate(sizes, initial=k.buffer_address(IN0_SHARD))
        return dict(zip(blocks, zip(addresses, sizes, strict=False), strict=True))

    def _largest_block(self, core: Coordinates) -> int:
        return max((len(rows) * len(columns) for rows, columns in self.plan.blocks(core)), default=0)


def _operand(given: Tensor | Operand, cb: int, read: Callable[..., Awaitable[None]]) -> Operand:
    if isinstance(given, Operand):
        return given
    return Operand(cb, given.format, feeds=[Feed(cb, given.format, partial(read, given))])


async def _in_place(*_: object) -> None:
    """A block is already where its buffer will show it."""


async def _finish(k: Dataflow, noc: int) -> None:
    await k.noc_async_write_barrier(noc=noc)
    await k.noc_async_atomic_barrier(noc=noc)


def _check_tensor(tensor: Tensor, count: int, tiles: tuple[int, int]) -> None:
    if tensor.layout != "tile" or tensor.page_bytes != format_named(tensor.format).tile_bytes:
        raise InputError("bad_program", f"{tensor.name} must have the tile layout, with one tile to a page.")
    height, width = (-(-size // TILE) for size in (1, 1, *tensor.shape)[-2:])
    if (height, width) != tiles or tensor.pages != count * height * width:
        shape = "x".join(map(str, tensor.shape))
        needed = "x".join(map(str, (count, *tiles) if count > 1 else tiles))
        raise InputError("shape_mismatch", f"{tensor.name} is {shape}, and the plan needs {needed} tiles.")
