"""A compute kernel's calls on buffers, Dst and the packer. Each queues a step for one stage."""

import operator
from collections.abc import Awaitable, Callable
from operator import index
from sys import _getframe
from types import CodeType
from typing import Any

from tilesim import numerics
from tilesim.api.kernel import Kernel
from tilesim.engine.commands import Job
from tilesim.engine.driver import NO_STEPS, Steps
from tilesim.engine.pipeline import BACKLOG, Pipeline
from tilesim.engine.stages import MathUnit, Packer, Stage, Step, Unpacker

_IN_STEP = 0  # the backlog allowed to a kernel that must not run ahead


class StageCalls(Kernel):
    _driver: Pipeline

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._unpack, self._math, self._pack = self._driver.unpack, self._driver.math, self._driver.pack
        program = job.command.loaded.program
        self._wide = program.fp32_dest_acc_en
        formats = [buffer.format for buffer in program.buffers]
        self._arithmetic = numerics.Arithmetic.of(
            self._machine.spec.architecture, program.math_fidelity, self._wide, formats
        )
        self._dst = self._driver.dst_order
        self._dst_tiles = 4 if self._wide else 8
        self._pack_accumulates = False
        self._last_steps: dict[int, tuple[Step, CodeType, int, int]] = {}  # by bytecode offset
        # A kernel that reads the clock must not run ahead of its stages, or it would read a stale time.
        self._backlog = _IN_STEP if _mentions(job.driver.caller.site[0], "now") else BACKLOG

    @property
    def now(self) -> int:
        """The cycle count of this kernel's furthest stage. `tensix_sync` first brings all three level."""
        self._backlog = _IN_STEP
        self._driver.run_stages(kernel_moved=True)
        return self._caller.now

    def tensix_sync(self) -> Awaitable[None]:
        """Wait until unpack, math and pack have each finished every earlier call."""
        self._enter()
        return self._awaitable(self._driver.synchronise())

    def cb_wait_front(self, cb: int, pages: int) -> Awaitable[None]:
        """Make the unpacker wait until the buffer holds that many pages, counted from its front."""
        self._unpack.queue.append(self._buffer_step(Unpacker.wait_front, cb, pages))
        return self._queued(self._unpack)

    def cb_pop_front(self, cb: int, pages: int) -> None:
        """Give pages back to the producer, once they are unpacked."""
        self._unpack.queue.append(self._buffer_step(Unpacker.pop_front, cb, pages))

    def cb_reserve_back(self, cb: int, pages: int) -> Awaitable[None]:
        """Make the packer wait until the buffer has room for that many pages."""
        self._pack.queue.append(self._buffer_step(Packer.reserve_back, cb, pages))
        return self._queued(self._pack)

    def cb_push_back(self, cb: int, pages: int) -> None:
        """Hand pages to the consumer, once they are packed."""
        self._pack.queue.append(self._buffer_step(Packer.push_back, cb, pages))

    def tile_regs_acquire(self) -> Awaitable[None]:
        """Make math wait for a zeroed half of Dst."""
        self._math.queue.append((MathUnit.acquire, self._enter(), (self._arithmetic,)))
        self._dst.acquire()
        return self._queued(self._math)

    def tile_regs_commit(self) -> None:
        """Hand math's half of Dst to the packer."""
        self._math.queue.append((MathUnit.commit, self._enter(), ()))
        self._dst.commit()

    def tile_regs_wait(self) -> Awaitable[None]:
        """Make the packer wait for a committed half of Dst."""
        self._pack.queue.append((Packer.take_half, self._enter(), ()))
        self._dst.wait()
        return self._queued(self._pack)

    def tile_regs_release(self) -> None:
        """Zero the packer's half of Dst and hand it back to math."""
        self._pack.queue.append((Packer.release, self._enter(), ()))
        self._dst.release()

    def pack_tile(self, dst: int, cb: int, index: int | None = None) -> None:
        """Pack a Dst tile into the next reserved page or, given `index`, into that one."""
        buffer = self._enter_buffer(cb, 0)
        if not self._dst.taken:
            raise self._dst.not_taken("pack_tile")
        if type(dst) is not int or not 0 <= dst < self._dst_tiles:
            dst = self._dst_index(dst)
        step = dst, buffer, None if index is None else operator.index(index), self._pack_accumulates
        self._pack.queue.append((Packer.pack, self._caller.site, step))

    def pack_tile_block(self, dst: int, cb: int, tiles: int) -> None:
        """Pack that many Dst tiles, from `dst` on, into the next reserved pages."""
        buffer = self._enter_buffer(cb, tiles)
        if not self._dst.taken:
            raise self._dst.not_taken("pack_tile_block")
        step = self._dst_index(dst, index(tiles)), buffer, index(tiles), self._pack_accumulates
        self._pack.queue.append((Packer.pack_block, self._caller.site, step))

    def pack_reconfig_l1_acc(self, enable: bool) -> None:
        """Make `pack_tile` add to what the page holds, or overwrite it again."""
        self._enter()
        self._pack_accumulates = bool(enable)

    def read_tile_value(self, cb: int, tile: int, offset: int) -> Awaitable[Any]:
        """The element at `offset`, in storage order, of a page that has been waited for."""
        self._enter()
        buffer = self._buffer(cb)
        size = buffer.format.element_bytes
        if size is None:
            raise self._fault(
                "bad_argument", f"The values of {buffer.format.name} cannot be read one by one."
            )

        def read() -> Steps[Any]:
            position = index(tile) * buffer.page_bytes + index(offset) * size
            data = yield from self._driver.read_value(buffer, position, size)
            return numerics.decode_elements(data, buffer.format).item()

        return self._awaitable(read())

    def _buffer_step(self, action: Callable[..., bool | None], cb: int, pages: int) -> Step:
        """The step for a call on a buffer. In a loop it is reused, which keeps long queues in cache."""
        frame = _getframe(2)
        code, offset = frame.f_code, frame.f_lasti
        if offset in self._last_steps and not (self._unawaited or self._pinned):
            step, last_code, last_cb, last_pages = self._last_steps[offset]
            if last_code is code and last_cb is cb and last_pages is pages and step[0] is action:
                self._caller.site = step[1]
                return step
        request = self._enter_buffer(cb, pages, 3), index(pages)
        step = action, self._caller.site, request
        self._last_steps[offset] = step, code, cb, pages
        return step

    def _queued(self, stage: Stage) -> Awaitable[None]:
        if len(stage.queue) <= self._backlog:
            self._unawaited.append(NO_STEPS)
        elif self._backlog == _IN_STEP:
            self._unawaited.append(self._driver.keep_in_step())
        else:
            self._unawaited.append(self._driver.make_room(stage))
        return self._pending

    def _dst_index(self, dst: int, tiles: int = 1) -> int:
        dst = index(dst)
        if not 0 <= dst <= self._dst_tiles - tiles:
            kind = "float32 accumulation" if self._wide else "16-bit values"
            raise self._fault(
                "dst_index",
                f"The call uses Dst tile {dst if dst < 0 else dst + tiles - 1}, "
                f"but with {kind} an acquire gives {self._dst_tiles} tiles, numbered from 0.",
                "Work on fewer tiles between acquire and commit.",
            )
        return dst

    def _spend(self, cycles: int) -> None:
        for stage in self._driver.stages:  # on the card, all three run the kernel's scalar code
            stage.queue.append((Stage.spend, self._caller.site, (cycles,)))
        if min(len(stage.queue) for stage in self._driver.stages) > BACKLOG:  # perhaps it never awaits
            self._driver.run_stages(kernel_moved=True)
            self._driver.check_deadline()

    def _mark_zone(self, name: str, entering: bool) -> None:
        for stage in self._driver.stages:
            stage.queue.append((Stage.mark_zone, self._caller.site, (name, entering)))

    def _print(self, text: str) -> None:
        passed: list[Stage] = []

        def arrive(stage: Stage) -> None:
            passed.append(stage)
            if len(passed) == len(self._driver.stages):  # so that it never shows past a wait that hangs
                stage.print(text)

        for stage in self._driver.stages:
            stage.queue.append((arrive, self._caller.site, ()))


def _mentions(code: CodeType, name: str) -> bool:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return name in code.co_names or any(_mentions(constant, name) for constant in inner)
