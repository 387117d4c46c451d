"""The rules of circular buffers, and the order that their pushes and pops give."""

from collections.abc import Sequence

from tilesim.checks.clocks import CALL, FETCH, IN_FLIGHT, SEND, STORE, Access, Actor, knows
from tilesim.checks.garbage import Garbage, Origin
from tilesim.checks.ledger import End, Ledger
from tilesim.checks.races import unfinished
from tilesim.checks.report import fault, were
from tilesim.checks.segments import Segment
from tilesim.checks.shadow import REPLACED
from tilesim.checks.state import State
from tilesim.engine.circular import CircularBuffer
from tilesim.engine.commands import LoadedProgram
from tilesim.engine.observer import Observer
from tilesim.engine.processor import Processor
from tilesim.errors import KernelError
from tilesim.quantities import counted


class BufferChecks(Observer):
    def __init__(self, state: State) -> None:
        self._ledgers = state.ledgers
        self._state = state
        self._actors = state.actors

    def program_loaded(self, loaded: LoadedProgram) -> None:
        for shadow, buffers in zip(self._state.shadows, loaded.buffers, strict=False):
            self._ledgers.update({buffer: Ledger(buffer, shadow) for buffer in buffers.values()})

    def program_stopped(self, loaded: LoadedProgram) -> None:
        ledgers = [(buffer, self._ledgers.pop(buffer)) for core in loaded.buffers for buffer in core.values()]
        for buffer, ledger in ledgers:
            # A tensor under a buffer, or the scaler of a reduce, is pushed once to stay.
            stays = not buffer.popped and (buffer.description.tensor or ledger.is_scaler)
            if buffer.pushed > buffer.popped and not stays:
                raise self._left_over(buffer, ledger)

    def reserved(self, processor: Processor, buffer: CircularBuffer, pages: int) -> None:
        actor, ledger = self._actors[processor], self._ledgers[buffer]
        back, limit = ledger.back, buffer.pushed + pages
        if limit > back.granted[actor.slot]:
            back.granted[actor.slot] = limit
            back.granted_at[actor.slot] = processor.site, processor.now
        if pages and (freed := ledger.front.clocks[(limit - 1) % buffer.pages]):
            actor.acquire(freed)

    def waited(self, processor: Processor, buffer: CircularBuffer, pages: int) -> None:
        actor, ledger = self._actors[processor], self._ledgers[buffer]
        front, limit = ledger.front, buffer.popped + pages
        if limit > front.granted[actor.slot]:
            front.granted[actor.slot] = limit
            front.granted_at[actor.slot] = processor.site, processor.now
        if pages and (filled := ledger.back.clocks[(limit - 1) % buffer.pages]):
            actor.acquire(filled)

    def pushing(self, processor: Processor, buffer: CircularBuffer, pages: int) -> None:
        if not pages:
            return
        actor, ledger = self._actors[processor], self._ledgers[buffer]
        self._move(actor, buffer, ledger.back, buffer.pushed, pages, "push")
        start = buffer.back
        end = start + pages * buffer.page_bytes
        segment = ledger.shadow.segments.get(start)
        if segment and segment.end == end and not (segment.garbage or segment.pushed_in or actor.fetching):
            segment.pushed_in = buffer
        else:
            self._hand_over(actor, buffer, ledger, start, end)

    def _hand_over(self, actor: Actor, buffer: CircularBuffer, ledger: Ledger, start: int, end: int) -> None:
        span = ledger.shadow.cut(Access(actor, CALL), start, end)
        suspect = False
        for segment in span:
            write = segment.write
            if write and write.tick == IN_FLIGHT and write.kind is FETCH and write.actor is actor:
                raise unfinished(write, Access(actor, CALL), f"This pushes pages of {buffer.description}")
            if segment.garbage or segment.pushed_in is buffer:
                suspect = True
        if suspect:
            _mark_garbage(span, buffer, ledger)
        for segment in span:
            segment.pushed_in = buffer

    def popping(self, processor: Processor, buffer: CircularBuffer, pages: int) -> None:
        if not pages:
            return
        actor, ledger = self._actors[processor], self._ledgers[buffer]
        self._move(actor, buffer, ledger.front, buffer.popped, pages, "pop")
        if actor.sending:
            for segment in ledger.shadow.overlapping(buffer.front, buffer.front + pages * buffer.page_bytes):
                for read in segment.reads.values():
                    if read.kind is SEND and read.actor is actor and not knows(actor.clock, read):
                        raise unfinished(
                            read, Access(actor, CALL), f"This pops pages of {buffer.description}"
                        )

    def _move(
        self, actor: Actor, buffer: CircularBuffer, end: End, moved: int, pages: int, verb: str
    ) -> None:
        """Check and record a push or a pop, which `moved` pages have come before."""
        processor, slot = actor.processor, moved % buffer.pages
        if actor is not end.actor:
            _check_alone(actor, buffer, end, verb)
            end.actor = actor
        if moved + pages > end.granted[actor.slot]:
            _check_granted(actor, buffer, end, moved, pages, verb)
        if slot + pages > buffer.pages:
            raise fault(
                "straddled_wrap",
                f"This {verb} of {pages} pages starts at page {slot} of {buffer.description}, which has "
                f"{buffer.pages}, so it runs over the end.",
                Access(actor, CALL),
                fix="Each lap must total the buffer's size: make that a multiple of the pages moved at once.",
            )
        clock = actor.clock
        known = tuple(clock)
        clock[actor.slot] += 1
        end.last = processor.site, processor.now, processor.job, known
        if pages == 1:
            end.clocks[slot] = known
        else:
            end.clocks[slot : slot + pages] = [known] * pages

    def _left_over(self, buffer: CircularBuffer, ledger: Ledger) -> KernelError:
        core, front, push = ledger.shadow.node, ledger.front, ledger.back.last_move()
        assert push
        holders = [a for a in self._actors.values() if a.processor.core is core]
        waits = [front.last_grant(actor) for actor in holders if front.granted[actor.slot] > buffer.popped]
        wait = waits[0] if waits else None
        return fault(
            "pages_left",
            f"The program stops with {counted(buffer.pushed - buffer.popped, 'page')} left in "
            f"{buffer.description}: {were(buffer.pushed)} pushed and {buffer.popped:,} popped.",
            wait or push,
            [("The last push", wait and push), ("The last pop", front.last_move())],
            "Pop every page that is pushed: check that both sides loop as many times.",
        )


def _check_alone(actor: Actor, buffer: CircularBuffer, end: End, verb: str) -> None:
    """On the card each processor keeps its own pointer, so an end changes hands only between commands."""
    last = end.last_move()
    if last and (last.job.command is actor.processor.job.command or not knows(actor.clock, last)):
        party = "producer" if verb == "push" else "consumer"
        raise fault(
            f"two_{party}s",
            f"Two kernels {verb} pages of {buffer.description}, and a buffer can have only one {party}.",
            Access(actor, CALL),
            [(f"The other {verb}", last)],
            "Give each kernel a buffer of its own or, between commands, submit with exclusive=True.",
        )


def _check_granted(actor: Actor, buffer: CircularBuffer, end: End, moved: int, pages: int, verb: str) -> None:
    if verb == "push" and buffer.description.tensor and moved + pages <= buffer.pages:
        return  # it hands over what the tensor holds already
    code, granted, call = (
        ("push_without_reserve", "reserved", "cb_reserve_back")
        if verb == "push"
        else ("pop_without_wait", "waited for", "cb_wait_front")
    )
    raise fault(
        code,
        f"This {verb} is of {counted(pages, 'page')} of {buffer.description}, "
        f"and {were(max(end.granted[actor.slot] - moved, 0))} {granted}.",
        Access(actor, CALL),
        [(f"The last {call}", end.last_grant(actor))],
        f"Await {call}({buffer.index}, {pages}) first. Two such calls do not add up: each gives the total.",
    )


def _mark_garbage(span: Sequence[Segment], buffer: CircularBuffer, ledger: Ledger) -> None:
    """Note the push on the garbage that it hands over, and turn what it hands over again into garbage."""
    push, rewritten = ledger.back.last_move(), None
    for segment in span:
        write, garbage = segment.write, segment.garbage
        if garbage:
            code, place, _, used = garbage.origin
            if not used:
                segment.garbage = Garbage(Origin(code, place, push), garbage.mask)
        # A kernel's own stores are constants, and so is what it put round the part that it rewrites.
        elif segment.pushed_in is buffer and write and write.kind is not STORE and not segment.region.tensor:
            if write.fate != REPLACED:
                rewritten = _rewritten_pages(span, buffer) if rewritten is None else rewritten
                if (segment.start - buffer.address) // buffer.page_bytes in rewritten:
                    continue
            place = f"{buffer.description} on {ledger.shadow.node.name}"
            segment.garbage = Garbage(Origin("stale_data", place, push))


def _rewritten_pages(span: Sequence[Segment], buffer: CircularBuffer) -> set[int]:
    size, fresh = buffer.page_bytes, (segment for segment in span if segment.pushed_in is not buffer)
    pages = (range((s.start - buffer.address) // size, -((buffer.address - s.end) // size)) for s in fresh)
    return {page for run in pages for page in run}
