"""What a reader or a writer does to its own L1: loads, stores, and semaphore sets and waits."""

from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np

from tilesim.checks.clocks import LOAD, SET, STORE, WAIT, Access, Elements, Signal
from tilesim.checks.garbage import Garbage, Mask, garbage_in
from tilesim.checks.polling import FLAG_BYTES
from tilesim.checks.state import State
from tilesim.engine.memory import Addresses, extremes
from tilesim.engine.observer import Observer
from tilesim.engine.processor import Processor


class LocalChecks(Observer):
    def __init__(self, state: State) -> None:
        self._state = state
        self._actors = state.actors
        self._shadows = state.shadows
        self._sets: defaultdict[Processor, deque[Signal]] = defaultdict(deque)  # yet to take effect

    def semaphore_set(self, processor: Processor, address: int, value: int) -> None:
        shadow, signal = self._shadows[processor.core.index], self._actors[processor].signal(SET)
        if address not in shadow.semaphores:
            self._state.check_word(signal, shadow, address)
        shadow.word(address).setting(signal, value)
        if address >= self._state.firmware_bytes:
            shadow.write(signal, address, address + 4)
        self._sets[processor].append(signal)

    def set_applied(self, processor: Processor, address: int, value: int, time: int) -> None:
        signal = self._sets[processor].popleft()
        signal.landed = True
        self._shadows[processor.core.index].word(address).stored(signal, value)

    def semaphore_waited(self, processor: Processor, address: int, value: int, at_least: bool) -> None:
        actor, shadow = self._actors[processor], self._shadows[processor.core.index]
        if address not in shadow.semaphores:
            self._state.check_word(Access(actor, WAIT), shadow, address)
        self._state.wait(actor, shadow.word(address), value, at_least=at_least, blocks=True)

    def loaded(self, processor: Processor, addresses: Sequence[int] | Addresses, size: int) -> None:
        if not (len(addresses) and size):
            return
        actor, shadow = self._actors[processor], self._shadows[processor.core.index]
        load = Access(actor, LOAD)
        start, end = _cover(load, addresses, size)
        load.small = end - start <= FLAG_BYTES
        if start < self._state.firmware_bytes:
            self._state.check_semaphores(load, shadow.node, start, end)
        elif garbage := shadow.read(load, start, end):
            bad = _elements(garbage, load, start, end)
            # The end of an array may be padding, which the kernel will not look at.
            if bad.any() if load.only is not None or size <= 8 else bad.all():
                self._state.results.loaded(load, garbage.origin)
        if start < self._state.firmware_bytes or (load.small and shadow.flags):
            for address, word in shadow.words_in(start, end):
                self._state.wait(actor, word, shadow.value_at(address))

    def storing(self, processor: Processor, address: int, data: bytes) -> None:
        actor, shadow, end = self._actors[processor], self._shadows[processor.core.index], address + len(data)
        store = actor.signal(STORE) if len(data) <= FLAG_BYTES else Access(actor, STORE)
        if address < self._state.firmware_bytes:
            self._state.check_semaphores(store, shadow.node, address, end)
        else:
            shadow.write(store, address, end)
        if address < self._state.firmware_bytes or (store.small and shadow.flags):
            signal = store if isinstance(store, Signal) else actor.signal(STORE)
            for at, word in shadow.words_in(address, end):
                held = shadow.value_at(at).to_bytes(4, "little")
                changed = [
                    data[a - address] if address <= a < end else held[a - at] for a in range(at, at + 4)
                ]
                value = int.from_bytes(changed, "little")
                word.setting(signal, value)
                word.stored(signal, value)
        if isinstance(store, Signal):
            store.landed = True

    def copying(self, processor: Processor, sources: Addresses, targets: Addresses, size: int) -> None:
        if not len(sources):
            return
        actor, shadow = self._actors[processor], self._shadows[processor.core.index]
        load, store = Access(actor, LOAD), Access(actor, STORE)
        (first, last), (start, end) = _cover(load, sources, size), _cover(store, targets, size)
        copied = shadow.read(load, first, last)
        held = shadow.garbage_in(store, start, end)
        garbage = copied or held
        if garbage:
            mask = held.spread(end - start).copy() if held else np.zeros(end - start, np.bool_)
            offsets = np.s_[:] if store.only is None else store.only.bytes_from(start)
            mask[offsets] = _elements(copied, load, first, last) if copied else False
            garbage = garbage_in(garbage.origin, mask)
        shadow.write(store, start, end, garbage)


def _cover(access: Access, addresses: Sequence[int] | Addresses, size: int) -> tuple[int, int]:
    """The stretch that the elements span. Several are noted on the access, to be looked at in a conflict."""
    if len(addresses) == 1:
        return int(addresses[0]), int(addresses[0]) + size
    starts = np.asarray(addresses)
    access.only = Elements(starts, size)
    first, last = extremes(starts)
    return first, last + size


def _elements(garbage: Garbage, access: Access, start: int, end: int) -> Mask:
    """Which of the bytes that the access reads are bad."""
    mask = garbage.spread(end - start)
    return mask if access.only is None else mask[access.only.bytes_from(start)]
