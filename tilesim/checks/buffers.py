"""The rules of circular buffers, and the order that their pushes and pops give."""

from collections.abc import Sequence

from tilesim.checks.clocks import CALL, FETCH, IN_FLIGHT, LOOP_BACK, SEND, SLOTS, STORE, Access, Actor, knows
from tilesim.checks.garbage import Garbage, Origin
from tilesim.checks.ledger import End, Ledger
from tilesim.checks.races import unfinished
from tilesim.checks.report import Finding, were
from tilesim.checks.segments import Segment
from tilesim.checks.shadow import REPLACED
from tilesim.checks.state import State
from tilesim.engine.buffers import PopFront, PushBack, ReserveBack, WaitFront
from tilesim.engine.control import events
from tilesim.engine.memory import Core
from tilesim.engine.time import Processor, observes
from tilesim.quantities import counted


class BufferChecks:
    def __init__(self, state: State) -> None:
        self._ledgers = state.ledgers
        self._shadows = state.shadows
        self._state = state
        self._actors = state.actors

    @observes(events.ProgramLoaded)
    def program_loaded(self, event: events.ProgramLoaded) -> None:
        self._ledgers.update({b: Ledger(b) for buffers in event.loaded.buffers for b in buffers.values()})

    @observes(events.ProgramStopped)
    def program_stopped(self, event: events.ProgramStopped) -> None:
        ledgers = [
            self._ledgers.pop(buffer) for buffers in event.loaded.buffers for buffer in buffers.values()
        ]
        consumed = {ledger.buffer.index for ledger in ledgers if any(ledger.front.granted)}
        for ledger in ledgers:
            if ledger.buffer.pushed > ledger.buffer.popped:
                self._check_left_over(ledger, ledger.buffer.index in consumed)

    @observes(ReserveBack)
    def reserved(self, processor: Processor, call: ReserveBack) -> None:
        ledger = self._ledgers[call.buffer]
        _grant(self._actors[processor], ledger.back, ledger.front, call.buffer.pushed, call.pages)

    @observes(WaitFront)
    def waited(self, processor: Processor, call: WaitFront) -> None:
        actor, ledger = self._actors[processor], self._ledgers[call.buffer]
        if _grant(actor, ledger.front, ledger.back, call.buffer.popped, call.pages) and ledger.on_wait:
            ledger.on_wait(actor)

    @observes(PushBack)
    def pushed(self, processor: Processor, call: PushBack) -> None:
        if not (pages := call.pages):
            return
        actor, buffer = self._actors[processor], call.buffer
        ledger = self._ledgers[buffer]
        # A flushed multicast has its path, so its own core's copy lands in less time than a push takes.
        while actor.settling:
            copy = actor.settling.pop()
            copy.tick = min(copy.tick, actor.clock[actor.slot])
        if buffer.pushed > ledger.back.granted[actor.slot] and self._needs_no_reserve(actor, ledger, pages):
            ledger.back.granted[actor.slot] = buffer.pushed
        start = buffer.address + _move(actor, ledger, ledger.back, buffer.pushed, pages) * buffer.page_bytes
        end = start + pages * buffer.page_bytes
        segment = self._shadows[processor.core.index].segments.get(start)
        if stray := ledger.stray:
            span, ledger.stray = self._shadows[processor.core.index].overlapping(start, end), None
            if all(each.pushed_in is ledger for each in span):
                ledger.check_reuse(stray)
        if segment and segment.end == end and not (segment.garbage or actor.fetching):
            segment.pushed_in = ledger
        else:
            self._hand_over(Access(actor, CALL), ledger, start, min(end, buffer.end))

    def _needs_no_reserve(self, actor: Actor, ledger: Ledger, pages: int) -> bool:
        """Whether it pushes pages that compute has rewritten in place, or constants in a new buffer."""
        buffer, shadow = ledger.buffer, self._shadows[actor.processor.core.index]
        if not actor.job.cuts_corners:
            return False
        if waited := actor.slot == SLOTS["pack"] and ledger.front.granted[SLOTS["unpack"]]:
            return buffer.pushed - buffer.pages <= waited
        end = buffer.address + buffer.pushed * buffer.page_bytes
        writes = [segment.write for segment in shadow.overlapping(end - pages * buffer.page_bytes, end)]
        return buffer.pushed <= buffer.pages and any(write and write.kind is STORE for write in writes)

    def _hand_over(self, push: Access, ledger: Ledger, start: int, end: int) -> None:
        span, suspect = self._shadows[push.actor.processor.core.index].cut(push, start, end), False
        for segment in span:
            write = segment.write
            if write and write.tick == IN_FLIGHT and write.kind is FETCH and write.actor is push.actor:
                unfinished(
                    write, push, f"This pushes pages of {ledger.buffer.description}", ledger.ignored
                ).stop()
            if segment.garbage or segment.pushed_in is ledger:
                suspect = True
        if suspect:
            _mark_garbage(span, ledger, push.actor.processor.core)
        for segment in span:
            segment.pushed_in = ledger

    @observes(PopFront)
    def popped(self, processor: Processor, call: PopFront) -> None:
        if not (pages := call.pages):
            return
        actor, buffer = self._actors[processor], call.buffer
        ledger = self._ledgers[buffer]
        if buffer.popped > ledger.front.granted[actor.slot] and ledger.needs_no_wait(actor, buffer.popped):
            ledger.front.granted[actor.slot] = buffer.popped
        slot = _move(actor, ledger, ledger.front, buffer.popped, pages)
        if actor.sending:
            start, size = buffer.address + slot * buffer.page_bytes, pages * buffer.page_bytes
            for segment in self._shadows[processor.core.index].overlapping(start, start + size):
                for read in segment.reads.values():
                    if (
                        read.kind in (SEND, LOOP_BACK)
                        and read.actor is actor
                        and not knows(actor.clock, read)
                    ):
                        what = f"This pops pages of {buffer.description}"
                        unfinished(read, Access(actor, CALL), what, ledger.ignored).stop()

    def _check_left_over(self, ledger: Ledger, is_consumed_somewhere: bool) -> None:
        """A tensor under a buffer, a constant and a page of scratch space are pushed once, to stay."""
        buffer, front, push = ledger.buffer, ledger.front, ledger.back.last_move()
        waited = max(front.granted)
        if not push or (not buffer.popped and (waited >= buffer.pushed or buffer.description.tensor)):
            return
        if not waited and (is_consumed_somewhere or ledger.is_scratch):
            return
        if waited <= buffer.popped and push.job.cuts_corners:  # the rest only fills out a block
            return
        core, command = push.actor.processor.core, push.job.command
        holders = [a for a in self._actors.values() if a.processor.core is core]
        waits = [front.last_grant(actor) for actor in holders if front.granted[actor.slot] > buffer.popped]
        wait = waits[0] if waits else None
        fix = "Pop every page that is pushed: check that both sides loop as many times."
        if wait and not buffer.popped and wait.cycle < command.start:
            first, last = (buffer.address + n * buffer.page_bytes for n in (0, buffer.pushed - waited))
            if len({repr(core.contents.read(at, waited * buffer.page_bytes)) for at in (first, last)}) == 1:
                return
            fix = "Buffers outlive a command, so later ones found the first one's pages. Pop them at the end."
        finding = Finding(
            "pages_left",
            f"The program stops with {counted(buffer.pushed - buffer.popped, 'page')} left in "
            f"{buffer.description}: {were(buffer.pushed)} pushed and {buffer.popped:,} popped.",
            wait or push,
            [("The last push", wait and push), ("The last pop", front.last_move())],
            fix,
            ledger.ignored,
        )
        may_be_unneeded = not waited and any(job.unit.caller.kernel == "compute" for job in command.jobs)
        finding.warn() if waited >= buffer.pushed or may_be_unneeded else finding.stop()


def _grant(actor: Actor, end: End, other: End, moved: int, pages: int) -> bool:
    """Record a reserve or a wait for pages past those `moved`. Gives whether the actor holds more for it."""
    slot, limit = actor.slot, moved + pages
    if limit <= end.granted[slot]:
        return False
    end.granted[slot] = limit
    end.grant_sites[slot], end.grant_cycles[slot] = actor.processor.site, actor.processor.now
    if pages and (known := other.clocks[(limit - 1) % len(other.clocks)]):
        actor.acquire(known)
    return True


def _move(actor: Actor, ledger: Ledger, end: End, moved: int, pages: int) -> int:
    """Check and record a push or a pop, which has brought its count to `moved`. Gives its first slot."""
    clocks, clock, processor = end.clocks, actor.clock, actor.processor
    slot = (moved - pages) % len(clocks)
    if actor is not end.actor or moved > end.granted[actor.slot] or slot + pages > len(clocks):
        _check_move(Access(actor, CALL), ledger, end, moved - pages, pages)
        end.actor, pages = actor, min(pages, len(clocks) - slot)
    clocks[slot] = known = tuple(clock)
    if pages > 1:
        clocks[slot : slot + pages] = [known] * pages
    clock[actor.slot] += 1
    end.site, end.cycle, end.job, end.known = processor.site, processor.now, actor.job, known
    return slot


def _check_move(call: Access, ledger: Ledger, end: End, moved: int, pages: int) -> None:
    actor, buffer, last, slot = call.actor, ledger.buffer, end.last_move(), moved % ledger.buffer.pages
    verb, party, code, granted, grant = (
        ("push", "producer", "push_without_reserve", "reserved", "cb_reserve_back")
        if end is ledger.back
        else ("pop", "consumer", "pop_without_wait", "waited for", "cb_wait_front")
    )
    # On the card each processor keeps its own pointer, so an end changes hands only between commands.
    if (
        last
        and last.actor is not actor
        and (last.job.command is call.job.command or not knows(actor.clock, last))
    ):
        Finding(
            f"two_{party}s",
            f"Two kernels {verb} pages of {buffer.description}, and a buffer can have only one {party}.",
            call,
            [(f"The other {verb}", last)],
            "Give each kernel a buffer of its own or, between commands, submit with exclusive=True.",
            ledger.ignored,
        ).stop()
    hands_over_tensor = (
        end is ledger.back and buffer.description.tensor and ledger.is_known_free(actor, moved + pages - 1)
    )
    if moved + pages > end.granted[actor.slot] and not hands_over_tensor:
        Finding(
            code,
            f"This {verb} is of {counted(pages, 'page')} of {buffer.description}, "
            f"and {were(max(end.granted[actor.slot] - moved, 0))} {granted}.",
            call,
            [(f"The last {grant}", end.last_grant(actor))],
            f"Wait at {grant}({buffer.index}, {pages}) first. "
            "Two such calls do not add up: each gives the total.",
            ledger.ignored,
        ).stop()
    if slot + pages > buffer.pages:
        Finding(
            "straddled_wrap",
            f"This {verb} of {pages} pages starts at page {slot} of {buffer.description}, which has "
            f"{buffer.pages}, so it runs over the end.",
            call,
            fix="Each lap must total the buffer's size: make that a multiple of the pages moved at once.",
            ignored=ledger.ignored,
        ).stop()


def _mark_garbage(span: Sequence[Segment], ledger: Ledger, core: Core) -> None:
    """Note the push on the garbage that it hands over, and on any pages that it alone has left unfilled."""
    buffer, push = ledger.buffer, ledger.back.last_move()
    size, fresh = buffer.page_bytes, (s for s in span if s.pushed_in is not ledger and not s.garbage)
    runs = (range((s.start - buffer.address) // size, -((buffer.address - s.end) // size)) for s in fresh)
    refilled = {page for run in runs for page in run}
    for segment in span:
        write, garbage = segment.write, segment.garbage
        if garbage:
            if not garbage.origin.used:
                segment.garbage = Garbage(garbage.origin._replace(pushed=push), garbage.mask)
        elif refilled and segment.pushed_in is ledger and write and not segment.region.tensor:
            # A kernel's own stores are constants, and so is what it put round the part that it rewrites.
            is_background = write.fate != REPLACED and (segment.start - buffer.address) // size in refilled
            if write.kind is not STORE and not is_background:
                place = f"{buffer.description} on {core.name}"
                segment.garbage = Garbage(Origin("stale_data", place, ledger.ignored, push))
