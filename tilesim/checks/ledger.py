"""What the checks remember of a circular buffer."""

from tilesim.checks.clocks import CALL, Access, Actor, Clock
from tilesim.checks.shadow import Shadow
from tilesim.engine.circular import CircularBuffer
from tilesim.engine.commands import Job
from tilesim.engine.sites import Site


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
    __slots__ = ("back", "front", "is_scaler", "shadow")

    def __init__(self, buffer: CircularBuffer, shadow: Shadow) -> None:
        self.shadow = shadow
        self.back, self.front = End(buffer.pages), End(buffer.pages)
        self.is_scaler = False
