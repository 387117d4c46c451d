"""Rough times of plans. They only rank the candidates: every reported cycle comes from simulation."""

from itertools import product

from tilesim.blocked.plan import Plan
from tilesim.chip import DeviceSpec
from tilesim.numerics import FIDELITY_PHASES, format_named

_STEP_LATENCY = 600  # cycles: a DRAM read and a handshake
# The shares of DRAM's peak rate that the NoCs leave to a whole grid.
_READ_EFFICIENCY, _WRITE_EFFICIENCY = 0.5, 0.3

Shape = tuple[int, int]


class Estimator:
    """For plans that differ from `like` only in their blocks."""

    def __init__(self, device: DeviceSpec, like: Plan) -> None:
        timing, tile = device.compute, format_named(like.format).tile_bytes
        self._timing, self._group = timing, like.group
        # Cycles for one tile.
        self._product = (
            FIDELITY_PHASES[like.math_fidelity] * timing.matmul_phase_cycles + timing.matmul_issue_cycles
        )
        self._unpack = max(tile / timing.unpacker_bytes_per_cycle, timing.unpack_tile_cycles)
        partial_bytes = format_named(like._partial_format).tile_bytes
        self._pack = timing.pack_accumulate_factor * partial_bytes / timing.pack_bytes_per_cycle
        self._link = tile / device.link_bytes
        self._read = max(self._link, device.dataflow.read_cycles + device.dataflow.new_peer_cycles)
        self._dram = tile / (device.dram_banks * device.dram.bytes_per_cycle)

    def cycles(self, plan: Plan, subblock: Shape) -> float:
        """Each block fills the pipeline and takes its steps, and is written during the last of them."""
        feeding, computing = (
            self._feed_cycles(plan),
            self.step_cycles(plan.out_block, subblock, plan.in0_block_w),
        )
        steps = -(-plan._shard_k // plan.in0_block_w) * -(-plan.k // plan._shard_k)
        last_step = computing + plan.out_tiles * self._timing.unpack_copy_cycles * (steps > 1)
        written = 0 if plan.out_sharded else plan.out_tiles * self._group.width * self._group.height
        shorter, longer = sorted([last_step, written * self._dram / _WRITE_EFFICIENCY])
        ending = longer + shorter * subblock[0] * subblock[1] / plan.out_tiles
        blocks = -(-plan.per_core[0] // plan.out_block[0]) * -(-plan.per_core[1] // plan.out_block[1])
        return blocks * (feeding + (steps - 1) * max(feeding, computing) + ending)

    def step_cycles(self, block: Shape, subblock: Shape, depth: int) -> float:
        """Compute's time over one step of K."""
        total = 0.0
        for (rows, down), (columns, across) in product(*map(_pieces, block, subblock)):
            call = max(rows * columns * self._product, max(rows, columns) * self._unpack)
            call += (rows + columns) / 8  # of two shapes that tie, prefer the one that unpacks less
            turn = max(depth * call, rows * columns * self._pack) + self._timing.math_handover_cycles
            total += down * across * turn
        return total

    def _feed_cycles(self, plan: Plan) -> float:
        width, height = self._group.width, self._group.height
        in0_read = 0 if plan.in0_sharded else plan.in0_tiles
        if plan.multicast:
            own, everyones = max(in0_read, plan.in1_tiles), in0_read * height + plan.in1_tiles * width
            sending = max(plan.in0_tiles, plan.in1_tiles) * self._link
        else:
            own, everyones = plan.in0_tiles + plan.in1_tiles, (in0_read + plan.in1_tiles) * width * height
            sending = 0
        return _STEP_LATENCY + max(own * self._read, everyones * self._dram / _READ_EFFICIENCY) + sending


def _pieces(length: int, size: int) -> list[tuple[int, int]]:
    """Each size of piece that a cut gives, with how many there are."""
    return [(size, length // size), (length % size, int(length % size > 0))]
