"""The one rough model of time that planners share. It ranks plans; a run's cycles never come from it."""

import math

from tilesim.chip import DeviceSpec
from tilesim.numerics import FIDELITY_PHASES, format_named

# The shares of DRAM's peak rate that the NoCs leave to a whole grid of cores.
_READ_EFFICIENCY, _WRITE_EFFICIENCY = 0.5, 0.3


class Rates:
    """About how many cycles each part of a device takes over a piece of work. Sizes are in bytes."""

    def __init__(self, device: DeviceSpec) -> None:
        self._device = device

    def launch_cycles(self, cores: int) -> float:
        """The first command of a program that has all three kernels."""
        launch = self._device.launch
        fixed = launch.command_cycles + 5 * launch.processor_cycles + launch.warm_up_cycles
        return fixed + cores * launch.core_cycles

    def math_cycles(self, math_fidelity: str) -> float:
        """One tile product, if the matrix unit never waits for its operands."""
        timing = self._device.compute
        return FIDELITY_PHASES[math_fidelity] * timing.matmul_phase_cycles + timing.matmul_issue_cycles

    def matmul_cycles(self, format: str, math_fidelity: str, rows: int, columns: int) -> float:
        """One `matmul_block` call: its math, or the unpacking of its tiles if that is longer."""
        timing, tile = self._device.compute, format_named(format).tile_bytes
        return max(
            rows * columns * self.math_cycles(math_fidelity),
            max(rows, columns) * max(tile / timing.unpacker_bytes_per_cycle, timing.unpack_tile_cycles),
            (rows + columns) * tile / timing.both_unpackers_bytes_per_cycle,
        )

    def pack_cycles(self, format: str, *, adding: bool = False) -> float:
        """Packing one tile into L1, or `adding` it to what is there."""
        timing = self._device.compute
        passes = timing.pack_accumulate_factor if adding else 1
        moving = passes * format_named(format).tile_bytes / timing.pack_bytes_per_cycle
        return max(moving, timing.pack_tile_cycles)

    def link_cycles(self, size: float, calls: float = 0) -> float:
        """One kernel moves that many bytes into or out of its core, in that many calls."""
        device = self._device
        issuing = calls * (device.dataflow.read_cycles + device.dataflow.new_peer_cycles)
        return max(size / (device.link_bytes * device.noc.read_efficiency), issuing)

    def peak_memory_cycles(self, size: float) -> float:
        """The least time in which DRAM moves that many bytes or, on a chip with none, all the cores do."""
        device = self._device
        if not device.dram_banks:
            return self.link_cycles(size) / device.core_count
        return size / (device.dram_banks * device.dram.bytes_per_cycle)

    def memory_cycles(self, read: float, written: float = 0) -> float:
        """The time that such traffic really takes, when every core makes its share at once."""
        return self.peak_memory_cycles(read / _READ_EFFICIENCY + written / _WRITE_EFFICIENCY)

    @staticmethod
    def overlapped(*cycles: float) -> float:
        """The time of activities that run side by side. Those of like length get in each other's way."""
        return math.cbrt(sum(each**3 for each in cycles))
