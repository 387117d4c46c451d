"""Happens-before: who has done what, and who can be sure of it.

Every core has four actors, each counting its own ticks. A clock holds the latest tick that its owner
knows of every actor. Knowledge of other cores changes only at semaphores and between commands, so it is
kept in a vector that is never changed and is shared freely; handing over a page copies just six words.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.engine.control import Job
from tilesim.engine.time import Place, Processor
from tilesim.errors import KernelWarning

SLOTS = {"reader": 0, "unpack": 1, "pack": 2, "writer": 3}
VECTOR, BASE = 4, 5  # a clock is its core's four ticks, the vector, and where that core starts in it
LANES = 8  # more than any that `lane_of` gives
FLAG_BYTES = 64  # the most that a transfer can move and still count as a flag, or as a look at one
IN_FLIGHT = 2**31 - 1  # the tick of a transfer that no barrier has waited for

Vector = NDArray[np.unsignedinteger]  # of 16 bits until a tick needs more, since a run keeps many
Clock = Sequence[Any]
Warnings = dict[tuple[str, Place], KernelWarning]  # by code and line

# What an access does, in the words that messages use.
LOAD, STORE, UNPACK, PACK = "load", "store", "unpack", "pack"
FETCH, SEND, DELIVER = "NoC read", "outgoing write", "NoC write"
LOOP_BACK = "multicast onto its own source"
INCREMENT, SET, WAIT, CALL = "increment", "set", "wait", "call"


class Elements(NamedTuple):
    addresses: NDArray[np.int64] | range
    size: int

    def bytes_from(self, start: int) -> NDArray[np.int64]:
        return np.add.outer(np.arange(-start, self.size - start), self.addresses)


class Access:
    """Something that an actor did. It is over for those who know `tick`, or the tick of any witness."""

    __slots__ = (
        "actor",
        "began",
        "cycle",
        "fate",
        "job",
        "kind",
        "known_to",
        "lane",
        "only",
        "site",
        "small",
        "tick",
        "witnesses",
    )

    def __init__(self, actor: Actor, kind: str, lane: int = 0) -> None:
        """Only a transfer has a lane, and it stays in flight until a barrier gives it a tick."""
        processor = actor.processor
        self.actor = actor
        self.kind = kind
        self.lane = lane
        self.site = processor.site
        self.cycle = processor.now
        self.job = actor.job
        self.began = tick = actor.clock[actor.slot]
        self.tick: int = IN_FLIGHT if lane else tick
        self.witnesses: dict[Actor, int] | None = None  # those who saw a flag that travelled behind it
        self.known_to: Actor | None = None  # the last actor found to know of it, who need not be asked again
        self.small = False  # it is of a few words, and so might be a flag or a look at one
        self.only: Elements | None = None  # of a gather or a scatter, which touches no other bytes
        self.fate = 0  # of a write: whether it was first overwritten before or after being pushed


class Signal(Access):
    """A write or an increment that a waiter could act on, so it carries what its sender knew."""

    __slots__ = ("behind", "clock", "is_first", "landed", "replaces", "source", "value")

    def __init__(self, actor: Actor, kind: str, clock: Clock, lane: int = 0) -> None:
        super().__init__(actor, kind, lane)
        self.clock = clock
        self.value = 0  # an increment's amount
        self.landed = False
        self.is_first = False  # nothing had written those bytes before
        self.source: Access | None = None  # its read of the sender's L1
        self.behind: Signal | None = None  # the transfer ahead of it in its lane, if that may not have landed
        self.replaces: Access | None = None  # the write before it at its address, until it has landed


def lane_of(noc: int, multicast: bool) -> int:
    """Writes and increments from one kernel to one node arrive in order only within a lane."""
    return 2 + 2 * noc + multicast


def noc_of(lane: int) -> int:
    return lane // 2 - 1


class Actor:
    __slots__ = (
        "_absorbed",
        "barriers",
        "base",
        "clock",
        "fetching",
        "index",
        "job",
        "processor",
        "sending",
        "settling",
        "slot",
        "warnings",
    )

    job: Job  # the one that it runs, or ran last

    def __init__(self, processor: Processor, nothing: Vector, warnings: Warnings) -> None:
        self.processor = processor
        self.warnings = warnings  # of the whole session
        self.slot = SLOTS[processor.role]
        self.base = processor.core.index * len(SLOTS)
        self.index = self.base + self.slot
        self.clock: list[Any] = [0, 0, 0, 0, nothing, self.base]
        self.clock[self.slot] = 1
        self.barriers: dict[tuple[type, int], int] = {}  # the cycle of the last one, by kind and NoC
        self.fetching = 0  # its reads that no barrier has waited for
        self.sending = False  # a write of its may still be reading L1
        self.settling: list[Access] = []  # its multicasts' own copies, flushed since its last push
        self._absorbed = nothing

    def release(self) -> Clock:
        """What it knows now, for another actor to acquire. What it does next is not part of that."""
        clock = self.clock
        known = tuple(clock)
        clock[self.slot] += 1
        return known

    def acquire(self, known: Clock) -> None:
        """Learn what an actor on the same core released."""
        clock = self.clock
        reader, unpack, pack, writer, vector, _ = known
        if reader > clock[0]:
            clock[0] = reader
        if unpack > clock[1]:
            clock[1] = unpack
        if pack > clock[2]:
            clock[2] = pack
        if writer > clock[3]:
            clock[3] = writer
        if vector is not clock[VECTOR] and vector is not self._absorbed:
            self._absorbed = vector
            clock[VECTOR] = join(clock[VECTOR], vector)

    def learn(self, vector: Vector) -> None:
        self.acquire((*vector[self.base : self.base + len(SLOTS)].tolist(), vector, self.base))

    def hear(self, known: Clock) -> None:
        """Learn what an actor on any core released."""
        self.clock[VECTOR] = merged = merge(self.clock[VECTOR], (known,))
        self.learn(merged)

    def signal(self, kind: str) -> Signal:
        """A change to a few words of its own L1."""
        signal = Signal(self, kind, tuple(self.clock))
        signal.small = True
        self.clock[self.slot] += 1
        return signal


def knows(clock: Clock, access: Access) -> bool:
    """Whether the access was over, whatever the timing, for the holder of this clock."""
    actor, base, tick = access.actor, clock[BASE], access.tick
    if tick != IN_FLIGHT and tick <= (
        clock[actor.slot] if actor.base == base else clock[VECTOR].item(actor.index)
    ):
        return True
    if access.witnesses:
        for actor, tick in access.witnesses.items():
            if tick <= (clock[actor.slot] if actor.base == base else clock[VECTOR].item(actor.index)):
                return True
    return False


def tick_of(clock: Clock, actor: Actor) -> int:
    tick: int = clock[actor.slot] if actor.base == clock[BASE] else clock[VECTOR].item(actor.index)
    return tick


def follows(clock: Clock, later: Access, earlier: Access) -> bool:
    """Whether `later`, made with that clock, reaches a node's memory after `earlier` does."""
    return is_behind(later, earlier) or knows(clock, earlier)


def is_behind(later: Access, earlier: Access) -> bool:
    return later.actor is earlier.actor and later.lane == earlier.lane != 0 and isinstance(earlier, Signal)


def join(mine: Vector, theirs: Vector) -> Vector:
    """The later tick of each actor. One of the two is reused if it will do, so that they converge."""
    if mine is theirs or not np.count_nonzero(mine > theirs):
        return theirs
    return np.maximum(mine, theirs) if np.count_nonzero(theirs > mine) else mine


def merge(vector: Vector, clocks: Iterable[Clock]) -> Vector:
    """A vector that knows all that this one and the clocks do."""
    merged, last = vector, None
    for clock in clocks:
        if clock[VECTOR] is not last:
            last = clock[VECTOR]
            merged = np.maximum(merged, last)
        if max(own := clock[:VECTOR]) >= 2**16:
            merged = merged.astype(np.uint32)
        ticks = merged.data
        for index, tick in enumerate(own, clock[BASE]):
            if tick > ticks[index]:
                ticks[index] = tick
    return merged


def common(clocks: Iterable[Clock]) -> Vector:
    """What every one of the clocks knows."""
    return reduce(np.minimum, [merge(clock[VECTOR], [clock]) for clock in clocks])


def witness(signal: Signal | None, actor: Actor) -> None:
    """The actor has seen the signal, so that has landed, and so has all that was ahead of it."""
    tick = actor.clock[actor.slot]
    while signal and not (signal.witnesses and actor in signal.witnesses):
        if signal.witnesses:
            signal.witnesses[actor] = tick
        else:
            signal.witnesses = {actor: tick}
        if source := signal.source:
            if source.witnesses:
                source.witnesses.setdefault(actor, tick)
            else:
                source.witnesses = {actor: tick}
        signal = signal.behind
