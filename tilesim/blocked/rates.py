"""The one rough model of time that planners share. It ranks plans; a run's cycles never come from it."""

from typing import Any

import numpy as np

from tilesim.chip import DeviceSpec
from tilesim.numerics import FIDELITY_PHASES, format_named

# The shares of DRAM's peak rate that the NoCs leave to a whole grid of cores, as measured on cards.
_READING, _WRITING, _BOTH = 0.62, 0.55, 0.75


class Rates:
    """About how many cycles each part of a device takes over a piece of work.

    Sizes are in bytes. The last three methods also take arrays, to judge many plans at once.
    """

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

    def tilize_cycles(self, format: str) -> float:
        """What turning rows into one tile adds to a kernel that multiplies."""
        timing = self._device.compute
        return max(timing.math_copy_cycles, self.pack_cycles(format)) + 2 * timing.math_handover_cycles

    def link_cycles(self, size: float, calls: float = 0) -> float:
        """One kernel moves that many bytes into or out of its core, in that many calls."""
        device = self._device
        issuing = calls * (device.dataflow.read_cycles + device.dataflow.new_peer_cycles)
        return max(size / (device.link_bytes * max(device.noc.read_efficiency)), issuing)

    def peak_memory_cycles(self, size: float) -> float:
        """The least time in which DRAM moves that many bytes or, on a chip with none, all the cores do."""
        device = self._device
        if not device.dram_banks:  # a byte goes half way round a ring, on average
            return self.link_cycles(size) * max(device.grid) / 2 / device.core_count
        return size / (device.dram_banks * device.dram.bytes_per_cycle)

    def memory_cycles(self, read: Any, written: Any = 0) -> Any:
        """The time that such traffic really takes, when every core makes its share at once."""
        size = np.maximum(np.maximum(read / _READING, written / _WRITING), (read + written) / _BOTH)
        return size * self.peak_memory_cycles(1)

    def noc1_read_cycles(self, size: Any) -> Any:
        """Reads on NoC 1, whose replies all leave along the two columns that the banks are in."""
        return size * self.link_cycles(1) / 2

    @staticmethod
    def overlapped(*cycles: Any) -> Any:
        """The time of activities that run side by side. Those of like length get in each other's way."""
        return sum(each**3.0 for each in cycles) ** (1 / 3)
