"""What a reader or a writer does to its own L1: loads, stores, and semaphore sets and waits."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.checks.clocks import CALL, FLAG_BYTES, LOAD, SET, STORE, WAIT, Access, Elements, Signal
from tilesim.checks.garbage import Garbage, garbage_in, mask_of
from tilesim.checks.report import Finding
from tilesim.checks.state import State
from tilesim.checks.watched import PartlyWritten
from tilesim.engine.memory import Addresses
from tilesim.engine.movers import Copy, Load, SetSemaphore, Store, WaitSemaphore, span
from tilesim.engine.time import NEVER, Misuse, Processor, observes
from tilesim.numerics import masks


class LocalChecks:
    def __init__(self, state: State) -> None:
        self._state = state
        self._actors = state.actors
        self._shadows = state.shadows

    @observes(Misuse)
    def misused(self, processor: Processor, misuse: Misuse) -> None:
        call, other = (Access(self._actors[processor], CALL) for _ in range(2))
        label, other.site = misuse.related or ("", call.site)
        finding = Finding(misuse.code, misuse.problem, call, [(label, other)] if label else [], misuse.fix)
        finding.stop() if misuse.is_certain else finding.warn()

    @observes(SetSemaphore)
    def semaphore_set(self, processor: Processor, store: SetSemaphore) -> None:
        shadow, signal = self._shadows[processor.core.index], self._actors[processor].signal(SET)
        address, value = store.address, store.value
        shadow.known_until = processor.now - 1
        if address not in shadow.semaphores:
            self._state.check_word(signal, shadow, address)
        word = shadow.word(address)
        word.setting(signal, value)
        if address >= self._state.firmware_bytes:
            shadow.write(signal, address, address + 4)
        shadow.known_until, signal.landed = NEVER, True
        word.stored(signal, value)

    @observes(WaitSemaphore)
    def semaphore_waited(self, processor: Processor, wait: WaitSemaphore) -> None:
        actor, shadow = self._actors[processor], self._shadows[processor.core.index]
        if wait.address not in shadow.semaphores:
            self._state.check_word(Access(actor, WAIT), shadow, wait.address)
        self._state.wait(actor, shadow.word(wait.address), wait.value, at_least=wait.at_least, blocks=True)

    @observes(Load)
    def loaded(self, processor: Processor, operation: Load) -> None:
        if not operation.size:
            return
        actor, shadow = self._actors[processor], self._shadows[processor.core.index]
        load, start, end = Access(actor, LOAD), operation.start, operation.start + operation.size
        if operation.addresses is not None:
            start, end = _cover(load, operation.addresses, operation.size)
        load.small = end - start <= FLAG_BYTES
        if start < self._state.firmware_bytes:
            self._state.check_semaphores(load, shadow.node, start, end, reading=True)
        else:
            shadow.check_held(load, start)
        if start >= self._state.firmware_bytes and (garbage := shadow.read(load, start, end)):
            bad, used = (
                _elements(garbage, load, start, end),
                partial(self._state.results.loaded, load, garbage.origin),
            )
            if (
                operation.addresses is None
            ):  # the end of an array may be padding, which the kernel leaves alone
                operation.note = partial(_partly_written, bad, used)
            elif bad.any():
                used()
        if start < self._state.firmware_bytes or (load.small and shadow.flags):
            for address, word in shadow.words_in(start, end):
                self._state.wait(actor, word, shadow.value_at(address, processor.now - operation.cycles))
        if load.small and not operation.note:
            operation.note = self._state.polls.watcher(load, start, operation.data)

    @observes(Store)
    def stored(self, processor: Processor, operation: Store) -> None:
        self._store(processor, operation.address, operation.address + len(operation.data))

    def _store(self, processor: Processor, start: int, end: int) -> None:
        actor, shadow = self._actors[processor], self._shadows[processor.core.index]
        store = actor.signal(STORE) if end - start <= FLAG_BYTES else Access(actor, STORE)
        shadow.known_until = processor.now - 1
        if start < self._state.firmware_bytes:
            self._state.check_semaphores(store, shadow.node, start, end)
        else:
            shadow.write(store, start, end)
        if start < self._state.firmware_bytes or (store.small and shadow.flags):
            signal = store if isinstance(store, Signal) else actor.signal(STORE)
            for address, word in shadow.words_in(start, end):
                value = shadow.value_at(address, processor.now)
                word.setting(signal, value)
                word.stored(signal, value)
        shadow.known_until = NEVER
        if isinstance(store, Signal):
            store.landed = True

    @observes(Copy)
    def copying(self, processor: Processor, copy: Copy) -> None:
        sources, targets, size = copy.sources, copy.targets, copy.size
        actor, shadow = self._actors[processor], self._shadows[processor.core.index]
        load, store = Access(actor, LOAD), Access(actor, STORE)
        (first, last), (start, end) = _cover(load, sources, size), _cover(store, targets, size)
        if first < self._state.firmware_bytes:
            self._state.check_semaphores(load, shadow.node, first, last, reading=True)
        copied = shadow.read(load, first, last) if first >= self._state.firmware_bytes else None
        if start < self._state.firmware_bytes:
            self._store(processor, start, end)
            return
        held = shadow.garbage_in(store, start, end)
        garbage = copied or held
        if garbage:
            mask = masks.to_array(mask_of(held), end - start)
            offsets = np.s_[:] if store.only is None else store.only.bytes_from(start)
            mask[offsets] = _elements(copied, load, first, last) if copied else False
            garbage = garbage_in(garbage.origin, masks.from_array(mask))
        shadow.write(store, start, end, garbage)


def _cover(access: Access, addresses: Addresses, size: int) -> tuple[int, int]:
    """The stretch that the elements span. Several are noted on the access, to be looked at in a conflict."""
    if len(addresses) > 1:
        access.only = Elements(addresses, size)
    start, length = span(addresses, size)
    return start, start + length


def _partly_written(bad: NDArray[np.bool_], used: Callable[[], None], value: Any) -> Any:
    return PartlyWritten.of(np.asarray(bad.reshape(*np.shape(value), -1).any(axis=-1)), used, value)


def _elements(garbage: Garbage, access: Access, start: int, end: int) -> NDArray[np.bool_]:
    """Which of the bytes that the access reads are bad."""
    mask = masks.to_array(garbage.mask, end - start)
    return mask if access.only is None else mask[access.only.bytes_from(start)]
