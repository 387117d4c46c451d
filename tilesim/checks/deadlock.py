"""Explaining a deadlock: who waits for what, who should have supplied it, and where the trouble starts."""

import inspect
from collections import defaultdict
from types import CodeType
from typing import NamedTuple

from tilesim.checks.report import were
from tilesim.checks.state import State
from tilesim.engine.observer import Observer
from tilesim.engine.processor import DST, INPUT, PIPELINE, SEMAPHORE, SPACE, Processor, Wait
from tilesim.engine.sites import line_of
from tilesim.quantities import counted

_MOST_SHOWN = 8
_STAGES = {"unpack": "compute kernel's unpacker", "pack": "compute kernel's packer"}
_PUSHES = {"cb_push_back", "arrive", "reduce_arrive", "broadcast"}
_POPS = {"cb_pop_front", "emit", "reduce", "reduce_emit"}
_SIGNALS = {
    "noc_semaphore_inc",
    "noc_semaphore_set_multicast",
    "noc_semaphore_set_multicast_loopback_src",
    "emit",
    "reduce_emit",
    "broadcast",
}


class Blocked(NamedTuple):
    wants: str
    suppliers: list[Processor]  # those who could end the wait; blocked ones, or ones that have returned
    certain: bool  # nobody else could


class DeadlockChecks(Observer):
    def __init__(self, state: State) -> None:
        self._state = state
        self._ledgers = state.ledgers

    def deadlocked(self) -> None:
        self._state.results.review_loads()
        machine = self._state.machine
        self._on_core: defaultdict[int, dict[str, Processor]] = defaultdict(dict)
        for driver in machine.drivers.values():
            for processor in driver.processors:
                if hasattr(processor, "job"):
                    self._on_core[processor.core.index][processor.role] = processor
        self._signallers = [
            p for core in self._on_core.values() for p in core.values() if _calls(p, _SIGNALS)
        ]
        blocked = {
            processor: self._explain(processor, wait)
            for processor in sorted(machine.busy_processors(), key=lambda p: p.index)
            if (wait := processor.wait) and wait.reason not in (PIPELINE, DST)
        } or {p: Blocked("Dst", [], False) for p in machine.busy_processors() if p.wait == Wait(DST)}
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
        if held := next((command for command in machine.dispatcher.active if not command.started), None):
            lines.append(f"Command {held.number} ({held.handler}) cannot start until these have ended.")
        lines += self._unheeded(root, blocked)
        fix = (
            "Break the cycle: pop or signal before waiting, or give the buffer more pages."
            if is_cycle
            else "Make both sides agree on the count: check their loop bounds, and look for a missing call."
        )
        heading = "Deadlock, in a cycle of waits." if is_cycle else "Deadlock."
        raise root.fault("deadlock", f"{heading} {sentences[0]}", "\n".join([*lines, fix]))

    def _unheeded(self, waiter: Processor, blocked: dict[Processor, Blocked]) -> list[str]:
        """A signal to another of the waiter's semaphores suggests that one side has the wrong one."""
        if not (waiter.wait and waiter.wait.reason == SEMAPHORE):
            return []
        awaited = {p.wait.address for p in blocked if p.core is waiter.core and p.wait}
        words = self._state.shadows[waiter.core.index].semaphores
        return [
            f"Is it the right semaphore? Nothing has waited for {word.name}, which was signalled."
            for address, word in words.items()
            if address not in awaited and word.is_unheeded
        ][:2]

    def _explain(self, processor: Processor, wait: Wait) -> Blocked:
        if wait.reason == SEMAPHORE:
            return self._explain_semaphore(processor, wait)
        buffer = wait.buffer
        assert buffer
        ledger, held = self._ledgers[buffer], buffer.pushed - buffer.popped
        if wait.reason == INPUT:
            wants = f"{counted(wait.amount, 'page')} of {buffer.description}; it holds {held}"
            end, role, calls = ledger.back, "pack", _PUSHES
        else:
            room = buffer.pages - held
            wants = f"room for {counted(wait.amount, 'page')} in {buffer.description}; it has room for {room}"
            end, role, calls = ledger.front, "unpack", _POPS
        wants += f" ({were(buffer.pushed)} pushed and {buffer.popped:,} popped)"
        core = self._on_core[processor.core.index]
        known = [end.actor.processor] if end.actor else []
        known = known or [
            p for p in core.values() if (a := self._state.actors.get(p)) and end.granted[a.slot]
        ]
        others = [p for name in ("reader", role, "writer") if (p := core.get(name)) and p is not processor]
        others = [p for p in others if p.kernel != processor.kernel] or others
        guessed = [p for p in others if _calls(p, calls)] or others
        return Blocked(wants, [self._holdup(p) for p in known or guessed], certain=True)

    def _explain_semaphore(self, processor: Processor, wait: Wait) -> Blocked:
        shadow = self._state.shadows[processor.core.index]
        word = shadow.word(wait.address)
        goal = "reach" if wait.at_least else "equal"
        wants = f"{word.name} to {goal} {wait.amount:,}; it is {shadow.value_at(wait.address):,}"
        known = [actor.processor for actor in word.senders if actor.processor is not processor]
        guessed = [p for p in self._signallers if p is not processor and p.kernel != "compute"]
        # Kernels stuck at the same line as this one are more likely its fellows than its senders.
        guessed = [p for p in guessed if p.site != processor.site] or guessed
        returned = [p for p in self._state.actors if p.kernel != "compute" and not p.busy]
        certain = bool(known) and not any(p.busy for p in guessed)
        return Blocked(wants, known or guessed or returned, certain)

    def _holdup(self, processor: Processor) -> Processor:
        """The stage that a compute stage is stuck behind, if it is waiting only for its fellows."""
        if not (processor.busy and processor.wait and processor.wait.reason in (PIPELINE, DST)):
            return processor
        stages = (self._on_core[processor.core.index][role] for role in ("unpack", "pack"))
        return next((s for s in stages if s.busy and s.wait and s.wait.buffer), processor)


def _root_causes(blocked: dict[Processor, Blocked]) -> tuple[list[Processor], bool]:
    """Those whose suppliers have all returned, the surest first; or else a cycle."""
    orphans = [p for p, why in blocked.items() if not any(s in blocked for s in why.suppliers)]
    if orphans:
        return sorted(orphans, key=lambda p: not blocked[p].certain), False
    path = {next(iter(blocked)): None}
    while (following := next(s for s in blocked[next(reversed(path))].suppliers if s in blocked)) not in path:
        path[following] = None
    cycle = list(path)[list(path).index(following) :]
    # A kernel that has filled a buffer which only it can empty holds up the rest.
    first = next((i for i, p in enumerate(cycle) if _fills_own_buffer(p, blocked[p])), 0)
    return cycle[first:] + cycle[:first], True


def _fills_own_buffer(processor: Processor, why: Blocked) -> bool:
    is_full = processor.wait is not None and processor.wait.reason == SPACE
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
    file = supplier.site[0].co_filename
    line = f"line {line_of(supplier.site)}" + ("" if file == waiter.site[0].co_filename else f" of {file}")
    return f"{who} {'is blocked' if supplier.busy else 'returned'} at {line}"


def _name(processor: Processor, seen_from: Processor | None = None) -> str:
    name = (
        _STAGES.get(processor.role, "compute kernel") if processor.kernel == "compute" else processor.kernel
    )
    return f"{name} on {processor.core.name}" if seen_from and seen_from.core is not processor.core else name


def _calls(processor: Processor, names: set[str]) -> bool:
    """Whether the kernel's source, or that of a function which it names, mentions any of these calls."""
    kernel = inspect.unwrap(getattr(processor.job.kernel, "func", processor.job.kernel))
    code: CodeType = getattr(kernel, "__code__", processor.site[0])
    scope = getattr(kernel, "__globals__", {})
    helpers = [getattr(scope.get(name), "__code__", None) for name in code.co_names]
    codes = [c for c in (code, processor.site[0], *code.co_consts, *helpers) if isinstance(c, CodeType)]
    return any(names.intersection(each.co_names) for each in codes)
