"""Orders a kernel's nodes into passes, and gives every value that must wait in L1 a buffer.

Odd passes go along the strip, a chunk at a time. Even ones, between them, work on values that have one
tile for the whole strip, such as a row's maximum.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from tilesim.expr.chain import Call, Chain, ChainBuilder
from tilesim.expr.constants import Constants
from tilesim.expr.graph import Node, Use
from tilesim.expr.padding import Padding
from tilesim.expr.slots import Slot, Slots
from tilesim.expr.target import Target, plain
from tilesim.expr.tilewise.division import Division
from tilesim.expr.tilewise.exchange import SEMAPHORES, Exchange
from tilesim.expr.tilewise.steps import IDENTITIES, REDUCE_DIMS, Accumulate, Evaluate, Rearrange, Step
from tilesim.numerics import TILE


class Stream(NamedTuple):
    """A tensor's tiles or lines, on their way into or out of a buffer."""

    use: Use
    slot: Slot
    is_flat: bool


@dataclass
class Pass:
    per_strip: bool
    exchanges: list[Exchange] = field(default_factory=list)
    loads: list[Stream] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    stores: list[Stream] = field(default_factory=list)


@dataclass
class Life:
    """The passes in which a buffer is filled and last read. Tiles that outlast their pass stay resident."""

    filled: int
    last_read: int

    @property
    def per_strip(self) -> bool:
        return self.filled % 2 == 0

    @property
    def is_resident(self) -> bool:
        return not self.per_strip and self.last_read > self.filled


class Passes:
    """`spilled` are nodes that go through L1 only because Dst has no room to hold them."""

    def __init__(
        self, nodes: list[Node], outputs: list[Node], spilled: set[Node], division: Division, target: Target
    ) -> None:
        self.slots = Slots(target)
        self.constants = Constants(self.slots, target.plain_format)
        self.lives: dict[Slot, Life] = {}
        self.exchanges: list[Exchange] = []
        self._outputs, self._division, self._target = outputs, division, target
        self._padding = Padding(nodes)
        self._kept: dict[Use, Slot] = {}
        self._gathered: dict[Node, Slot] = {}
        # Tilizing leaves these in a buffer already, so they need no chain.
        self._tilized = {
            node
            for node in nodes
            if node.op == "tilize" and not node.uses[0].transposed and node not in outputs
        }
        nodes = [node for node in nodes if node not in self._tilized]
        self._users: dict[Node, list[Node]] = defaultdict(list)
        for node in nodes:
            for use in node.uses:
                self._users[use.node].append(node)
        self._number = self._number_passes(nodes)
        self.passes = [Pass(number % 2 == 0) for number in range(max(self._number.values()) + 1)]

        chains = self._group_into_chains(nodes, spilled)
        self.packed = list(chains)
        work = [
            (self._number[node], order, node, False) for order, node in enumerate(nodes) if node in chains
        ]
        work += [
            (self._number[node] - 1, order, node, True)
            for order, node in enumerate(nodes)
            if node.is_reduction
        ]
        for number, _, node, accumulates in sorted(work, key=lambda item: item[:2]):
            if accumulates:
                self._add_reduction(node, number)
            else:
                self._add_chain(node, chains[node], number)

    def _number_passes(self, nodes: list[Node]) -> dict[Node, int]:
        """A reduction has the number of the pass after the one that accumulates it."""
        numbers: dict[Node, int] = {}
        for node in nodes:
            ready = max((numbers.get(use.node, 0) for use in node.uses), default=0)
            is_whole = node.sides == self._division.sides
            numbers[node] = (ready | 1) + node.is_reduction if is_whole or node.is_reduction else ready
        for node in reversed(nodes):  # what is computed late need not be kept
            if node.sides == self._division.sides and self._users[node]:
                numbers[node] = min(numbers[user] - user.is_reduction for user in self._users[node])
        return numbers

    def _group_into_chains(self, nodes: list[Node], spilled: set[Node]) -> dict[Node, list[Node]]:
        """A node stays in Dst if all its users are in one chain of its own pass."""
        ends: dict[Node, Node] = {}
        chains: dict[Node, list[Node]] = defaultdict(list)
        for node in reversed(nodes):
            users = self._users[node]
            stays = (
                len({ends[user] for user in users}) == 1
                and all(user.is_elementwise and self._number[user] == self._number[node] for user in users)
                and node not in spilled
                and node not in self._outputs
            )
            ends[node] = ends[users[0]] if stays else node
            chains[ends[node]].append(node)
        return dict(chains)

    def _add_chain(self, end: Node, nodes: list[Node], number: int) -> None:
        builder = ChainBuilder(nodes, partial(self._read, number), self.constants, gather=self._gather)
        chain, this_pass = builder.build(Use(end)), self.passes[number]
        step = Evaluate(f"{end} = {end.phrase({*nodes, *self._tilized})}", chain, [])
        this_pass.steps.append(step)
        if self._users[end]:
            self._kept[Use(end)] = self._make(str(end), self._target.plain_format, number)
            step.targets.append(self._kept[Use(end)])
        if end not in self._outputs:
            return
        is_flat, number_format = end.op == "untilize", self._target.stored_format(end)
        out = self._make(f"{end} out", number_format, number)
        step.targets.append(out)
        if is_flat:
            tiles, out = out, self._make(f"{end} lines", number_format, number)
            this_pass.steps.append(Rearrange(f"untilize {end}", "untilize_block", tiles, out))
        elif not self._padding.is_zero(end):
            chain.pad_with(0)
        this_pass.stores.append(Stream(Use(end), out, is_flat))

    def _add_reduction(self, node: Node, number: int) -> None:
        [use], division = node.uses, self._division
        source, edge = self._read(number, use), None
        if source.format == "float32" and any(not user.is_reduction for user in self._users[use.node]):
            # The others want every bit, which only a buffer that the matrix unit never reads can give.
            source = self._passed_on(f"{use} to reduce", node, number, "copy_tile", source)
        if use.sides[node.axis] % TILE and (node.op == "max" or not self._padding.is_zero(use.node)):
            chain = Chain(self.constants, use.sides, [Call("copy_tile", (source,), (0,))])
            chain.pad_with(IDENTITIES[node.op])
            edge = Evaluate("edge", chain, [self.slots.make(f"{node} edge", plain(source.format))])
        total = self._gathered[node] = self._make(f"{node} total", "float32", number + 1)
        if division.peers > 1:
            self._gathered[node] = self._add_exchange(node, total, number + 1)
        running = total if division.chunks == 1 else self.slots.make(f"{node} so far", "float32", 2)
        label, ones = f"accumulate {node} = {node.phrase({node})}", self.constants.uniform(1)
        self.passes[number].steps.append(Accumulate(label, node, source, ones, edge, running, total))

    def _add_exchange(self, node: Node, own: Slot, number: int) -> Slot:
        """The buffer that comes to hold every peer's total. Totals travel as rows, which are contiguous."""
        outbox = (
            self._passed_on(f"{node} as a row", node, number, "transpose_tile", own) if node.axis else own
        )
        if node.op == "max":  # the zeros below the row would count, and copies of it do not
            zeros = self.constants.uniform(0)
            outbox = self._passed_on(
                f"{node} in every row", node, number, "add_tiles_bcast", zeros, outbox, dim="row"
            )
        inbox = self._make(f"{node} of each core", "float32", number)
        inbox.pages = min(SEMAPHORES, self._division.rounds)
        self.exchanges.append(Exchange(outbox, inbox, SEMAPHORES * len(self.exchanges), self._division.peers))
        self.passes[number].exchanges.append(self.exchanges[-1])
        return (
            self._passed_on(f"{node} as columns", node, number, "transpose_tile", inbox)
            if node.axis
            else inbox
        )

    def _passed_on(
        self, name: str, node: Node, number: int, call: str, *sources: Slot, **options: str
    ) -> Slot:
        """A new float32 buffer, which a pass fills by one call."""
        target = self._make(name, "float32", number)
        chain = Chain(self.constants, node.sides, [Call(call, sources, (0,), (), options)])
        self.passes[number].steps.append(Evaluate(name, chain, [target]))
        return target

    def _gather(self, node: Node, register: int) -> list[Call]:
        slot = self._gathered[node]
        if self._division.peers == 1:
            return [Call("copy_tile", (slot,), (register,))]
        slots, options = (slot, self.constants.uniform(1)), {"op": node.op, "dim": REDUCE_DIMS[node.axis]}
        return [
            Call("fill_tile", (), (register,), (IDENTITIES[node.op],)),
            Call("reduce_tile", slots, (register,), (), options),
        ]

    def _read(self, number: int, use: Use) -> Slot:
        """The buffer from which a pass reads an operand. A tensor is loaded for the first that needs it."""
        use = use.node.uses[0] if use.node in self._tilized else use
        if use not in self._kept:
            axis = self._division.axis
            per_strip = use.sides[axis] != self._division.sides[axis]
            self._kept[use] = self._load(use, number - number % 2 if per_strip else number)
        self.lives[self._kept[use]].last_read = number
        return self._kept[use]

    def _load(self, use: Use, number: int) -> Slot:
        number_format, this_pass = self._target.stored_format(use.node), self.passes[number]
        name = use.phrase(set())
        tiles = self._make(name, number_format, number)
        if use.node.source and use.node.source.is_flat:
            lines = self._make(f"{name} lines", number_format, number)
            this_pass.loads.append(Stream(use, lines, is_flat=True))
            this_pass.steps.append(Rearrange(f"tilize {name}", "tilize_block", lines, tiles, use.transposed))
        else:
            this_pass.loads.append(Stream(use, tiles, is_flat=False))
        return tiles

    def _make(self, name: str, number_format: str, number: int) -> Slot:
        slot = self.slots.make(name, number_format)
        self.lives[slot] = Life(number, number)
        return slot
