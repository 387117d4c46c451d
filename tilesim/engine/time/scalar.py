"""Operations that touch nothing outside their processor."""

from dataclasses import dataclass

from tilesim.engine.time.processor import Operation, Processor
from tilesim.engine.time.sites import Site
from tilesim.text import printable


@dataclass(slots=True)
class Spend(Operation):
    """Scalar work. Fractions of a cycle add up."""

    cycles: float

    def run(self, processor: Processor) -> None:
        cycles = processor.fraction + self.cycles
        whole = round(cycles)
        processor.fraction = cycles - whole
        processor.now += whole


@dataclass(slots=True)
class Print(Operation):
    """The last of a kernel's processors to get here prints, so no text shows past a wait that hangs."""

    text: str
    processors: int  # that have yet to get here

    def run(self, processor: Processor) -> None:
        self.processors -= 1
        if not self.processors:
            print(f"[{processor.now} {processor.core.name} {processor.kernel}] {printable(self.text)}")


@dataclass(slots=True)
class Misuse(Operation):
    """A mistake that only a front end can see, such as a missing init call. The checker reports it."""

    code: str
    problem: str
    fix: str
    is_certain: bool  # the card always gets it wrong
    related: tuple[str, Site] | None = None  # another line to show, and how to introduce it

    def run(self, processor: Processor) -> None:
        pass


@dataclass(slots=True)
class EnterZone(Operation):
    name: str

    def run(self, processor: Processor) -> None:
        processor.open_zones.append((processor.now, processor.waited))


@dataclass(slots=True)
class LeaveZone(Operation):
    name: str

    def run(self, processor: Processor) -> None:
        entered, waited = processor.open_zones.pop()
        cycles = processor.now - entered
        count, total, busy = processor.zones.get(self.name, (0, 0, 0))
        processor.zones[self.name] = count + 1, total + cycles, busy + cycles - (processor.waited - waited)
