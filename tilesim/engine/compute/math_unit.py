"""The operations of the stage that runs the matrix and vector units on a half of Dst."""

from dataclasses import dataclass, field

from tilesim.engine.compute.registers import Half, Registers
from tilesim.engine.compute.stage import Handover
from tilesim.engine.compute.unpacker import Unpack
from tilesim.engine.memory import Skipped
from tilesim.engine.time import DST, PIPELINE, Operation, Processor
from tilesim.numerics import Arithmetic, FormatError, VectorFunction
from tilesim.numerics.dst import VectorPart


@dataclass(slots=True)
class AcquireDst(Handover):
    waits_for = DST

    registers: Registers
    arithmetic: Arithmetic
    halves: int = 1
    tiles: int = field(init=False)

    def __post_init__(self) -> None:
        self.tiles = self.halves * (4 if self.arithmetic.wide else 8)

    def run(self, processor: Processor) -> bool:
        registers = self.registers
        if len(registers.empty_halves) < self.halves:
            return True
        if self.halves == 2:
            registers.empty_halves.popleft()
        processor.stall(registers.empty_halves.popleft(), DST)
        registers.math_half = Half(self.arithmetic, self.tiles, registers.workers)
        return False


@dataclass(slots=True)
class MatrixStep(Handover):
    """Runs the matrix unit on whatever is unpacked next, which is then in `unpack`."""

    registers: Registers
    unpack: Unpack = field(init=False)

    def run(self, processor: Processor) -> bool:
        registers = self.registers
        if not registers.full_sources:
            registers.math_is_starved = True
            if type(registers.unpack.processor.blocked_on) is Unpack:
                registers.unpack.runnable = True
            return True
        ready, unpack, first, second = registers.full_sources.popleft()
        self.unpack, function = unpack, unpack.function
        if ready > processor.now:
            processor.stall(ready, PIPELINE)
        processor.now += unpack.change_cycles + function.math_cycles
        if unpack.steps > 1:
            self._finish_streak(processor)
        registers.empty_sources.append(processor.now)
        if type(registers.unpack.processor.blocked_on) is Unpack:
            registers.unpack.runnable = True

        half, tiles = registers.math_half, (1 << function.dst_tiles) - 1 << unpack.dst
        if isinstance(first, Skipped) or isinstance(second, Skipped):
            half.skipped |= tiles
        elif not (function.accumulates and half.skipped & tiles):
            half.skipped &= ~tiles
            function.apply(half.values, unpack.dst, first, second)
        return False

    def _finish_streak(self, processor: Processor) -> None:
        unpack, first = self.unpack, processor.now
        cycles, (last_but_one, last) = unpack.function.math_cycles, unpack.last_ready
        work = (unpack.steps - 1) * cycles
        self.registers.empty_sources.append(max(first + work - cycles, last_but_one + cycles))
        processor.stall(last + cycles - work, PIPELINE)
        processor.now += work


@dataclass(slots=True)
class VectorStep(Operation):
    """Runs a function of the vector unit from tiles of Dst to a tile of Dst, or to `part` of it."""

    registers: Registers
    cycles: int
    function: VectorFunction
    inputs: tuple[int, ...]
    output: int
    scalars: tuple[float, ...] = ()
    part: VectorPart | None = None

    def half(self, processor: Processor) -> Half:
        """The packer can drive the vector unit too, on the half that it has taken."""
        return self.registers.pack_half if processor.role == "pack" else self.registers.math_half

    def run(self, processor: Processor) -> None:
        processor.now += self.cycles
        half, output = self.half(processor), 1 << self.output
        if any(half.skipped >> tile & 1 for tile in self.inputs) or (self.part and half.skipped & output):
            half.skipped |= output
            return
        half.skipped &= ~output
        try:
            half.values.apply(self.function, self.inputs, self.output, self.scalars, self.part)
        except FormatError:
            raise
        except Exception as error:  # the function may be a user's own
            problem = f"{self.function.name} raised {type(error).__name__}: {error}"
            raise processor.fault("kernel_exception", problem) from error


@dataclass(slots=True)
class CommitDst(Operation):
    registers: Registers

    def run(self, processor: Processor) -> None:
        registers = self.registers
        processor.now += registers.timing.math_handover_cycles
        registers.full_halves.append((processor.now, registers.math_half))
        registers.pack.runnable = True
