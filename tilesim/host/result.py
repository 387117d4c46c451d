"""What a command, or a whole session, cost."""

from collections import Counter
from dataclasses import dataclass, field

from tilesim.engine.control import Chip, Command, Usage
from tilesim.engine.memory import Core
from tilesim.engine.time import ROLES, ZoneTotals


@dataclass(frozen=True)
class CoreResult:
    """One core's figures.

    `l1_peak_bytes` counts buffers and L1 tensors, without firmware, and `l1_contents` splits it by name.
    `kernels` splits the cycles of the reader, the writer and compute's unpack, math and pack among
    "work" and the waits: "input", "space", "reads", "writes", "port", "semaphore", "dst" and "pipeline".
    `zones` gives, for each `k.zone` and processor, how often it was entered, its cycles and its busy cycles.
    """

    x: int
    y: int
    l1_peak_bytes: int
    l1_contents: dict[str, int]
    kernels: dict[str, dict[str, int]]
    zones: dict[str, dict[str, ZoneTotals]] = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    """The time from `start_cycle` to `end_cycle`, launch included, and the traffic in it.

    `noc_bytes` counts each transfer's payload once, and `dram_bytes` those of them to or from DRAM.
    """

    cycles: int
    microseconds: float
    start_cycle: int
    end_cycle: int
    dram_bytes: int
    noc_bytes: int
    cores: tuple[CoreResult, ...] = field(repr=False)


def of_command(chip: Chip, command: Command) -> Result:
    return _result(chip, command.released or 0, command.end, command.usage, command.cores)


def of_session(chip: Chip) -> Result:
    return _result(chip, 0, chip.dispatcher.last_end, chip.dispatcher.usage, chip.cores)


def _result(chip: Chip, start: int, end: int, usage: Usage, cores: list[Core]) -> Result:
    time = end - start, chip.spec.microseconds(end - start)
    return Result(
        *time, start, end, usage.dram_bytes, usage.noc_bytes, tuple(_of_core(c, usage) for c in cores)
    )


def _of_core(core: Core, usage: Usage) -> CoreResult:
    contents: Counter[str] = Counter()
    for block in core.allocator.blocks_at_peak:
        contents[block.label] += block.size
    activity = usage.activity.get(core, {})
    kernels = {role: dict(activity[role]) for role in ROLES if role in activity}
    zones = {name: dict(totals) for name, totals in usage.zones.get(core, {}).items()}
    return CoreResult(*core.coordinates, core.allocator.peak, dict(contents), kernels, zones)
