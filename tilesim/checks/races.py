"""Naming and explaining two accesses to the same bytes that nothing orders."""

from collections.abc import Collection

from tilesim.checks.clocks import (
    DELIVER,
    FETCH,
    INCREMENT,
    LOOP_BACK,
    PACK,
    SEND,
    UNPACK,
    Access,
    noc_of,
    tick_of,
)
from tilesim.checks.report import Finding
from tilesim.engine.buffers import CircularBuffer
from tilesim.engine.noc import AtomicBarrier, Flush, ReadBarrier, WriteBarrier

_BARRIERS = {
    FETCH: (ReadBarrier,),
    SEND: (WriteBarrier, Flush),
    DELIVER: (WriteBarrier,),
    LOOP_BACK: (WriteBarrier,),
    INCREMENT: (AtomicBarrier,),
}
_BARRIER_CALLS = {
    FETCH: "noc_async_read_barrier",
    SEND: "noc_async_write_barrier",
    LOOP_BACK: "noc_async_write_barrier",
    DELIVER: "noc_async_write_barrier",
    INCREMENT: "noc_async_atomic_barrier",
}


def race(earlier: Access, later: Access, place: str, ignored: Collection[str]) -> Finding:
    """`later` is being made now, and `place` names the bytes."""
    if earlier.kind in _BARRIERS and earlier.began <= tick_of(later.actor.clock, earlier.actor):
        return unfinished(earlier, later, f"This {later.kind} touches {place}", ignored)
    problem = f"This {later.kind} and another kernel's {earlier.kind} touch {place}, in no certain order."
    if (earlier.kind, later.kind) in (
        (PACK, UNPACK),
        (UNPACK, PACK),
    ) and earlier.actor.base == later.actor.base:
        problem = f"This {later.kind} and the kernel's own {earlier.kind} touch {place}, in no certain order."
        fix = (
            "Unpack and pack run side by side, and unpack does not wait for pack. To keep a running result "
            "in place, pop, reserve, pack, push and wait in each round."
        )
    elif earlier.job.command is not later.job.command:
        fix = "Wait for the first command before submitting the second, or submit it with exclusive=True."
    elif earlier.actor.base == later.actor.base:
        fix = "Hand the bytes over with a push and a wait, and take them back with a pop and a reserve."
    else:
        fix = (
            "Have one core signal a semaphore when it is done with them, and the other wait for it. If they "
            "do, see that the wait cannot pass on a value left by an earlier round or command."
        )
    return Finding("data_race", problem, later, [(f"The other {earlier.kind}", earlier)], fix, ignored)


def two_producers(earlier: Access, later: Access, buffer: CircularBuffer) -> Finding:
    return Finding(
        "two_producers",
        f"Two kernels fill the same page of {buffer.description}, which can have only one producer.",
        later,
        [(f"The other {earlier.kind}", earlier)],
        "Give each kernel a buffer of its own.",
        buffer.description.ignore,
    )


def unfinished(transfer: Access, later: Access, what_happens: str, ignored: Collection[str] = ()) -> Finding:
    """`later` comes after the transfer's start, but nothing says that it comes after its end."""
    if transfer.kind is FETCH:
        code, state = "missing_read_barrier", "a NoC read may still be under way there"
    elif transfer.kind is SEND:
        code, state = "source_in_use", "a NoC write may still be reading from there"
    elif transfer.kind is LOOP_BACK:
        code, state = (
            "source_in_use",
            "a multicast may still be reading from there, or its own copy may yet land",
        )
    elif transfer.actor.base != later.actor.base:
        code, state = "flag_overtakes_data", f"the {transfer.kind} that a flag announced may not have landed"
    else:
        code, state = "missing_write_barrier", f"an earlier {transfer.kind} may not have landed"
    fix = barrier_advice(transfer)
    if _barrier_was_on_other_noc(transfer):
        code = "wrong_noc"
    elif code == "flag_overtakes_data":
        fix += (
            " A flag follows its data only to the same core, on the same NoC, and if both or neither"
            " are multicast; otherwise the barrier must come before the flag is sent."
        )
    return Finding(code, f"{what_happens}, while {state}.", later, [("The transfer", transfer)], fix, ignored)


def barrier_advice(transfer: Access) -> str:
    noc, call = noc_of(transfer.lane), _BARRIER_CALLS[transfer.kind]
    if _barrier_was_on_other_noc(transfer):
        return (
            f"The transfer is on NoC {noc}, and the barrier after it on NoC {1 - noc}: use {call}(noc={noc})."
        )
    advice = f"Wait at {call}() after the transfer, which is on NoC {noc}."
    if transfer.kind is SEND:
        advice += " To reuse the source, noc_async_writes_flushed() is enough."
    if transfer.kind in (SEND, DELIVER) and _passed(transfer, AtomicBarrier, noc):
        advice += " An atomic barrier waits only for increments, and a semaphore multicast is a write."
    return advice


def _barrier_was_on_other_noc(transfer: Access) -> bool:
    noc, kinds = noc_of(transfer.lane), _BARRIERS[transfer.kind]
    here, there = (any(_passed(transfer, kind, each) for kind in kinds) for each in (noc, 1 - noc))
    return there and not here


def _passed(transfer: Access, kind: type, noc: int) -> bool:
    return transfer.actor.barriers.get((kind, noc), -1) >= transfer.cycle
