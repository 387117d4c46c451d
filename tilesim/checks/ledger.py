"""What the checks remember of a circular buffer."""

from tilesim.checks.clocks import CALL, Access, Actor, Clock
from tilesim.checks.shadow import Shadow
from tilesim.engine.circular import CircularBuffer
from tilesim.engine.commands import Job
from tilesim.engine.sites import NOWHERE, Site


class End:
    """The back of a buffer, or its front."""

    __slots__ = ("actor", "clocks", "cycle", "granted", "granted_at", "job", "site", "tick")

    job: Job

    def __init__(self, pages: int) -> None:
        self.clocks: list[Clock | None] = [None] * pages  # of each slot's last push, or pop
        self.granted = [0, 0, 0, 0]  # how far each of the core's actors has reserved, or waited
        self.granted_at: list[tuple[Site, int] | None] = [None] * 4
        # The last push or pop, kept in pieces because an Access for each would be slow.
        self.actor: Actor | None = None
        self.site = NOWHERE
        self.cycle = self.tick = 0

    def last_move(self) -> Access | None:
        if not self.actor:
            return None
        move = Access(self.actor, CALL)
        move.site, move.cycle, move.job, move.tick = self.site, self.cycle, self.job, self.tick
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
