"""What compute does to one chunk of a strip."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from tilesim.api import Compute
from tilesim.expr.chain import Chain
from tilesim.expr.graph import Node
from tilesim.expr.operations import BINARY
from tilesim.expr.padding import filled_part
from tilesim.expr.slots import Slot
from tilesim.expr.tilewise.division import Span
from tilesim.numerics import TILE

IDENTITIES = {"sum": 0.0, "max": -math.inf}
REDUCE_DIMS = ("col", "row")  # by axis


class Turn(NamedTuple):
    """A chunk takes `pages` pages of a buffer however short it is, so that none straddles the end.

    `starts` has the page where the chunk starts in each buffer that has a tile for every position.
    """

    span: Span
    pages: int
    starts: Mapping[Slot, int]
    is_first: bool
    is_last: bool

    def reach_in(self, slot: Slot) -> int:
        """The pages from a buffer's front to the end of this turn's."""
        return self.starts[slot] + self.pages if slot in self.starts else 1


@dataclass
class Evaluate:
    """A chain, for as many tiles at a time as Dst has room for."""

    label: str
    chain: Chain
    targets: list[Slot]

    @property
    def reads(self) -> list[Slot]:
        return self.chain.slots

    async def run(self, k: Compute, turn: Turn) -> None:
        for target in self.targets:
            await k.cb_reserve_back(target.index, turn.pages)
        await self.chain.run_and_pack(k, turn.span.positions, turn.starts, self.targets)
        for target in self.targets:
            k.cb_push_back(target.index, turn.pages)

    def lines(self) -> list[str]:
        return [*self.chain.lines(), *(f"pack_tile(d0, {target.name})" for target in self.targets)]


@dataclass
class Accumulate:
    """Reduces a chunk into the strip's `total`. Between chunks the result so far waits in `running`.

    `edge` makes a copy of the strip's last tile whose padding changes nothing.
    """

    label: str
    node: Node
    source: Slot
    ones: Slot
    edge: Evaluate | None
    running: Slot
    total: Slot

    def __post_init__(self) -> None:
        for slot in (self.source, self.ones, *(self.edge.targets if self.edge else ())):
            slot.meets_matrix_unit = True

    @property
    def reads(self) -> list[Slot]:
        return [self.source]

    async def run(self, k: Compute, turn: Turn) -> None:
        op, axis, positions = self.node.op, self.node.axis, turn.span.positions
        tiles = [(self.source, turn.starts[self.source] + number) for number in range(len(positions))]
        masked = None
        if self.edge and filled_part(self.node.uses[0].sides, *positions[-1])[axis] < TILE:
            [masked], last = self.edge.targets, Span(turn.span.rows[-1:], turn.span.columns[-1:])
            await self.edge.run(k, Turn(last, 1, dict(tiles[-1:]), True, True))
            await k.cb_wait_front(masked.index, 1)
            tiles[-1] = masked, 0

        await k.tile_regs_acquire()
        for slot, tile in tiles:
            k.reduce_tile(slot.index, self.ones.index, tile, 0, 0, op=op, dim=REDUCE_DIMS[axis])
        if masked:
            k.cb_pop_front(masked.index, 1)
        if not turn.is_first:
            await k.cb_wait_front(self.running.index, 1)
            k.copy_tile(self.running.index, 0, 1)
            k.cb_pop_front(self.running.index, 1)
            getattr(k, BINARY["add" if op == "sum" else "maximum"].call)(0, 1, 0)
        k.tile_regs_commit()

        target = (self.total if turn.is_last else self.running).index
        await k.cb_reserve_back(target, 1)
        await k.tile_regs_wait()
        k.pack_tile(0, target)
        k.tile_regs_release()
        k.cb_push_back(target, 1)

    def lines(self) -> list[str]:
        options = f"op={self.node.op}, dim={REDUCE_DIMS[self.node.axis]}"
        masking = [f"set the last tile's padding to {IDENTITIES[self.node.op]:g}"] if self.edge else []
        return [*masking, f"reduce_tile({self.source.name}, d0, {options}), gathered in {self.total.name}"]


@dataclass
class Rearrange:
    """Turns lines into tiles or back. It frees `source` itself, since the calls work only at its front."""

    label: str
    call: str
    source: Slot
    target: Slot
    transposed: bool = False

    def __post_init__(self) -> None:
        self.source.meets_matrix_unit |= self.call == "tilize_block"

    @property
    def reads(self) -> list[Slot]:
        return []

    async def run(self, k: Compute, turn: Turn) -> None:
        source, target = self.source.index, self.target.index
        blocks, width = map(len, turn.span[::-1] if self.transposed else turn.span)
        await k.cb_wait_front(source, turn.pages)
        await k.cb_reserve_back(target, turn.pages)
        for _ in range(blocks):
            getattr(k, self.call)(source, width, target)
            k.cb_pop_front(source, width)
            k.cb_push_back(target, width)
        if unused := turn.pages - blocks * width:
            k.cb_pop_front(source, unused)
            k.cb_push_back(target, unused)

    def lines(self) -> list[str]:
        return [f"{self.call}({self.source.name}, {self.target.name})"]


Step = Evaluate | Accumulate | Rearrange
