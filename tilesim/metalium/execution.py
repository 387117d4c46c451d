"""Runs a compiled kernel on one core, and turns what it does into calls on a Python kernel's `k`."""

import re
import struct
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import cache, partial
from typing import Any, ClassVar, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from tilesim.api.driver import endless_poll
from tilesim.api.kernel import Halt, Kernel
from tilesim.engine.control import Chip
from tilesim.engine.time import EnterZone, LeaveZone, Misuse, Operation, Site
from tilesim.metalium import cpu, loops
from tilesim.metalium.cpu import Stop
from tilesim.metalium.image import Image

Steps = Generator[Operation, None, None]
_Method = TypeVar("_Method", bound=Callable[..., Any])

_SPARE_ARGUMENTS = 1024  # words past the end of each list, which a kernel may load but not use
_BUFFER_WORDS = 8  # of Metalium's CBInterface
_REGISTERS = 0xFFB1_0000  # the chip's own, from about here on
_marks: WeakKeyDictionary[Chip, cpu.Marks] = WeakKeyDictionary()


class Numbering(NamedTuple):
    """How a kernel names the cores."""

    columns: Sequence[int]  # the coordinate of each
    rows: Sequence[int]
    banks: Sequence[int]  # the core that is each bank of L1


class Launch(NamedTuple):
    image: Image
    runtime_args: Sequence[int]
    common_runtime_args: Sequence[int]
    numbering: Numbering


def handles(*names: str) -> Callable[[_Method], _Method]:
    """Mark the method that models these calls. A first parameter `t` takes the template's arguments."""

    def mark(method: _Method) -> _Method:
        vars(method)["calls"] = names
        return method

    return mark


@cache
def parse(signature: str) -> tuple[str, dict[str, Any]]:
    """A function's name and template arguments, from `__PRETTY_FUNCTION__`. An enumerator gives its name."""
    head, _, tail = signature.partition(" [")

    def value(text: str) -> Any:
        if text.startswith("<"):
            return tuple(value(each) for each in text[1:-1].split(", ") if each)
        number = re.fullmatch(r"(?:\([\w: ]+\))?(-?\d+)[UL]*", text)
        return int(number[1]) if number else {"true": 1, "false": 0}.get(text, text.rpartition("::")[2])

    name = head.partition("(")[0].split()[-1].rpartition("::")[2] if "(" in head else head
    return name, {key: value(text) for key, text in re.findall(r"(\w+) = (<[^>]*>|[^,\]]+)", tail)}


def as_float(bits: int) -> float:
    return float(struct.unpack("<f", struct.pack("<I", bits & 2**32 - 1))[0])


class Execution:
    """What readers, writers and compute kernels share. It is the engine's `Job.kernel`."""

    k: Kernel
    _load_time: int
    _pointer_unit: ClassVar[int]  # bytes
    _same_as: ClassVar[dict[str, str]]
    _models: ClassVar[dict[str, Callable[..., Any]]] = {}

    def __init_subclass__(cls) -> None:
        methods = (each for base in reversed(cls.__mro__) for each in vars(base).values())
        cls._models = {name: method for method in methods for name in getattr(method, "calls", ())}

    def __init__(self, k: Kernel, launch: Launch) -> None:
        self.k, self._launch, self._image = k, launch, launch.image
        self._chip, self._job, self._caller = k._chip, k._job, k._caller
        self._sites: list[Site] = launch.image.sites
        self._handlers: dict[int, Callable[..., Any]] = {}
        self._zones: list[str] = []
        self._loops = loops.LoopDetector(k._chip)
        self._has_returned = False
        k._pinned = True

    def steps(self) -> Steps:
        try:
            self._boot()
            yield from self._run()
            self._finish()
        except Halt:
            assert self.k._failure
            raise self.k._failure from None

    def _spend(self, cycles: int) -> None:
        """Charge for the scalar work that came before a call."""
        raise NotImplementedError

    def _reach(self, address: int) -> Iterator[Operation]:
        """Wait until L1 is as a load from the address should find it. Gives the cycle in `_load_time`."""
        raise NotImplementedError

    def _load(self, start: int, size: int, loads: int, steered: bool) -> Iterator[Operation]:
        raise NotImplementedError

    def _store(self, start: int, data: bytes, stores: int) -> None:
        raise NotImplementedError

    def _report(self, misuse: Misuse) -> None:
        raise NotImplementedError

    def _moved_pointer(self, cb: int, is_front: bool, old: int, new: int) -> None:
        """The kernel has changed one of a buffer's pointers by itself."""

    def _finish(self) -> None:
        self.k._returned()

    def _boot(self) -> None:
        image, launch, core = self._image, self._launch, self._caller.core
        lists = [np.array([*each, *[0] * _SPARE_ARGUMENTS], "<u4") for each in launch[1:3]]
        data = np.pad(image.data, (cpu.STACK_BYTES, -len(image.data) % 16))
        self._private = np.concatenate([data, *(each.view(np.uint8) for each in lists)])
        own, common = cpu.PRIVATE + len(data), cpu.PRIVATE + len(data) + lists[0].nbytes

        x, y = core.coordinates
        self._set("rta_l1_base", [own])
        self._set("crta_l1_base", [common])
        self._set("sem_l1_base", [self._job.command.loaded.words_address])
        self._set("my_x", [launch.numbering.columns[x]] * 2, "u1")
        self._set("my_y", [launch.numbering.rows[y]] * 2, "u1")
        for axis, position in zip("xy", core.coordinates, strict=True):
            self._set(f"my_logical_{axis}_", [position], "u1")
            self._set(f"my_relative_{axis}_", [position], "u1")
        table = np.zeros((self._chip.spec.max_buffers, _BUFFER_WORDS), np.int64)
        for index, buffer in self.k._buffers.items():
            size, pages = buffer.end - buffer.address, buffer.pages * self._pointer_unit
            table[index, :6] = size, buffer.end, buffer.page_bytes, pages, buffer.front, buffer.back
        self._set("cb_interface", table // self._pointer_unit)

        self._state = state = np.zeros(cpu.STATE_WORDS, np.int64)
        state[2], state[cpu.PC] = cpu.PRIVATE + cpu.STACK_BYTES, image.symbols["_start"]
        state[cpu.L1_LOAD_CYCLES] = self._chip.spec.dataflow.load_cycles
        if pointers := image.symbols.get("cb_interface"):
            state[cpu.POINTERS], state[cpu.POINTERS_END] = pointers, pointers + 4 * table.size
        state[cpu.MISSING], state[cpu.MISSING_END] = own + 4 * len(launch.runtime_args), common
        state[cpu.COMMON_MISSING] = common + 4 * len(launch.common_runtime_args)

    def _set(self, symbol: str, values: Any, dtype: str = "<u4") -> None:
        """Give a value to one of the firmware's variables, if the kernel uses it."""
        if address := self._image.symbols.get(symbol):
            data = np.asarray(values).astype(dtype).ravel().view(np.uint8)
            self._private[address - cpu.PRIVATE :][: len(data)] = data

    def _run(self) -> Steps:
        state, private, code, core = self._state, self._private, self._image.code, self._caller.core
        caller, sites, handlers, unawaited = self._caller, self._sites, self._handlers, self.k._unawaited
        if (marks := _marks.get(self._chip)) is None:
            marks = _marks[self._chip] = np.zeros(core.contents.size, np.int32)
        unread, stop, spend = marks.view(np.uint8)[: len(marks)], Stop.FULL.value, self._spend
        while not self._has_returned:
            if stop != Stop.LOAD:
                stop = cpu.run(code, state, private, unread, marks, False)
            else:
                yield from self._reach(state.item(cpu.ADDRESS))
                with core.as_of(self._load_time, 0, len(marks)) as contents:
                    stop = cpu.run(code, state, private, contents.view(), marks, True)
                self._loops.forget_state()
            site, cycles_after, _, end, runs_end = state[cpu.SITE : cpu.RUNS_END + 1].tolist()
            if runs_end > cpu.RUNS:
                yield from self._accesses(runs_end)

            words, at = state[cpu.CALLS : end].tolist(), 0
            while at < len(words):
                length, cycles, place, name = words[at : at + 4]
                caller.site = sites[place]
                if cycles:
                    spend(cycles)
                handler = handlers.get(name) or self._handler(name)
                try:
                    handler(*words[at + 4 : at + length])
                except TypeError as error:
                    if error.__traceback__ and error.__traceback__.tb_next:
                        raise
                    raise self._unmodelled(f"this overload of {parse(self._image.text(name))[0]}") from None
                if unawaited:
                    yield from unawaited.pop()
                at += length

            if not self._has_returned:
                caller.site = sites[site]
                spend(cycles_after)
                if stop > Stop.QUESTION:
                    raise self._crash(Stop(stop), state.item(cpu.ADDRESS))
                if stop == Stop.FULL and self._loops.has_come_round(state, private):
                    raise self._endless("has come back to a state that it was in before")
                if self._loops.is_stuck(words, cycles_after):
                    raise self._endless("has passed no page to or from another for too long")

    def _accesses(self, end: int) -> Steps:
        runs = self._state[cpu.RUNS : end].reshape(-1, cpu.RUN_WORDS).tolist()
        stored, at = self._state[cpu.STORED_BYTES :].view(np.uint8), 0
        for kind, place, start, size, count in runs:
            self._caller.site = self._sites[place]
            self._loops.idle += loops.RUN + loops.ACCESS * count
            if kind == cpu.STORED:
                self._store(start, stored[at : at + size].tobytes(), count)
                at += size
            else:
                yield from self._load(start, size, count, kind == cpu.STEERED)

    def _watch(self, address: int, data: bytes) -> None:
        """Stop a loop that polls for a change which nothing is left to make."""
        processor, registers = self._job.unit.processors[0], self._state[:32].tobytes
        if repeats := self._chip.watchdog.is_endless(processor, address, data, registers):
            raise self.k._fault(*endless_poll(self._job, address, data, repeats))

    def _handler(self, key: int) -> Callable[..., Any]:
        if key in (cpu.MOVED_POINTER, cpu.MISSING_ARGUMENT):
            return self._pointer_changed if key == cpu.MOVED_POINTER else self._missing_argument
        name, template = parse(self._image.text(key))
        name = name.replace("_dynamic_noc", "_noc")  # the port keeps the counts of both modes alike
        if name in self._same_as:
            return self._handlers.setdefault(key, getattr(self.k, self._same_as[name]))
        if name not in self._models:
            raise self._unmodelled(name)
        method = self._models[name]
        handler = method.__get__(self)
        if method.__code__.co_varnames[1:2] == ("t",):
            handler = partial(handler, template.get("T", template.get("Values", ())))
        self._handlers[key] = handler
        return handler  # type: ignore[no-any-return]

    def _pointer_changed(self, offset: int, old: int, new: int) -> None:
        cb, field = divmod(offset // 4, _BUFFER_WORDS)
        if field not in (4, 5):
            raise self._unmodelled("a change to a buffer's size or counters")
        self._moved_pointer(cb, field == 4, old * self._pointer_unit, new * self._pointer_unit)

    def _missing_argument(self) -> None:
        own, common = len(self._launch.runtime_args), len(self._launch.common_runtime_args)
        problem = (
            f"The kernel uses a run-time argument past the last: it has {own} here, and {common} common."
        )
        self._report(Misuse("missing_argument", problem, "On a card it holds whatever was there.", False))

    @handles("return")
    def _return(self) -> None:
        self._has_returned = True
        self._loops.returned()

    @handles("enter_zone")
    def _enter_zone(self, name: int) -> None:
        self._zones.append(self._image.text(name))
        self.k._do_everywhere(EnterZone(self._zones[-1]))

    @handles("leave_zone")
    def _leave_zone(self) -> None:
        self.k._do_everywhere(LeaveZone(self._zones.pop()))

    @handles("print")
    def _print(self, t: tuple[str, ...], text: int, *words: int) -> None:
        kinds = {"float": as_float, "double": as_float, "const char *": self._image.text, "char": chr}
        values = iter([kinds.get(kind, int)(word) for kind, word in zip(t, words, strict=False)])

        def shown(field: re.Match[str]) -> str:
            value = next(values, "")
            try:
                return format(value, field[1] or "")
            except ValueError:
                return str(value)

        self.k.print(re.sub(r"\{(?::([^{}]{0,8}))?\}", shown, self._image.text(text)).rstrip("\n"))

    def _unmodelled(self, what: str) -> Halt:
        return self.k._fault("not_modelled", f"tilesim does not model {what}, which this line comes to.")

    def _crash(self, stop: Stop, address: int) -> Halt:
        if stop == Stop.BREAK:
            return self.k._fault(
                "failed_assertion", "An assertion fails here, or the code was marked unreachable."
            )
        if stop == Stop.ILLEGAL:
            return self._unmodelled(f"the instruction {address:#010x}")
        if stop == Stop.MISALIGNED:
            problem = f"The address of this load or store, {address:#x}, is not a multiple of its size."
            return self.k._fault(
                "misaligned", problem, "The card would round it down, and use the wrong bytes."
            )
        if stop == Stop.WILD_JUMP:
            problem = f"The kernel jumps to {address:#x}, where it has no code."
            return self.k._fault("wild_pointer", problem, "Look for a store past the end of a local array.")
        if 0 < cpu.PRIVATE - address <= cpu.PRIVATE - cpu.CODE and self._state[2] < cpu.PRIVATE:
            return self.k._fault(
                "wild_pointer", f"The kernel's stack outgrows {cpu.STACK_BYTES:,} bytes here."
            )
        problem = (
            f"This load or store is at {address:#x}, which is not in L1 or among the kernel's variables."
        )
        fix = "It may be one of the chip's registers, which tilesim does not model." * (address >= _REGISTERS)
        return self.k._fault("wild_pointer", problem, fix)

    def _endless(self, how: str) -> Halt:
        return self.k._fault(
            "endless_loop", f"This loop does not end: the kernel {how}.", "Check its condition and its step."
        )
