"""A kernel with a product: the blocked multicast scheme, with chains before it and after it."""

from functools import partial
from itertools import product

from tilesim import blocked
from tilesim.api import Compute, Dataflow
from tilesim.chip import Coordinates
from tilesim.errors import InputError
from tilesim.expr.chain import Chain, ChainBuilder
from tilesim.expr.constants import Constants
from tilesim.expr.graph import Node, Use
from tilesim.expr.kernel import Memory
from tilesim.expr.padding import Padding
from tilesim.expr.product_parts import Parts, separate
from tilesim.expr.slots import Slot, Slots, bytes_of
from tilesim.expr.target import Target, UnfitError, plain
from tilesim.numerics import TILE, format_named
from tilesim.program import Program, Tensor

_SCHEME_BUFFERS = 16, 24, 25
_MOST_HELD_TILES = 64  # of a bias, which a core reads once if it has no more than this
_SUBBLOCKS_AHEAD = 4


class _Side:
    """A chain, and the buffers from which it reads tensors."""

    def __init__(
        self, nodes: list[Node], result: Use, slots: Slots, constants: Constants, target: Target
    ) -> None:
        self.result = result
        self.label = result.phrase({node for node in nodes if node.op != "matmul"})
        self.feeds: dict[Use, Slot] = {}

        def slot_of(use: Use) -> Slot:
            if use not in self.feeds:
                self.feeds[use] = slots.make(use.phrase(set()), target.stored_format(use.node))
            return self.feeds[use]

        exact = target.math_fidelity == "HiFi4"
        self.chain: Chain = ChainBuilder(nodes, slot_of, constants, multiplies_exactly=exact).build(result)

    @property
    def tile_bytes(self) -> int:
        return sum(slot.tile_bytes for slot in self.feeds.values())


class FusedProduct:
    def __init__(self, nodes: list[Node], outputs: list[Node], target: Target) -> None:
        self.nodes, self.outputs, self._target = nodes, outputs, target
        parts, padding = separate(nodes, outputs), Padding(nodes)
        self._node, self._slots = parts.product, Slots(target, _SCHEME_BUFFERS)
        self.constants = Constants(self._slots, target.plain_format)
        side = partial(_Side, slots=self._slots, constants=self.constants, target=target)

        self._operands = [
            side(chain, use) for chain, use in zip(parts.operands, self._node.uses, strict=True)
        ]
        self._prepared: dict[_Side, Slot] = {}
        for operand, chain in zip(self._operands, parts.operands, strict=True):
            if self._node.uses[0].sides[1] % TILE and not padding.is_zero(operand.result.node):
                operand.chain.pad_with(0)
            if chain or operand.result.transposed or operand.chain.fill is not None:
                number_format = plain(target.stored_format(operand.result.node))
                self._prepared[operand] = self._slots.make(f"{operand.result} prepared", number_format)
        self.packed = [use.node for use in self._node.uses if use.node in nodes]

        self._epilogue = side([self._node, *parts.epilogue], Use(outputs[0]))
        if not padding.is_zero(outputs[0]):
            self._epilogue.chain.pad_with(0)
        self._held: dict[Use, Slot] = {}
        self._plan = self._choose_blocks()
        self._require_gain(parts)
        self.cores = self._plan.group.cores

    def program(self, name: str, memory: Memory) -> Program:
        in0, in1 = (self._operand(side, memory) for side in self._operands)
        scheme = blocked.Product(
            self._plan,
            in0=in0,
            in1=in1,
            out=memory.tensors[self.outputs[0]],
            epilogue=self._finish if self._epilogue.chain.lines() else None,
            read_for_epilogue=partial(self._read_for_epilogue, memory) if self._epilogue.feeds else None,
        )

        async def reader(k: Dataflow) -> None:
            if memory.masks and self._needs_masks(k.core):
                await self.constants.read_masks(k, memory.masks)
            await scheme.reader(k)

        async def compute(k: Compute) -> None:
            await self.constants.take(k, self._needs_masks(k.core))
            await scheme.compute(k)
            for slot in self._held.values():
                k.cb_pop_front(slot.index, slot.pages)
            self.constants.release(k, self._needs_masks(k.core))

        return Program(
            name,
            reader=reader,
            compute=compute,
            writer=scheme.writer,
            buffers=[*scheme.buffers(), *(slot.buffer(self.cores) for slot in self._own_slots())],
            semaphores=scheme.semaphores,
            math_fidelity=self._target.math_fidelity,
            fp32_dest_acc_en=True,
        )

    def schedule(self) -> list[str]:
        plan = self._plan
        per_core, block, subblock = (
            "{}x{}".format(*size) for size in (plan.per_core, plan.out_block, plan.subblock)
        )
        lines = [
            f"each core takes up to {per_core} tiles of the result, in blocks of {block}",
            f"for each {plan.in0_block_w} tiles of K:",
        ]
        for side, route in zip(
            self._operands, ("reader   along its row", "writer   down its column"), strict=True
        ):
            lines.append(f"  {route}, multicast {', '.join(slot.name for slot in side.feeds.values())}")
        for side, slot in self._prepared.items():
            calls = [*side.chain.lines(), f"pack_tile(d0, {slot.name})"]
            lines += [f"  compute  {side.label}", *(f"             {call}" for call in calls)]
        lines += [
            f"  compute  {self._node} += matmul_block, {subblock} in Dst at a time",
            "after the last step:",
        ]
        for use, slot in self._epilogue.feeds.items():
            lines.append(f"  reader   read {slot.name}{' (once)' if use in self._held else ''}")
        if calls := self._epilogue.chain.lines():
            lines += [
                f"  compute  {self._epilogue.label}, from d0",
                *(f"             {call}" for call in calls),
            ]
        return [*lines, f"  writer   write {self.outputs[0]}"]

    def _choose_blocks(self) -> blocked.Plan:
        target, (m, n), (width, height) = self._target, self._node.tiles, self._target.device.grid
        for use, slot in self._epilogue.feeds.items():
            rows, columns = (-(-side // TILE) for side in use.sides)
            share = -(-rows // height) * -(-columns // width)
            slot.pages = _SUBBLOCKS_AHEAD * self._epilogue.chain.batch
            if use.sides != self._node.sides and share <= _MOST_HELD_TILES:
                self._held[use], slot.pages = slot, share
        # The planner counts one double-buffered feed for each operand.
        in0, in1 = (
            2 * max(0, side.tile_bytes - format_named(target.format).tile_bytes)
            + (self._prepared[side].tile_bytes if side in self._prepared else 0)
            for side in self._operands
        )
        try:
            return blocked.plan_product(
                target.device,
                (m, -(-self._node.uses[0].sides[1] // TILE), n),
                format=target.format,
                math_fidelity=target.math_fidelity,
                fp32_dest_acc_en=True,
                dst_tiles=self._epilogue.chain.batch,
                l1_bytes=max(1, target.l1_bytes - bytes_of(self._own_slots())),
                extra_bytes=(in0, in1, 0),
            )
        except InputError:
            raise UnfitError(
                f"its blocks would not fit in the {target.l1_bytes:,} free bytes of L1"
            ) from None

    def _require_gain(self, parts: Parts) -> None:
        """Every core that multiplies a tile prepares it too, which only a cheap chain can afford."""
        plan, target = self._plan, self._target
        blocks = [-(-share // block) for share, block in zip(plan.per_core, plan.out_block, strict=True)]
        for axis, (chain, side) in enumerate(zip(parts.operands, self._operands, strict=True)):
            cycles, tiles = target.tile_cycles(chain), side.result.node.tile_count
            fused = cycles * plan.k * plan.per_core[axis] * blocks[1 - axis]
            alone = max(cycles * -(-tiles // target.device.core_count), target.dram_cycles(2 * tiles))
            if fused > alone + target.device.launch.command_cycles:
                raise UnfitError("every core that shares the operand would repeat it, which is slower")

    def _own_slots(self) -> list[Slot]:
        """Those that the scheme does not make buffers for."""
        theirs = {slot for side in self._operands for slot in side.feeds.values()} | {
            *self._prepared.values()
        }
        return [slot for slot in self._slots.made if slot not in theirs]

    def _needs_masks(self, core: Coordinates) -> bool:
        rows, columns = self._share(core)
        in_operands = any(side.chain.fill is not None for side in self._operands)
        return in_operands or self.constants.are_masks_needed(rows[-1], columns[-1])

    def _share(self, core: Coordinates) -> tuple[range, range]:
        (x, y), (height, width), plan = core, self._plan.per_core, self._plan
        return range(plan.m)[y * height : (y + 1) * height], range(plan.n)[x * width : (x + 1) * width]

    def _operand(self, side: _Side, memory: Memory) -> blocked.Operand:
        feeds = [
            blocked.Feed(slot.index, slot.format, partial(_read, use, memory.tensors[use.node]))
            for use, slot in side.feeds.items()
        ]
        if side not in self._prepared:
            return blocked.Operand(feeds[0].cb, feeds[0].format, feeds=feeds)
        slot = self._prepared[side]
        return blocked.Operand(slot.index, slot.format, feeds=feeds, prepare=partial(self._prepare, side))

    async def _prepare(self, side: _Side, k: Compute, rows: range, columns: range) -> None:
        starts = dict.fromkeys(side.feeds.values(), 0)
        with k.zone(side.label):
            await side.chain.run_and_pack(k, list(product(rows, columns)), starts, [self._prepared[side]])

    async def _read_for_epilogue(self, memory: Memory, k: Dataflow, rows: range, columns: range) -> None:
        share, pending = self._share(k.core), {}
        for use, slot in self._epilogue.feeds.items():
            if use not in self._held:
                pending[slot] = use, rows, columns, self._epilogue.chain.batch
            elif (rows.start, columns.start) == (share[0].start, share[1].start):
                pending[slot] = use, *_distinct(use, *share), slot.pages
        for slot, (use, down, across, pages) in pending.items():
            await k.cb_reserve_back(slot.index, pages)
            await _read(use, memory.tensors[use.node], k, down, across, k.get_write_ptr(slot.index), 0)
        if pending:
            await k.noc_async_read_barrier(0)
        for slot, (*_, pages) in pending.items():
            k.cb_push_back(slot.index, pages)

    async def _finish(self, k: Compute, rows: range, columns: range) -> None:
        chain, positions = self._epilogue.chain, list(product(rows, columns))
        tiles: dict[Slot, list[int]] = {}
        with k.zone(self._epilogue.label):
            for use, slot in self._epilogue.feeds.items():
                await k.cb_wait_front(slot.index, slot.pages if use in self._held else chain.batch)
                down, across = _distinct(use, *self._share(k.core)) if use in self._held else (rows, columns)
                tiles[slot] = [
                    (row - down.start) % len(down) * len(across) + (column - across.start) % len(across)
                    for row, column in positions
                ]
            chain.run(k, positions, tiles)
            for use, slot in self._epilogue.feeds.items():
                if use not in self._held:
                    k.cb_pop_front(slot.index, chain.batch)


def _distinct(use: Use, rows: range, columns: range) -> tuple[range, range]:
    """Those of the tiles that differ, when the operand is broadcast."""
    return rows[:1] if use.sides[0] == 1 else rows, columns[:1] if use.sides[1] == 1 else columns


async def _read(
    use: Use, tensor: Tensor, k: Dataflow, rows: range, columns: range, address: int, noc: int
) -> None:
    for row in rows:
        for column in columns:
            k.noc_async_read_page(use.page(row, column), tensor, address, noc)
            address += tensor.page_bytes
