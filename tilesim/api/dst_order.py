"""The order in which a compute kernel must hand Dst around: acquire, commit, wait, release."""

from collections.abc import Callable

from tilesim.api.kernel import Halt
from tilesim.engine.time import NOWHERE, Site, locate

_ORDER = (
    "The order is tile_regs_acquire, math, tile_regs_commit, tile_regs_wait, pack_tile, tile_regs_release."
)


class DstOrder:
    """Follows the kernel's calls as it makes them, so the stages can rely on their order."""

    def __init__(self, fault: Callable[[Site, str, str, str], Halt]) -> None:
        self._make_fault = fault
        self.acquired = False
        self.taken = False
        self._committed = 0  # halves that the packer has yet to wait for
        self._acquired_at = self._last_at = NOWHERE  # the last acquire, and the last of the four calls

    def acquire(self, site: Site) -> None:
        if self.acquired:
            raise self._fault(site, "Dst is acquired again, with no tile_regs_commit since the last acquire.")
        self.acquired = True
        self._acquired_at = self._last_at = site

    def commit(self, site: Site) -> None:
        if not self.acquired:
            raise self.not_acquired(site, "tile_regs_commit")
        self.acquired, self._last_at = False, site
        self._committed += 1

    def wait(self, site: Site) -> None:
        if self.taken:
            raise self._fault(site, "Dst is waited for again, with no tile_regs_release since the last wait.")
        if not self._committed:
            raise self._fault(site, "tile_regs_wait comes with no tile_regs_commit before it.")
        self.taken, self._last_at = True, site
        self._committed -= 1

    def release(self, site: Site) -> None:
        if not self.taken:
            raise self.not_taken(site, "tile_regs_release")
        self.taken, self._last_at = False, site

    def finish(self) -> None:
        if self.acquired or self.taken or self._committed:
            problem = "The kernel returns without having released the Dst that it acquired here."
            raise self._fault(self._acquired_at, problem)

    def not_acquired(self, site: Site, call: str) -> Halt:
        return self._fault(site, f"{call} needs Dst, which math has not acquired, or has committed already.")

    def not_taken(self, site: Site, call: str) -> Halt:
        problem = f"{call} needs Dst, which the packer has not waited for, or has released already."
        return self._fault(site, problem)

    def _fault(self, site: Site, problem: str) -> Halt:
        place = locate(*self._last_at)
        last = (
            ""
            if self._last_at in (NOWHERE, site)
            else f"The last call on Dst:\n  {place}\n    {place.text}\n"
        )
        return self._make_fault(site, "dst_order", problem, last + _ORDER)
