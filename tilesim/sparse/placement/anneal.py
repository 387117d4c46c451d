"""Simulated annealing of the cores' memory, many moves at a time.

A partitioner balances work and minimises total traffic, which leaves some cores much fuller than
others. Here a byte is dearer on a fuller core, so the peak falls along with the total.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tilesim.sparse.placement.coarsen import Floats, Level, totals
from tilesim.sparse.placement.product import Ints

STAGES = 24
MOST_PROPOSALS = 3_000_000  # about a second
PROPOSALS_PER_NODE = 1000
FEW_CORES = 64  # below this, a round's time is all overhead
PROPOSALS_PER_CORE = 16  # in one round; few are accepted, so they seldom invalidate each other
STEEPNESS = 6.0  # of a core's price for a byte, against its memory over the mean
FAR_SHARE = 32  # one proposal in this many goes to any core, so that idle ones are found
MOST_SLOTS = 2**25 - 39  # a prime; past it edges share counters, which costs quality only


class Schedule(NamedTuple):
    """Temperatures are in mean bytes of an edge.

    Taking one of an edge's several pins off a core frees nothing, so moves have no slope to follow.
    `cohesion` supplies one: that share of the edge's bytes, divided by the pins. It fades to zero.
    """

    hot: float
    cold: float
    cohesion: float


def anneal(
    level: Level,
    start: Ints,
    cores: int,
    most_work: int,
    schedule: Schedule,
    progress: Callable[[float], None],
) -> Ints:
    """A better core for each node than `start`. No move takes a core's work past `most_work`."""
    state = _Annealer(level, start, cores, most_work)
    proposals = min(MOST_PROPOSALS, PROPOSALS_PER_NODE * len(start))
    rounds = 1 + proposals // (STAGES * PROPOSALS_PER_CORE * max(cores, FEW_CORES))
    best, least = start, np.inf
    temperatures = np.geomspace(schedule.hot, schedule.cold, STAGES) * state.shared_bytes.mean()
    cohesions = np.linspace(schedule.cohesion, -schedule.cohesion / 4, STAGES).clip(min=0)
    for stage in range(STAGES + 1):
        state.recount()
        if (score := state.memory.max() * state.memory.sum()) < least:
            best, least = state.core.copy(), score
        progress(stage / STAGES)
        if stage < STAGES:
            state.run(rounds, temperatures[stage], cohesions[stage])
    return best


class _Annealer:
    def __init__(self, level: Level, start: Ints, cores: int, most_work: int) -> None:
        self.level = level
        self.cores = cores
        self.core = start.copy()
        self.rng = np.random.default_rng(0)
        self.room = most_work - totals(start, level.work, cores)
        self.shared_bytes = level.edge_bytes[level.edges]

        pins = level.edges.ravel()
        self.edge_size = np.bincount(pins)
        self.edge_start = np.cumsum(self.edge_size) - self.edge_size
        self.edge_nodes = np.argsort(pins, kind="stable") % len(start)
        # pins[slots[e, n] + t] counts the pins on core t of node n's edge e.
        self.slots = level.edges * cores % MOST_SLOTS
        self.pins = np.zeros(self.slots.max() + cores, np.int32)
        np.add.at(self.pins, self.slots + start, np.int32(1))

    def recount(self) -> None:
        pins_here = self.pins[self.slots + self.core].astype(np.int64)
        self.pin_bytes = self.level.pin_bytes(pins_here)
        self.memory = totals(self.core, (self.pin_bytes / pins_here).sum(axis=0), self.cores)

    def run(self, rounds: int, temperature: float, cohesion: float) -> None:
        for _ in range(rounds):
            node, target = self._propose()
            source = self.core[node]
            slots, size = self.slots.take(node, axis=1), self.shared_bytes.take(node, axis=1)
            added = (size * _share(self.pins[slots + target], cohesion)).sum(axis=0)
            freed = (size * _share(self.pins[slots + source] - 1, cohesion)).sum(axis=0)
            fullness = self.memory * (self.cores / self.memory.sum()) - 1
            price = (1 + np.exp(np.minimum(STEEPNESS * fullness, 3))) / 2
            allowance = temperature * self.rng.standard_exponential(len(node))
            accepted = np.flatnonzero(price[target] * added - price[source] * freed < allowance)
            # One arrival a core and one move a node keep the limit on work exact.
            for key in (target, node):
                accepted = accepted[np.unique(key[accepted], return_index=True)[1]]
            self._move(node[accepted], source[accepted], target[accepted])

    def _propose(self) -> tuple[Ints, Ints]:
        """Random nodes, each bound for the core of another pin of one of its edges."""
        count, nodes = PROPOSALS_PER_CORE * self.cores, len(self.core)
        pin = self.rng.integers(3 * nodes, size=count)
        node, edge = pin % nodes, self.level.edges.take(pin)
        other = self.edge_start[edge] + (self.rng.random(count) * self.edge_size[edge]).astype(np.int64)
        target = self.core[self.edge_nodes[other]]
        target[: count // FAR_SHARE] = self.rng.integers(self.cores, size=count // FAR_SHARE)
        possible = np.flatnonzero((target != self.core[node]) & (self.level.work[node] <= self.room[target]))
        return node[possible], target[possible]

    def _move(self, node: Ints, source: Ints, target: Ints) -> None:
        slots, size = self.slots.take(node, axis=1), self.pin_bytes.take(node, axis=1)
        for core, step in ((source, -1), (target, 1)):
            here = slots + core
            before = self.pins[here]
            np.add.at(self.pins, here.ravel(), np.int32(step))
            after = self.pins[here]
            # Pins that empty or open an edge together share its bytes.
            changed = (size * (np.minimum(before, after) == 0) / (after - before)).sum(axis=0)
            self.memory += totals(core, changed, self.cores)
            self.room -= step * totals(core, self.level.work[node], self.cores)
        self.core[node] = target


def _share(others: np.typing.NDArray[np.int32], cohesion: float) -> Floats:
    """The part of an edge's bytes that a pin answers for, beside this many others on its core."""
    return np.where(others == 0, 1.0, cohesion / (others + 1))
