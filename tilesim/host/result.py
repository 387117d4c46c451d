"""What a command, or a whole session, cost."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from tilesim.engine.commands import Activity, Command
from tilesim.engine.machine import Machine
from tilesim.engine.nodes import Core
from tilesim.engine.processor import ROLES


@dataclass(frozen=True)
class CoreResult:
    """One core's figures.

    `l1_peak_bytes` counts buffers and L1 tensors, without firmware, and `l1_contents` splits it by name.
    `kernels` splits the cycles of the reader, the writer and compute's unpack, math and pack among
    "work" and the waits: "input", "space", "reads", "writes", "port", "semaphore", "dst" and "pipeline".
    """

    x: int
    y: int
    l1_peak_bytes: int
    l1_contents: dict[str, int]
    kernels: dict[str, dict[str, int]]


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


def of_command(machine: Machine, command: Command) -> Result:
    cores = tuple(_of_core(core, command.activity.get(core.index, {})) for core in command.cores)
    start = command.released or 0
    cycles = command.end - start
    microseconds = machine.spec.microseconds(cycles)
    return Result(cycles, microseconds, start, command.end, command.dram_bytes, command.noc_bytes, cores)


def of_session(machine: Machine) -> Result:
    activity: list[dict[str, Activity]] = [{} for _ in machine.cores]
    for driver in machine.drivers.values():
        for processor in driver.processors:
            activity[processor.core.index][processor.role] = processor.activity
    cores = tuple(_of_core(core, activity[core.index]) for core in machine.cores)
    totals, end = machine.dispatcher, machine.dispatcher.last_end
    return Result(end, machine.spec.microseconds(end), 0, end, totals.dram_bytes, totals.noc_bytes, cores)


def _of_core(core: Core, activity: Mapping[str, Activity]) -> CoreResult:
    contents: Counter[str] = Counter()
    for block in core.allocator.blocks_at_peak:
        contents[block.label] += block.size
    kernels = {role: dict(activity[role]) for role in ROLES if role in activity}
    return CoreResult(*core.coordinates, core.allocator.peak, dict(contents), kernels)
