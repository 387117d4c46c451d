"""Who holds which pages of a circular buffer."""

from tilesim.checks.clocks import CALL, Access, Actor, Clock
from tilesim.checks.report import Finding
from tilesim.engine.buffers import CircularBuffer
from tilesim.engine.control import Job
from tilesim.engine.time import Site


class End:
    """The back of a buffer, or its front."""

    __slots__ = ("actor", "clocks", "granted", "granted_at", "last")

    def __init__(self, pages: int) -> None:
        self.clocks: list[Clock | None] = [None] * pages  # of each slot's last push, or pop
        self.granted = [0, 0, 0, 0]  # how far each of the core's actors has reserved, or waited
        self.granted_at: list[tuple[Site, int] | None] = [None] * 4
        self.actor: Actor | None = None  # that pushed or popped last
        self.last: tuple[Site, int, Job, Clock] | None = None  # how; an Access for each would be slow

    def last_move(self) -> Access | None:
        if not (self.actor and self.last):
            return None
        move = Access(self.actor, CALL)
        move.site, move.cycle, move.job, known = self.last
        move.tick = known[self.actor.slot]
        return move

    def last_grant(self, actor: Actor) -> Access | None:
        if not (granted_at := self.granted_at[actor.slot]):
            return None
        grant = Access(actor, CALL)
        grant.site, grant.cycle = granted_at
        return grant


class Ledger:
    __slots__ = ("back", "buffer", "front", "ignored")

    def __init__(self, buffer: CircularBuffer) -> None:
        self.buffer = buffer
        self.ignored = buffer.description.ignore
        self.back, self.front = End(buffer.pages), End(buffer.pages)

    def needs_no_wait(self, actor: Actor, pages: int) -> bool:
        """Whether an earlier wait, on any buffer, has shown that so many pages were pushed in all."""
        producer, pushed = self.back.actor, self.back.clocks[(pages - 1) % self.buffer.pages]
        if not (actor.job.cuts_corners and producer and pushed and pages <= self.buffer.pushed):
            return False
        return bool(pushed[producer.slot] <= actor.clock[producer.slot])

    def check_filling(self, access: Access, address: int) -> None:
        """The producer writes over a page that it has pushed before, so it should have reserved it again."""
        buffer, actor, page = self.buffer, access.actor, self._last_pushed_at(address)
        if page + buffer.pages < self.back.granted[actor.slot] or buffer.description.tensor:
            return
        popped, consumer = self.front.clocks[page % buffer.pages], self.front.actor
        if (
            page < buffer.popped
            and popped
            and consumer
            and popped[consumer.slot] <= actor.clock[consumer.slot]
        ):
            return
        if page >= self.front.granted[actor.slot]:  # or else it is the consumer too, and has waited for it
            Finding(
                "page_not_held",
                f"This {access.kind} lands in page {page % buffer.pages} of {buffer.description}, which this "
                "kernel has pushed already and has not reserved again.",
                access,
                [("The last push", self.back.last_move())],
                "Fill only reserved pages. They start at get_write_ptr, which every push moves.",
                self.ignored,
            ).stop()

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
