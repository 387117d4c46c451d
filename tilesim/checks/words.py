"""A word that is used as a semaphore: which signals a wait is sure to come after, and which can clash.

A word's history is a run of epochs, each a store and the increments that follow it. A wait is ordered
after only those signals without which it could not have ended, so that the verdict is the same
whichever came first in this run.
"""

from __future__ import annotations

from collections import deque

from tilesim.checks.clocks import (
    IN_FLIGHT,
    VECTOR,
    WAIT,
    Access,
    Actor,
    Clock,
    Signal,
    Vector,
    common,
    follows,
    knows,
    merge,
    witness,
)
from tilesim.checks.races import unfinished
from tilesim.checks.report import Finding
from tilesim.checks.trust import Trust

_WRAP = 2**32
_EPOCHS = 32  # that no wait has passed
_WAITS = 8  # that a late signal is compared with

Sender = tuple[Actor, int, bool]  # with its lane, and whether it adds; one sender's signals land in order

_AMPLE_CYCLES = 1000  # for a waiter to see a value, which some kernels that ship rely on


class Epoch:
    __slots__ = ("amounts", "certain", "known", "level", "settled", "stores", "uncertain")

    def __init__(self, value: int, store: Access | None) -> None:
        self.stores = [store] if store else []  # several if they store one value in no certain order
        self.level = value  # with the increments that are certain
        self.uncertain: dict[Sender, deque[Signal]] = {}
        self.amounts: dict[Sender, int] = {}  # the sum of each sender's uncertain increments, unsigned
        self.certain: dict[Sender, Signal] = {}  # the last of each sender
        self.settled: list[Signal] = []  # certain, and not yet part of `known`
        self.known: Vector | None = None  # what the certain increments' senders knew

    def add(self, increment: Signal) -> None:
        sender = increment.actor, increment.lane, increment.value >= 0
        self.uncertain.setdefault(sender, deque()).append(increment)
        self.amounts[sender] = self.amounts.get(sender, 0) + abs(increment.value)

    def settle(self, sender: Sender) -> None:
        """The sender's oldest uncertain increment has certainly landed."""
        increment = self.certain[sender] = self.uncertain[sender].popleft()
        self.level = (self.level + increment.value) % _WRAP
        self.amounts[sender] -= abs(increment.value)
        if not self.uncertain[sender]:
            del self.uncertain[sender], self.amounts[sender]
        self.settled.append(increment)

    def is_known(self, clock: Clock) -> bool:
        if len(self.stores) == 1:
            return knows(clock, self.stores[0])
        return any(knows(clock, store) for store in self.stores)

    def last_increments(self) -> list[Signal]:
        last = list(self.certain.values())
        return last + [queue[-1] for queue in self.uncertain.values()] if self.uncertain else last

    def shortfall(self, value: int, at_least: bool) -> tuple[int, bool]:
        """How far the certain level is from satisfying a wait, and whether it must rise."""
        if at_least:
            return max(value - self.level, 0), True
        up = (value - self.level) % _WRAP
        return (up, True) if up < _WRAP // 2 else (_WRAP - up, False)

    def available(self, rising: bool) -> int:
        amounts = self.amounts
        return sum([amount for sender, amount in amounts.items() if sender[2] == rising]) if amounts else 0


class Word:
    def __init__(self, name: str, value: int, store: Access | None) -> None:
        self.name = name
        self.value = value
        self.latest = value  # as the local kernels' calls leave it, which may be ahead of time
        self.senders: dict[Actor, Access] = {}  # each one's last signal
        self.sources: dict[tuple[Actor, int], Access] = {}  # transfers that copy it elsewhere
        self._epochs = deque([Epoch(value, store)], _EPOCHS)
        self._routes = {(store.actor, store.lane)} if store else set()  # by which it has been changed
        self._seen: dict[Actor, int] = {}  # since it last changed
        self._exact_waits: dict[Actor, tuple[Access, int]] = {}
        self._trusts: deque[Trust] = deque(maxlen=_WAITS)

    @property
    def is_unheeded(self) -> bool:
        return not self._trusts and any(signal.lane for signal in self.senders.values())

    def setting(self, store: Signal, value: int) -> None:
        """A kernel on the word's own core is about to change it."""
        if value != self.latest:
            for source in self.sources.values():
                if not knows(store.clock, source):
                    unfinished(source, store, f"This {store.kind} changes {self.name} to {value}").stop()
            self.sources.clear()
        self.latest = value

    def stored(self, store: Signal, value: int) -> None:
        epoch = self._epochs[-1]
        increments = epoch.last_increments()
        for increment in increments:
            if not follows(store.clock, store, increment):
                self._lost(store, value, increment).stop()
        rivals = [other for other in epoch.stores if not follows(store.clock, store, other)]
        if rivals and value != self.value:
            self._clash(store, value, rivals[0]).stop()
        self._change(store, value)
        if rivals:
            epoch.stores = [*rivals, store]
            self._challenge(store, 1)
        else:
            self._epochs.append(Epoch(value, store))

    def incremented(self, increment: Signal) -> None:
        epoch = self._epochs[-1]
        for store in epoch.stores:
            if not follows(increment.clock, increment, store):
                self._lost(store, epoch.level, increment).stop()
        epoch.add(increment)
        self._change(increment, (self.value + increment.value) % _WRAP)
        self._challenge(increment, abs(increment.value))

    def waited(self, actor: Actor, value: int, at_least: bool, trusts: deque[Trust], blocks: bool) -> None:
        """The actor has waited for the value or, unless it `blocks`, happened to see it."""
        if not blocks and self._seen.get(actor) == value:
            return
        self._seen[actor] = value
        before = actor.release()  # and so the tick tells this wait from all that came before it
        wait = Access(actor, WAIT)
        trust = Trust(self.name, wait, before, trusts[-1] if trusts else None)
        passed = self._earliest_epoch(actor.clock, value, at_least)
        if passed is None and not blocks:
            return  # it saw a value from before the word was followed
        for _ in range(len(self._epochs) - 1 if passed is None else passed):
            self._epochs.popleft()
        epoch = self._epochs[0]
        if epoch.uncertain:
            trust.slack = self._settle(epoch, actor, value, at_least)
        self._acquire(epoch, actor, trust)
        trusts.append(trust)
        self._trusts.append(trust)
        if blocks and not at_least:
            if trust.slack or len(self._epochs) > 1:
                self._check_still_equal(wait, value, trust.slack)
            self._exact_waits[actor] = wait, value

    def _earliest_epoch(self, clock: Clock, value: int, at_least: bool) -> int | None:
        """The first in which the wait could end, from the last whose store the waiter knew of."""
        epochs = self._epochs
        first = len(epochs) - 1
        while first and not epochs[first].is_known(clock):
            first -= 1
        for position in range(first, len(epochs)):
            epoch = epochs[position]
            for sender in list(epoch.uncertain):
                while sender in epoch.uncertain and knows(clock, epoch.uncertain[sender][0]):
                    epoch.settle(sender)
            missing, rising = epoch.shortfall(value, at_least)
            if missing <= epoch.available(rising):
                return position
        return None

    def _settle(self, epoch: Epoch, actor: Actor, value: int, at_least: bool) -> int:
        """Settle the increments that the wait needs, and give the amount that it could spare."""
        missing, rising = epoch.shortfall(value, at_least)
        slack = max(epoch.available(rising) - missing, 0)
        if not at_least and epoch.available(not rising) and missing:
            slack = 0  # increments that cancel out: take this run's word for it
        for sender in list(epoch.uncertain):
            if sender[2] == rising or (not at_least and missing):
                while sender in epoch.amounts and epoch.amounts[sender] > slack:
                    epoch.settle(sender)
        if epoch.shortfall(value, at_least)[0] and epoch.uncertain:  # one of them has come, but which?
            actor.learn(common(queue[0].clock for queue in epoch.uncertain.values()))
        return slack

    def _acquire(self, epoch: Epoch, actor: Actor, trust: Trust) -> None:
        stores = epoch.stores
        if len(stores) > 1:
            actor.learn(
                common(store.clock if isinstance(store, Signal) else trust.before for store in stores)
            )
        elif stores and isinstance(stores[0], Signal) and not knows(actor.clock, stores[0]):
            trust.signals.append((stores[0], 1))
            actor.hear(stores[0].clock)
            witness(stores[0], actor)
        fresh, epoch.settled = epoch.settled, []
        if fresh:
            trust.signals += [(increment, abs(increment.value)) for increment in fresh]
            known = fresh[0].clock[VECTOR] if epoch.known is None else epoch.known
            epoch.known = merge(known, [increment.clock for increment in fresh])
        if epoch.known is not None:
            actor.learn(epoch.known)
        for increment in epoch.certain.values():
            witness(increment, actor)
        trust.close()

    def _change(self, signal: Signal, value: int) -> None:
        if value != self.value:
            for wait, wanted in self._exact_waits.values():
                if not knows(signal.clock, wait):
                    finding = self._missed(wait, wanted, signal)
                    is_long_after = wait.job.cuts_corners and signal.cycle - wait.cycle > _AMPLE_CYCLES
                    finding.warn() if is_long_after else finding.stop()
            self._exact_waits.clear()
        self.value = value
        self._seen.clear()
        if signal.lane:
            self.latest = value
        self.senders[signal.actor] = signal
        self._routes.add((signal.actor, signal.lane))

    def _challenge(self, rival: Signal, amount: int) -> None:
        """The rival could have come before the waits that it does not know of, and helped to end them."""
        if len(self._routes) == 1:  # whatever those waits saw was ahead of it
            return
        for trust in reversed(self._trusts):
            if knows(rival.clock, trust.wait):
                break
            trust.challenge(rival, amount)

    def _check_still_equal(self, wait: Access, value: int, slack: int) -> None:
        first, *later = self._epochs
        if slack:
            self._missed(wait, value, next(iter(first.uncertain.values()))[-1]).stop()
        for epoch in later:
            if epoch.level != value:
                self._missed(wait, value, epoch.stores[0]).stop()

    def _missed(self, wait: Access, value: int, signal: Access) -> Finding:
        return Finding(
            "missed_value",
            f"This waits for {self.name} to equal {value}, but another {signal.kind} can change it again "
            "before the waiter looks, and it would then wait for ever.",
            wait,
            [(f"The {signal.kind}", signal)],
            "Use noc_semaphore_wait_min on a growing count, or have the sender wait for a reply first.",
        )

    def _lost(self, store: Access, value: int, increment: Signal) -> Finding:
        return Finding(
            "lost_increment",
            f"This sets {self.name} to {value}, and an increment by {increment.value} can land on either "
            "side of it. If it lands first, it is erased.",
            store,
            [("The increment", increment)],
            "Reset the semaphore after waiting for all its increments, and before anyone is told to send "
            "more; or never reset it, and wait for a growing count.",
        )

    def _clash(self, store: Signal, value: int, other: Access) -> Finding:
        parties = [(store, value), (other, self.value)]
        # Blame the local set, whichever came first.
        (mine, ours), (theirs, their_value) = sorted(parties, key=lambda party: party[0].lane != 0)
        in_flight = " A write barrier orders two writes of one kernel." if other.tick == IN_FLIGHT else ""
        return Finding(
            "lost_flag",
            f"This sets {self.name} to {ours}, and another to {their_value}. "
            "Either can come last and erase the other.",
            mine,
            [("The other", theirs)],
            f"Clear a flag after waiting for it, and before its sender is told to send again.{in_flight}",
        )
