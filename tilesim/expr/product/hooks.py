"""The chains around a product, as hooks of the blocked multicast scheme."""

from functools import partial
from itertools import product

from tilesim import blocked
from tilesim.api import Compute, Dataflow
from tilesim.chip import Coordinates
from tilesim.expr.chain import ChainBuilder
from tilesim.expr.constants import Constants
from tilesim.expr.graph import Node, Use
from tilesim.expr.ir import tiles_in
from tilesim.expr.kernel import Memory
from tilesim.expr.slots import Slot, Slots
from tilesim.expr.target import Target, plain
from tilesim.program import Tensor

_MOST_HELD_TILES = 64  # of a bias, which a core reads once if it needs no more than this
_SUBBLOCKS_AHEAD = 4


class _Hook:
    """A chain of `nodes` that gives `result`, and the buffers from which it reads tensors."""

    def __init__(
        self, nodes: list[Node], result: Use, masks: bool, slots: Slots, constants: Constants, target: Target
    ) -> None:
        self.nodes, self.result = nodes, result
        self.label = result.phrase({node for node in nodes if node.op != "matmul"})
        self.feeds: dict[Use, Slot] = {}

        def slot_of(use: Use) -> Slot:
            if use not in self.feeds:
                self.feeds[use] = slots.make(use.phrase(set()), target.stored_format(use.node))
            return self.feeds[use]

        exact = target.math_fidelity == "HiFi4"
        self.chain = ChainBuilder(nodes, slot_of, constants, multiplies_exactly=exact).build(result)
        if masks:
            self.chain.pad_with(0)


class Prologue(_Hook):
    """Makes one operand, a block at a time. A tensor that needs nothing done has no `prepared` buffer."""

    def __init__(
        self, nodes: list[Node], result: Use, masks: bool, slots: Slots, constants: Constants, target: Target
    ) -> None:
        super().__init__(nodes, result, masks, slots, constants, target)
        self.prepared: Slot | None = None
        if nodes or result.transposed or masks:
            self.prepared = slots.make(f"{result} prepared", plain(target.stored_format(result.node)))

    @property
    def slots(self) -> list[Slot]:
        return [*self.feeds.values(), *filter(None, [self.prepared])]

    def operand(self, memory: Memory) -> blocked.Operand:
        feeds = [
            blocked.Feed(
                slot.index, slot.format, partial(_read, use, memory.tensors[use.node]), slot.unpack_to_dest
            )
            for use, slot in self.feeds.items()
        ]
        if not self.prepared:
            return blocked.Operand(feeds[0].cb, feeds[0].format, feeds=feeds)
        return blocked.Operand(self.prepared.index, self.prepared.format, feeds=feeds, prepare=self._prepare)

    async def _prepare(self, k: Compute, rows: range, columns: range) -> None:
        assert self.prepared
        starts = dict.fromkeys(self.feeds.values(), 0)
        with k.zone(self.label):
            await self.chain.run_and_pack(k, list(product(rows, columns)), starts, [self.prepared])


class Epilogue(_Hook):
    """Finishes each subblock in Dst. Its other operands are `held` throughout, or come with the subblock."""

    held: set[Use]

    def size_buffers(self, per_core: tuple[int, int]) -> None:
        """For cores that each make that many rows and columns of tiles."""
        self.held = set()
        for use, slot in self.feeds.items():
            rows, columns = _distinct(use, range(per_core[0]), range(per_core[1]))
            slot.pages = _SUBBLOCKS_AHEAD * self.chain.batch
            if use.sides != self.result.sides and len(rows) * len(columns) <= _MOST_HELD_TILES:
                self.held.add(use)
                slot.pages = len(rows) * len(columns)

    async def read(
        self, plan: blocked.Plan, memory: Memory, k: Dataflow, rows: range, columns: range
    ) -> None:
        share = share_of(plan, k.core)
        is_first = (rows.start, columns.start) == (share[0].start, share[1].start)
        wanted = [use for use in self.feeds if is_first or use not in self.held]
        for use in wanted:
            cb, tiles = self.feeds[use].index, _distinct(use, *share) if use in self.held else (rows, columns)
            await k.cb_reserve_back(cb, self._pages(use))
            await _read(use, memory.tensors[use.node], k, *tiles, k.get_write_ptr(cb), 0)
        if wanted:
            await k.noc_async_read_barrier(0)
        for use in wanted:
            k.cb_push_back(self.feeds[use].index, self._pages(use))

    async def finish(self, plan: blocked.Plan, k: Compute, rows: range, columns: range) -> None:
        positions, tiles = list(product(rows, columns)), {}
        with k.zone(self.label):
            for use, slot in self.feeds.items():
                await k.cb_wait_front(slot.index, self._pages(use))
                down, across = (
                    _distinct(use, *share_of(plan, k.core)) if use in self.held else (rows, columns)
                )
                tiles[slot] = [
                    (row - down.start) % len(down) * len(across) + (column - across.start) % len(across)
                    for row, column in positions
                ]
            self.chain.run(k, positions, tiles)
            self.pop(k, held=False)

    def pop(self, k: Compute, held: bool) -> None:
        for use, slot in self.feeds.items():
            if (use in self.held) == held:
                k.cb_pop_front(slot.index, self._pages(use))

    def _pages(self, use: Use) -> int:
        return self.feeds[use].pages if use in self.held else self.chain.batch


def share_of(plan: blocked.Plan, core: Coordinates) -> tuple[range, range]:
    """The rows and columns of the result's tiles that a core makes."""
    (x, y), (height, width) = core, plan.per_core
    return range(plan.m)[y * height : (y + 1) * height], range(plan.n)[x * width : (x + 1) * width]


def _distinct(use: Use, rows: range, columns: range) -> tuple[range, range]:
    """Those of the tiles that differ, when the operand is broadcast."""
    return rows[: tiles_in(use.sides[0])], columns[: tiles_in(use.sides[1])]


async def _read(
    use: Use, tensor: Tensor, k: Dataflow, rows: range, columns: range, address: int, noc: int
) -> None:
    for number, position in enumerate(product(rows, columns)):
        k.noc_async_read_page(use.page(*position), tensor, address + number * tensor.page_bytes, noc=noc)
