"""Runs the events in order. This is the one compiled function that Python calls."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import cast

import numba

from tilesim.engine.noc.network import issuers, multicasts, routers, sources, targets
from tilesim.engine.noc.network.compiling import OPTIONS, compiled, type_of
from tilesim.engine.noc.network.events import ISSUER, next_time, pop_alarm, schedule, slot_of
from tilesim.engine.noc.network.protocol import ITEM_FIELDS, NEVER, NOTICE_FIELDS
from tilesim.engine.noc.network.rows import pop
from tilesim.engine.noc.network.state import Stage, State

CRAMPED = -1  # in place of the next event's time: a table must grow before the run can go on
_NOTICE_WIDTH, _ITEM_WIDTH = len(NOTICE_FIELDS), len(ITEM_FIELDS)

Run = Callable[[State, int, int], tuple[int, int]]


@compiled
def _run(net: State, orders: int, until: int) -> tuple[int, int]:
    progress = net.progress[0]
    progress.until, progress.notices = min(until, NEVER - 1), 0
    for order in range(orders):
        issuers.accept(net, order)
    while True:
        now = next_time(net)
        if now > progress.until:
            return progress.notices, now
        progress.now = now
        slot = net.wheel[slot_of(now)]
        while slot.first or (progress.alarms and net.alarms[0].time == now):
            if _is_cramped(net):
                return progress.notices, CRAMPED
            who = pop(net.packets, slot) if slot.first else pop_alarm(net)
            if who < ISSUER:
                _move(net, who)
            else:
                issuers.attend(net, who - ISSUER)


@compiled
def _is_cramped(net: State) -> bool:
    progress = net.progress[0]
    return (
        (progress.packets.live + progress.headroom >= len(net.packets))
        | (progress.notices * _NOTICE_WIDTH == len(net.notices))
        | (progress.items * _ITEM_WIDTH == len(net.items))
    )


@compiled
def _move(net: State, row: int) -> None:
    packet = net.packets[row]
    if packet.stage <= Stage.DRAIN:
        if _can_advance(net, row):
            left_source = routers.follow(net, packet)
            if packet.passed:
                targets.drain_later(net, row)
            if left_source:
                sources.sent(net, packet, left_source)
    elif packet.stage == Stage.LAND:
        targets.land(net, row)
    elif packet.stage == Stage.RESERVE:
        multicasts.reserve(net, row)
    else:
        multicasts.spread(net, row)


@compiled
def _can_advance(net: State, row: int) -> bool:
    """Move a unicast packet's foremost piece on if nothing is in its way, and say if others should follow."""
    packet = net.packets[row]
    stage = packet.stage
    if stage >= Stage.ARRIVE:
        return (stage == Stage.DRAIN or targets.arrive(net, row)) and targets.drain(net, row)
    if stage == Stage.ROUTE and not routers.claim(net, row):
        return False
    if stage != Stage.CROSS and not packet.head:
        loaded = sources.load(net, packet)
        if loaded > net.progress[0].now:
            schedule(net, row, Stage.CROSS, loaded)
            return False
    routers.enter(net, row)
    return True


@cache
def entry_point() -> Run:
    """`run(state, orders, until)`, which gives the number of notices and the time of the next event."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    sources = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()

    def run(net: State, orders: int, until: int) -> tuple[int, int]:
        _ = sources  # numba's cache notices a change to this file or this closure, but not to other files
        return _run(net, orders, until)

    # Calling the one signature directly saves numba from working out the tables' types at every call.
    signature = type_of(State), numba.int64, numba.int64
    return cast(Run, numba.njit(**OPTIONS, cache=True)(run).compile(signature))
