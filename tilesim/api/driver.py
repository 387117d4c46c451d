"""Runs a kernel's coroutine, and explains the slips of Python that can be made with one."""

import inspect
import re
from collections.abc import Coroutine, Generator, Hashable, Iterator, Sequence
from contextlib import suppress
from types import FrameType, TracebackType
from typing import Any

from tilesim.api.kernel import Halt, Kernel
from tilesim.api.roles import Compute, Dataflow, explain_missing
from tilesim.api.sites import is_simulator
from tilesim.api.variables import summary
from tilesim.engine.compute import Pipeline, ReadValue
from tilesim.engine.control import Chip, Job
from tilesim.engine.movers import Load
from tilesim.engine.time import NOWHERE, Operation, Site
from tilesim.errors import KernelError
from tilesim.program import Group, KernelFunction

_LOOKS = Load, ReadValue


def site_of(function: Any) -> Site:
    """The first line of a kernel."""
    code = getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)
    return (code, -1) if code else NOWHERE


def endless_poll(job: Job, address: int, data: bytes, repeats: int) -> tuple[str, str, str]:
    """The code, problem and fix for a loop that the watchdog has stopped."""
    word = job.command.loaded.word_name(address) or f"the word at {address:#x}"
    return (
        "endless_poll",
        f"The kernel has found {word} unchanged, at {int.from_bytes(data[:4], 'little'):,}, in "
        f"{repeats:,} loads, and every other kernel has returned, is blocked or is polling too.",
        "Nothing is left to change it: check who should, at which address, and by how much.",
    )


class PythonKernel:
    """A kernel function with its arguments, as the engine's `Job.kernel`."""

    k: Kernel
    _coroutine: Coroutine[Any, Any, Any]

    def __init__(self, chip: Chip, function: KernelFunction, group: Group, args: Sequence[Any]) -> None:
        self._chip, self._function, self._group, self._args = chip, function, group, args

    def __call__(self, job: Job) -> Generator[Operation, None, None]:
        self._job = job
        self.k = (Compute if isinstance(job.unit, Pipeline) else Dataflow)(self._chip, job, self._group)
        return self.k._hosting(self._steps())

    def _steps(self) -> Generator[Operation, None, None]:
        k, caller = self.k, self._job.unit.caller
        coroutine = self._coroutine = self._launch()
        frame = coroutine.cr_frame  # type: ignore[attr-defined]
        try:
            while True:
                operation = coroutine.send(None)
                if not isinstance(operation, Operation):
                    raise self._foreign_await()
                yield operation
                if type(operation) in _LOOKS:
                    self._look(operation)
        except (StopIteration, Halt):
            pass
        except KernelError as error:
            raise k._failure or error from None
        except Exception as error:
            if not k._unawaited:
                raise self._crash(error) from _without_simulator_frames(error)
        finally:
            coroutine.close()
        with suppress(Halt):
            if k._unawaited:
                raise k._missing_await()
            k._returned()
        if k._failure:
            raise k._failure
        caller.site = frame.f_code, frame.f_lasti

    def _launch(self) -> Coroutine[Any, Any, Any]:
        function, fault = self._function, self._job.unit.fault
        if inspect.iscoroutine(function):
            self._job.unit.caller.site = function.cr_code, -1
            function.close()
            raise self._not_a_kernel("was called already", "Pass the function itself, with no parentheses.")
        try:
            coroutine: object = function(self.k, *self._args)
        except (Exception, Halt) as error:
            if inspect.iscoroutinefunction(function):  # none of its body has run, so the call is at fault
                raise fault(
                    "kernel_exception",
                    f"The kernel cannot take `k` and the command's {len(self._args)} arguments: {error}",
                    "All three kernels are called as `kernel(k, *args)`, with the `args` given to `submit`.",
                ) from None
            coroutine = None
        if inspect.iscoroutine(coroutine):
            return coroutine
        self._job.unit.caller.site = self._job.site
        if inspect.isgenerator(coroutine) or inspect.isasyncgen(coroutine):
            raise self._not_a_kernel("is a generator", "Write `async def`, and `await` for `yield`.")
        raise self._not_a_kernel("is not a coroutine function", "Define it with `async def`.")

    def _look(self, look: Any) -> None:
        processor = self._job.unit.processors[0]
        if repeats := self._chip.watchdog.is_endless(processor, look.start, look.data, self._state):
            raise self._job.unit.fault(*endless_poll(self._job, look.start, look.data, repeats))

    def _state(self) -> Hashable:
        return self.k._clock_reads, summary(self._suspended())

    def _suspended(self) -> Iterator[Any]:
        """The kernel's coroutine, and those of its author's that it is awaiting."""
        coroutine: Any = self._coroutine
        while inspect.iscoroutine(coroutine) and coroutine.cr_frame:
            if _is_kernel(coroutine.cr_frame) and not is_simulator(coroutine.cr_code):
                yield coroutine
            coroutine = coroutine.cr_await

    def _not_a_kernel(self, problem: str, fix: str) -> KernelError:
        unit = self._job.unit
        return unit.fault("not_a_kernel", f"The {unit.caller.kernel} kernel {problem}.", fix)

    def _foreign_await(self) -> KernelError:
        for coroutine in self._suspended():
            self._job.unit.caller.site = coroutine.cr_code, coroutine.cr_frame.f_lasti
        return self._job.unit.fault(
            "foreign_await",
            "A kernel can await only the calls on `k`, and coroutines made of them.",
            "Kernels do not run under asyncio; `k.spend(cycles)` lets time pass.",
        )

    def _crash(self, error: Exception) -> KernelError:
        unit = self._job.unit
        frames = [entry for entry in _entries(error.__traceback__) if not is_simulator(entry.tb_frame.f_code)]
        # Libraries that the kernel called are no more the place of its mistake than the simulator is.
        files = {entry.tb_frame.f_code.co_filename for entry in frames if _is_kernel(entry.tb_frame)}
        own = [entry for entry in frames if entry.tb_frame.f_code.co_filename in files] or frames[:1]
        if own:
            unit.caller.site = own[-1].tb_frame.f_code, own[-1].tb_lasti
        if isinstance(error, AttributeError) and (explained := explain_missing(error)):
            return unit.fault(*explained)
        if isinstance(error, RuntimeError) and "event loop" in str(error):
            return self._foreign_await()
        text = re.sub(r"^(\w*Calls|Kernel|Compute|Dataflow)\.(?=\w+\(\))", "k.", str(error))
        return unit.fault("kernel_exception", f"The kernel raised {type(error).__name__}: {text}")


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
