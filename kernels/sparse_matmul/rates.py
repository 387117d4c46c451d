"""A device's peak rates. They rank plans and rule some out; no reported time comes from them."""

import tilesim as ts

from .compute import subblock
from .problem import Blocking, tile_bytes

_PHASES = {"LoFi": 1, "HiFi2": 2, "HiFi3": 3, "HiFi4": 4}


def dram_cycles(device: ts.DeviceSpec, size: float) -> float:
    """The least time in which the banks can move that many bytes."""
    return size / (device.dram_banks * device.dram.bytes_per_cycle)


def math_cycles(device: ts.DeviceSpec, fidelity: str) -> float:
    """The least time of one tile product."""
    return _PHASES[fidelity] * device.compute.matmul_phase_cycles


def product_cycles(blocking: Blocking, device: ts.DeviceSpec) -> float:
    """About how long a block product takes: its math, or the unpacking of its tiles if that is longer."""
    params, (m, k, n) = blocking.params, blocking.tiles
    height, width = subblock(m, n)
    timing, size = device.compute, tile_bytes(params.format) / (height * width)
    unpacking = size * max(
        max(height, width) / timing.unpacker_bytes_per_cycle,
        (height + width) / timing.both_unpackers_bytes_per_cycle,
    )
    return m * k * n * max(math_cycles(device, params.math_fidelity), unpacking)
