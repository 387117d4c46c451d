"""Runs a kernel's coroutine, one job after another."""

from __future__ import annotations

import inspect
from collections import deque
from collections.abc import Coroutine, Generator, Iterator
from types import FrameType, TracebackType
from typing import TYPE_CHECKING, Any, TypeVar

from tilesim.engine.clock import PROCESSORS, Alarm
from tilesim.engine.processor import Processor
from tilesim.engine.sites import NOWHERE, is_simulator
from tilesim.errors import KernelError

if TYPE_CHECKING:
    from tilesim.engine.commands import Job

T = TypeVar("T")

# The only thing that a kernel may yield. Whatever yields it has arranged to be resumed.
SUSPEND = object()
Steps = Generator[object, None, T]
NO_STEPS: Iterator[object] = iter(())


class Driver:
    """`caller` stands for the kernel in faults; `processors` are those that do its work."""

    def __init__(self, caller: Processor, processors: tuple[Processor, ...]) -> None:
        self.caller = caller
        self.processors = processors
        self.machine = caller.machine
        self.jobs: deque[Job] = deque()
        self.alarm = Alarm(self.machine.clock, PROCESSORS + caller.index, self.resume)
        self.unawaited: list[Iterator[object]] = []  # the steps of the last call, until it is awaited
        self._coroutine: Coroutine[Any, Any, Any] | None = None
        self._frame: FrameType | None = None
        self._idle = True

    def began(self, job: Job) -> None:
        """The job's coroutine is about to take its first step."""
        raise NotImplementedError

    def returned(self) -> None:
        """The coroutine has returned."""
        raise NotImplementedError

    def offer(self) -> None:
        """Take the next job, if this driver is free and the job's command has started."""
        if self._idle and self.jobs and self.jobs[0].command.started:
            self._idle = False
            self.alarm.set(min(processor.now for processor in self.processors))

    def resume(self) -> None:
        coroutine = self._coroutine or self._launch(self.jobs.popleft())
        try:
            yielded = coroutine.send(None)
        except StopIteration:
            self._retire()
        except KernelError as error:
            _name_callers(error)
            raise
        except Exception as error:
            raise self._crash(error) from _without_simulator_frames(error)
        else:
            if yielded is not SUSPEND:
                self._point_at_suspension(coroutine)
                raise self._foreign_await()

    def close(self) -> None:
        if self._coroutine:
            self._coroutine.close()

    def missing_await(self) -> KernelError:
        self.unawaited.clear()
        return self.caller.fault(
            "missing_await",
            "This call was not awaited, so it waited for nothing.",
            "Put `await` in front of it.",
        )

    def _launch(self, job: Job) -> Coroutine[Any, Any, Any]:
        code = getattr(inspect.unwrap(getattr(job.kernel, "func", job.kernel)), "__code__", NOWHERE[0])
        self.caller.site = code, -1
        self.began(job)
        if inspect.iscoroutine(job.kernel):
            self.caller.site = job.kernel.cr_code, -1
            job.kernel.close()
            raise self._not_a_kernel("was called already", "Pass the function itself, with no parentheses.")
        try:
            coroutine: object = job.kernel(job.make_api(job), *job.args)
        except Exception as error:
            if inspect.iscoroutinefunction(job.kernel):  # none of its body has run, so the call is at fault
                raise self.caller.fault(
                    "kernel_exception",
                    f"The kernel cannot take `k` and the command's {len(job.args)} arguments: {error}",
                    "All three kernels are called as `kernel(k, *args)`, with the `args` given to `submit`.",
                ) from None
            coroutine = None
        if not inspect.iscoroutine(coroutine):
            self.caller.site = code, -1
            if inspect.isgenerator(coroutine) or inspect.isasyncgen(coroutine):
                raise self._not_a_kernel("is a generator", "Write `async def`, and `await` for `yield`.")
            raise self._not_a_kernel("is not a coroutine function", "Define it with `async def`.")
        self._coroutine, self._frame = coroutine, coroutine.cr_frame
        return coroutine

    def _retire(self) -> None:
        if self.unawaited:
            raise self.missing_await()
        if self._frame:
            self.caller.site = self._frame.f_code, self._frame.f_lasti
        self._coroutine = self._frame = None
        self.machine.dispatcher.jobs_finished += 1
        self.returned()
        self._idle = True
        self.offer()

    def _not_a_kernel(self, problem: str, fix: str) -> KernelError:
        return self.caller.fault("not_a_kernel", f"The {self.caller.kernel} kernel {problem}.", fix)

    def _foreign_await(self) -> KernelError:
        return self.caller.fault(
            "foreign_await",
            "A kernel can await only the calls on `k`, and coroutines made of them.",
            "Kernels do not run under asyncio; `k.spend(cycles)` lets time pass.",
        )

    def _crash(self, error: Exception) -> KernelError:
        if self.unawaited:
            return self.missing_await()
        frames = [entry for entry in _entries(error.__traceback__) if not is_simulator(entry.tb_frame.f_code)]
        # Libraries that the kernel called are no more the place of its mistake than the simulator is.
        files = {entry.tb_frame.f_code.co_filename for entry in frames if _is_kernel(entry.tb_frame)}
        own = [entry for entry in frames if entry.tb_frame.f_code.co_filename in files] or frames[:1]
        if own:
            self.caller.site = own[-1].tb_frame.f_code, own[-1].tb_lasti
        if isinstance(error, AttributeError) and (explained := self.caller.job.explain_missing(error)):
            return self.caller.fault(*explained)
        if isinstance(error, RuntimeError) and "event loop" in str(error):
            return self._foreign_await()
        return self.caller.fault("kernel_exception", f"The kernel raised {type(error).__name__}: {error}")

    def _point_at_suspension(self, coroutine: Any) -> None:
        while inspect.iscoroutine(coroutine) and coroutine.cr_frame:
            if _is_kernel(coroutine.cr_frame) and not is_simulator(coroutine.cr_code):
                self.caller.site = coroutine.cr_code, coroutine.cr_frame.f_lasti
            coroutine = coroutine.cr_await


def _name_callers(error: KernelError) -> None:
    """A fault in a helper that several lines share says little without the line that called it."""
    entries = [e for e in _entries(error.__traceback__) if not is_simulator(e.tb_frame.f_code)]
    places = [f"{entry.tb_frame.f_code.co_filename}:{entry.tb_lineno}" for entry in reversed(entries)]
    if len(places) > 1 and places[0] == f"{error.file}:{error.line}":
        error.message += f"\nThe line at fault was called from {', from '.join(places[1:])}."


def _is_kernel(frame: FrameType) -> bool:
    """Whether this is a kernel, or a coroutine of its author's, in whichever file."""
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return bool(frame.f_code.co_flags & inspect.CO_COROUTINE) and package != "asyncio"


def _entries(traceback: TracebackType | None) -> Iterator[TracebackType]:
    while traceback:
        yield traceback
        traceback = traceback.tb_next


def _without_simulator_frames(error: Exception) -> Exception:
    trimmed = None
    for entry in reversed(list(_entries(error.__traceback__))):
        if not is_simulator(entry.tb_frame.f_code):
            trimmed = TracebackType(trimmed, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return error.with_traceback(trimmed)
