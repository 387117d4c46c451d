"""Explaining a deadlock: who waits for what, who should have supplied it, and where the trouble starts."""

from collections import defaultdict
from typing import NamedTuple

from tilesim.checks.report import place_of, were
from tilesim.checks.state import State
from tilesim.engine.buffers import BufferOperation, ReserveBack, WaitFront
from tilesim.engine.control import events
from tilesim.engine.movers import WaitSemaphore
from tilesim.engine.time import DST, NEVER, PIPELINE, Processor, Site, locate, observes
from tilesim.quantities import counted

_MOST_SHOWN = 8
_STAGES = {"unpack": "compute kernel's unpacker", "pack": "compute kernel's packer"}


class Blocked(NamedTuple):
    wants: str
    suppliers: list[Processor]  # those who could end the wait; blocked ones, or ones that have returned
    certain: bool  # nobody else could


class DeadlockChecks:
    def __init__(self, state: State) -> None:
        self._state = state
        self._ledgers = state.ledgers

    @observes(events.Deadlocked)
    def deadlocked(self, event: events.Deadlocked) -> None:
        self._state.results.review_loads()
        for actor in list(self._state.polls.suspects):
            self._state.polls.review(actor)
        chip = self._state.chip
        self._on_core: defaultdict[int, dict[str, Processor]] = defaultdict(dict)
        for processor in chip.processors():
            self._on_core[processor.core.index][processor.role] = processor
        stuck = {
            p: wait for p in sorted(chip.busy_processors(), key=lambda p: p.index) if (wait := p.stuck_on)
        }
        blocked = {
            processor: self._explain(processor, wait)
            for processor, wait in stuck.items()
            if isinstance(wait, BufferOperation | WaitSemaphore)
        } or {
            processor: Blocked("Dst", [], False) for processor, wait in stuck.items() if wait.waits_for == DST
        }
        if not blocked:
            return
        first, is_cycle = _root_causes(blocked)
        groups: dict[tuple[object, ...], list[Processor]] = {}
        for processor in dict.fromkeys([*first, *blocked]):
            groups.setdefault((processor.site, processor.role), []).append(processor)
        (root, *_), *others = groups.values()
        sentences = [_sentence(group, blocked[group[0]]) for group in groups.values()]
        lines = [
            f"{sentence}\n{g[0].whereabouts()}" for sentence, g in zip(sentences[1:], others, strict=True)
        ]
        if len(lines) > _MOST_SHOWN:
            lines[_MOST_SHOWN:] = [f"And kernels are blocked at {len(lines) - _MOST_SHOWN} more lines."]
        if held := next(
            (command for command in chip.dispatcher.active if not command.started.triggered), None
        ):
            lines.append(f"Command {held.number} ({held.handler}) cannot start until these have ended.")
        lines += self._unheeded(root, blocked) + self._other_signals(root) + self._last_moves(root)
        if not is_cycle:
            fix = "Make both sides agree on the count: check their loop bounds, and look for a missing call."
        elif isinstance(root.stuck_on, WaitSemaphore):
            fix = "Check the core and the semaphore that each signal names, and signal before waiting."
        else:
            fix = "Break the cycle: pop or signal before waiting, or give the buffer more pages."
        heading = "Deadlock, in a cycle of waits." if is_cycle else "Deadlock."
        raise root.fault("deadlock", f"{heading} {sentences[0]}", "\n".join([*lines, fix]))

    def _last_moves(self, waiter: Processor) -> list[str]:
        """If a buffer's counts disagree, one of these lines is likely to have the wrong one."""
        if not isinstance(waiter.stuck_on, BufferOperation):
            return []
        ledger = self._ledgers[waiter.stuck_on.buffer]
        moves = {"push": ledger.back.last_move(), "pop": ledger.front.last_move()}
        name = ledger.buffer.description
        return [f"The last {verb} of {name}:\n{place_of(move)}" for verb, move in moves.items() if move]

    def _unheeded(self, waiter: Processor, blocked: dict[Processor, Blocked]) -> list[str]:
        """A signal to another of the waiter's semaphores suggests that one side has the wrong one."""
        if not isinstance(waiter.stuck_on, WaitSemaphore):
            return []
        awaited = {
            p.stuck_on.address
            for p in blocked
            if p.core is waiter.core and isinstance(p.stuck_on, WaitSemaphore)
        }
        words = self._state.shadows[waiter.core.index].semaphores
        return [
            f"Is it the right semaphore? Nothing has waited for {word.name}, which was signalled."
            for address, word in words.items()
            if address not in awaited and word.is_unheeded
        ][:2]

    def _other_signals(self, waiter: Processor) -> list[str]:
        """If nothing has signalled its semaphore, a signal that went elsewhere may have been meant for it."""
        wait, shadows = waiter.stuck_on, self._state.shadows
        if not isinstance(wait, WaitSemaphore) or shadows[waiter.core.index].word(wait.address).senders:
            return []
        words = list(shadows[waiter.core.index].semaphores.values())
        words += [shadow.semaphores[wait.address] for shadow in shadows if wait.address in shadow.semaphores]
        sent = [(word, signal) for word in words for signal in word.senders.values() if signal.lane]
        by_line: dict[Site, str] = {}
        for word, signal in sent:
            by_line.setdefault(
                signal.site, f"Nothing has signalled it, but this signals {word.name}:\n{place_of(signal)}"
            )
        return list(by_line.values())[:2]

    def _explain(self, processor: Processor, wait: BufferOperation | WaitSemaphore) -> Blocked:
        if isinstance(wait, WaitSemaphore):
            return self._explain_semaphore(processor, wait)
        buffer = wait.buffer
        ledger, held = self._ledgers[buffer], buffer.pushed - buffer.popped
        if isinstance(wait, WaitFront):
            wants = f"{counted(wait.pages, 'page')} of {buffer.description}; it holds {held}"
            end, role = ledger.back, "pack"
        else:
            room = buffer.pages - held
            wants = f"room for {counted(wait.pages, 'page')} in {buffer.description}; it has room for {room}"
            end, role = ledger.front, "unpack"
        wants += f" ({were(buffer.pushed)} pushed and {buffer.popped:,} popped)"
        core = self._on_core[processor.core.index]
        known = [end.actor.processor] if end.actor else []
        known = known or [
            p for p in core.values() if (a := self._state.actors.get(p)) and end.granted[a.slot]
        ]
        others = [p for name in ("reader", role, "writer") if (p := core.get(name)) and p is not processor]
        others = [p for p in others if p.kernel != processor.kernel] or others
        return Blocked(wants, [self._holdup(p) for p in known or others], certain=True)

    def _explain_semaphore(self, processor: Processor, wait: WaitSemaphore) -> Blocked:
        shadow = self._state.shadows[processor.core.index]
        word = shadow.word(wait.address)
        goal = "reach" if wait.at_least else "equal"
        wants = f"{word.name} to {goal} {wait.value:,}; it is {shadow.value_at(wait.address, NEVER):,}"
        known = [actor.processor for actor in word.senders if actor.processor is not processor]
        guessed = [p for p in self._state.actors if p is not processor and p.kernel != "compute"]
        # Kernels stuck at the same line as this one are more likely its fellows than its senders.
        guessed = [p for p in guessed if p.site != processor.site] or guessed
        certain = bool(known) and not any(p.busy for p in guessed)
        return Blocked(wants, known or guessed, certain)

    def _holdup(self, processor: Processor) -> Processor:
        """The stage that a compute stage is stuck behind, if it is waiting only for its fellows."""
        if not (processor.busy and processor.stuck_on and processor.stuck_on.waits_for in (PIPELINE, DST)):
            return processor
        stages = (self._on_core[processor.core.index][role] for role in ("unpack", "pack"))
        return next((s for s in stages if s.busy and isinstance(s.stuck_on, BufferOperation)), processor)


def _root_causes(blocked: dict[Processor, Blocked]) -> tuple[list[Processor], bool]:
    """Those whose suppliers have all returned, the surest first; or else a cycle."""
    orphans = [p for p, why in blocked.items() if not any(s in blocked for s in why.suppliers)]
    if orphans:
        return sorted(orphans, key=lambda p: not blocked[p].certain), False
    path = {next(iter(blocked)): None}
    while (following := next(s for s in blocked[next(reversed(path))].suppliers if s in blocked)) not in path:
        path[following] = None
    cycle = list(path)[list(path).index(following) :]
    # A kernel that has filled a buffer which only it can empty holds up the rest. Failing that, buffers
    # fill up and run dry behind a signal that has not come.
    signalled = sorted((p for p in cycle if isinstance(p.stuck_on, WaitSemaphore)), key=lambda p: p.now)
    first = cycle.index([*(p for p in cycle if _fills_own_buffer(p, blocked[p])), *signalled, *cycle][0])
    return cycle[first:] + cycle[:first], True


def _fills_own_buffer(processor: Processor, why: Blocked) -> bool:
    is_full = isinstance(processor.stuck_on, ReserveBack)
    return is_full and all(supplier.kernel == processor.kernel for supplier in why.suppliers)


def _sentence(group: list[Processor], why: Blocked) -> str:
    processor = group[0]
    sentence = f"The {_name(processor)} waits for {why.wants}"
    states: dict[tuple[object, ...], list[Processor]] = {}
    for supplier in why.suppliers:
        states.setdefault((supplier.site, supplier.kernel, supplier.busy), []).append(supplier)
    clauses = [_state(suppliers, processor) for suppliers in list(states.values())[:2]]
    sentence += f", and {' and '.join(clauses)}." if clauses else ", and no other kernel supplies that."
    if len(group) > 1:
        sentence += f" The same line blocks {counted(len(group) - 1, 'more core')}."
    return sentence


def _state(suppliers: list[Processor], waiter: Processor) -> str:
    supplier = suppliers[0]
    who = "it" if supplier is waiter else f"the {_name(supplier, waiter)}"
    if len(suppliers) > 1:
        who += f" (and {len(suppliers) - 1:,} more)"
    place = locate(*supplier.site)
    line = f"line {place.line}" + ("" if place.file == locate(*waiter.site).file else f" of {place.file}")
    return f"{who} {'is blocked' if supplier.busy else 'returned'} at {line}"


def _name(processor: Processor, seen_from: Processor | None = None) -> str:
    name = (
        _STAGES.get(processor.role, "compute kernel") if processor.kernel == "compute" else processor.kernel
    )
    return f"{name} on {processor.core.name}" if seen_from and seen_from.core is not processor.core else name
