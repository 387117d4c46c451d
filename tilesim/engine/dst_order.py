"""The order in which a compute kernel must hand Dst around: acquire, commit, wait, release."""

from tilesim.engine.processor import Processor
from tilesim.engine.sites import NOWHERE, Site, line_of, source_of
from tilesim.errors import KernelError

_ORDER = (
    "The order is tile_regs_acquire, math, tile_regs_commit, tile_regs_wait, pack_tile, tile_regs_release."
)


class DstOrder:
    """Follows the kernel's calls as it makes them, so the stages can rely on their order."""

    def __init__(self, caller: Processor) -> None:
        self._caller = caller
        self.acquired = False
        self.taken = False
        self._committed = 0  # halves that the packer has yet to wait for
        self._acquired_at = self._last_at = NOWHERE  # the last acquire, and the last of the four calls

    def acquire(self) -> None:
        if self.acquired:
            raise self._fault("Dst is acquired again, with no tile_regs_commit since the last acquire.")
        self.acquired = True
        self._acquired_at = self._last_at = self._caller.site

    def commit(self) -> None:
        if not self.acquired:
            raise self.not_acquired("tile_regs_commit")
        self.acquired, self._last_at = False, self._caller.site
        self._committed += 1

    def wait(self) -> None:
        if self.taken:
            raise self._fault("Dst is waited for again, with no tile_regs_release since the last wait.")
        if not self._committed:
            raise self._fault("tile_regs_wait comes with no tile_regs_commit before it.")
        self.taken, self._last_at = True, self._caller.site
        self._committed -= 1

    def release(self) -> None:
        if not self.taken:
            raise self.not_taken("tile_regs_release")
        self.taken, self._last_at = False, self._caller.site

    def finish(self) -> None:
        if self.acquired or self.taken or self._committed:
            self._caller.site = self._acquired_at
            raise self._fault("The kernel returns without having released the Dst that it acquired here.")

    def not_acquired(self, call: str) -> KernelError:
        return self._fault(f"{call} needs Dst, which math has not acquired, or has committed already.")

    def not_taken(self, call: str) -> KernelError:
        return self._fault(f"{call} needs Dst, which the packer has not waited for, or has released already.")

    def _fault(self, problem: str) -> KernelError:
        last = "" if self._last_at in (NOWHERE, self._caller.site) else _last_call(self._last_at)
        return self._caller.fault("dst_order", problem, last + _ORDER)


def _last_call(site: Site) -> str:
    return f"The last call on Dst:\n  {site[0].co_filename}:{line_of(site)}\n    {source_of(site)}\n"
