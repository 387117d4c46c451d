"""The queue of events, and the notices that leave the network.

Nearly every event is a packet's, a few cycles ahead. Those go on a wheel with a slot for each cycle,
and the rest in a heap of alarms. Within a cycle, packets come first, in the order that they were
scheduled, and then issuers, by number.
"""

from numba.cpython.unsafe.numbers import trailing_zeros

from tilesim.engine.noc.network.compiling import compiled
from tilesim.engine.noc.network.protocol import NEVER, NOTICE_FIELDS
from tilesim.engine.noc.network.rows import push
from tilesim.engine.noc.network.state import Alarm, State

WHEEL_SLOTS = 1024
MARK_BITS = 64  # each slot has a bit in `marks`, which is set while it has events
_REACH = WHEEL_SLOTS - MARK_BITS  # so that a word of marks never holds both near and far slots
ISSUER = 2**32  # more than any packet's row
_NOTICE_WIDTH = len(NOTICE_FIELDS)


@compiled
def slot_of(time: int) -> int:
    return time & WHEEL_SLOTS - 1


@compiled
def schedule(net: State, packet: int, stage: int, time: int) -> None:
    net.packets[packet].stage = stage
    now = net.progress[0].now
    if time - now < _REACH:
        slot = slot_of(max(time, now))
        push(net.packets, net.wheel[slot], packet)
        net.marks[slot // MARK_BITS] |= 1 << slot % MARK_BITS
    else:
        _set_alarm(net, packet, time)


@compiled
def next_time(net: State) -> int:
    progress = net.progress[0]
    now = progress.now
    if net.wheel[slot_of(now)].first:
        return now
    net.marks[slot_of(now) // MARK_BITS] &= ~(1 << slot_of(now) % MARK_BITS)
    alarm = net.alarms[0].time if progress.alarms else NEVER
    time = now
    while time < min(alarm, now + _REACH):
        marks = net.marks[slot_of(time) // MARK_BITS] >> slot_of(time) % MARK_BITS
        if marks:
            return min(alarm, time + trailing_zeros(marks))
        time += MARK_BITS - slot_of(time) % MARK_BITS
    return alarm


@compiled
def wake_issuer(net: State, issuer: int, time: int) -> None:
    _set_alarm(net, ISSUER + issuer, time)


@compiled
def _set_alarm(net: State, who: int, time: int) -> None:
    progress = net.progress[0]
    progress.alarms += 1
    _settle(net, progress.alarms - 1, who, time)


@compiled
def pop_alarm(net: State) -> int:
    alarms, progress = net.alarms, net.progress[0]
    who = alarms[0].who
    progress.alarms -= 1
    hole = 0
    while 2 * hole + 1 < progress.alarms:
        child = 2 * hole + 1
        child += _is_after(alarms[child], alarms[child + 1].who, alarms[child + 1].time)
        alarms[hole].who, alarms[hole].time = alarms[child].who, alarms[child].time
        hole = child
    if hole != progress.alarms:
        _settle(net, hole, alarms[progress.alarms].who, alarms[progress.alarms].time)
    return who


@compiled
def _settle(net: State, hole: int, who: int, time: int) -> None:
    alarms = net.alarms
    while hole and _is_after(alarms[(hole - 1) // 2], who, time):
        parent = alarms[(hole - 1) // 2]
        alarms[hole].who, alarms[hole].time = parent.who, parent.time
        hole = (hole - 1) // 2
    alarms[hole].who, alarms[hole].time = who, time


@compiled
def _is_after(alarm: Alarm, who: int, time: int) -> bool:
    return (alarm.time > time) | (alarm.time == time) & (alarm.who > who)


@compiled
def notify(net: State, what: int, token: int, node: int, waking: bool) -> None:
    progress = net.progress[0]
    at = _NOTICE_WIDTH * progress.notices
    net.notices[at], net.notices[at + 1], net.notices[at + 2] = what, token, node
    net.notices[at + 3] = progress.now
    progress.notices += 1
    if waking:
        progress.until = progress.now
