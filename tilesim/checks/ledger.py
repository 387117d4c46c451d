"""Who holds which pages of a circular buffer."""

from collections.abc import Callable

from tilesim.checks.clocks import CALL, Access, Actor, Clock, tick_of
from tilesim.checks.report import Finding
from tilesim.engine.buffers import CircularBuffer
from tilesim.engine.control import Job
from tilesim.engine.time import NOWHERE, Site

_FILL_RESERVED = "Fill only reserved pages. They start at get_write_ptr, which every push moves."


class End:
    """The back of a buffer, or its front."""

    __slots__ = ("actor", "clocks", "cycle", "grant_cycles", "grant_sites", "granted", "job", "known", "site")

    # The last push or pop, for which an Access would be slow to make.
    site: Site
    cycle: int
    job: Job
    known: Clock

    def __init__(self, pages: int) -> None:
        self.clocks: list[Clock | None] = [None] * pages  # of each slot's last push, or pop
        self.granted = [0, 0, 0, 0]  # how far each of the core's actors has reserved, or waited
        self.grant_sites = [NOWHERE] * 4
        self.grant_cycles = [0, 0, 0, 0]
        self.actor: Actor | None = None  # that pushed or popped last

    def last_move(self) -> Access | None:
        if not self.actor:
            return None
        move = Access(self.actor, CALL)
        move.site, move.cycle, move.job = self.site, self.cycle, self.job
        move.tick = self.known[self.actor.slot]
        return move

    def last_grant(self, actor: Actor) -> Access | None:
        if self.grant_sites[actor.slot] is NOWHERE:
            return None
        grant = Access(actor, CALL)
        grant.site, grant.cycle = self.grant_sites[actor.slot], self.grant_cycles[actor.slot]
        return grant


class Ledger:
    __slots__ = ("back", "buffer", "front", "ignored", "is_scratch", "on_wait", "stray")

    def __init__(self, buffer: CircularBuffer) -> None:
        self.buffer = buffer
        self.ignored = buffer.description.ignore
        self.back, self.front = End(buffer.pages), End(buffer.pages)
        self.is_scratch = False  # its producer has gone on using a page that it pushed
        self.on_wait: Callable[[Actor], None] | None = None  # reports what matters only if pages are used
        self.stray: Access | None = None  # a write since the last push, to a free page that is not reserved

    def needs_no_wait(self, actor: Actor, pages: int) -> bool:
        """Whether an earlier wait, on any buffer, has shown that so many pages were pushed in all."""
        if self.buffer.description.tensor and not self.buffer.pushed:  # it holds them from the start
            return actor.job.cuts_corners and pages <= self.buffer.pages
        producer, pushed = self.back.actor, self.back.clocks[(pages - 1) % self.buffer.pages]
        if not (actor.job.cuts_corners and producer and pushed and pages <= self.buffer.pushed):
            return False
        return bool(pushed[producer.slot] <= actor.clock[producer.slot])

    def is_known_free(self, actor: Actor, page: int) -> bool:
        """Whether the actor can be sure, with no reserve, that a page's slot is free."""
        buffer, consumer, popped = self.buffer, self.front.actor, self.front.clocks[page % self.buffer.pages]
        if page < buffer.pages or not (page - buffer.pages < buffer.popped and popped and consumer):
            return page < buffer.pages
        return bool(popped[consumer.slot] <= tick_of(actor.clock, consumer))

    def check_filling(self, access: Access, address: int) -> None:
        """The producer, or another core, writes over a page that was pushed. It should be reserved again."""
        buffer, actor, page = self.buffer, access.actor, self._last_pushed_at(address)
        producer = self.back.actor
        if (
            not producer
            or page + buffer.pages < self.back.granted[producer.slot]
            or buffer.description.tensor
        ):
            return
        is_local = actor is producer
        if self.is_known_free(actor, page + buffer.pages):
            self.stray = access
        elif page >= (self.front.granted[actor.slot] if is_local else max(self.front.granted)):
            who = "this kernel" if is_local else "that core"
            finding = Finding(
                "page_not_held",
                f"This {access.kind} lands in page {page % buffer.pages} of {buffer.description}, which "
                f"{who} has pushed already and has not reserved again.",
                access,
                [("The last push", self.back.last_move())],
                _FILL_RESERVED,
                self.ignored,
            )
            self.is_scratch, self.on_wait = True, lambda _: finding.stop() if is_local else finding.warn()
            if any(self.front.granted):
                self.on_wait(actor)

    def check_reuse(self, stray: Access) -> None:
        """A page is pushed again as it was, which is sound unless its new data went astray."""
        Finding(
            "page_not_held",
            f"This {stray.kind} fills a page of {self.buffer.description} that is not reserved, and the "
            "reserved page is then pushed with its old contents.",
            stray,
            [("The push", self.back.last_move())],
            _FILL_RESERVED,
            self.ignored,
        ).warn()

    def check_using(self, access: Access, address: int) -> None:
        """The consumer reads a page that has been pushed, so it should not have popped it yet."""
        buffer, page = self.buffer, self._last_pushed_at(address)
        is_reserved = page + buffer.pages < self.back.granted[access.actor.slot]
        if page < buffer.popped and not (is_reserved or buffer.description.tensor):
            Finding(
                "page_not_held",
                f"This {access.kind} reads page {page % buffer.pages} of {buffer.description}, which this "
                "kernel has popped already, and which the producer is free to fill again.",
                access,
                [("The last pop", self.front.last_move())],
                "Use pages between their wait and their pop. They start at get_read_ptr.",
                self.ignored,
            ).warn()

    def _last_pushed_at(self, address: int) -> int:
        """The page's number, among all that the buffer has been pushed."""
        buffer = self.buffer
        slot, last = (address - buffer.address) // buffer.page_bytes, buffer.pushed - 1
        return last - (last - slot) % buffer.pages
