"""Rough times of plans. They only rank the candidates: every reported cycle comes from simulation."""

from functools import partial
from itertools import product

from tilesim.blocked.plan import Plan
from tilesim.blocked.rates import Rates
from tilesim.chip import DeviceSpec
from tilesim.numerics import format_named

_STEP_LATENCY = 600  # cycles: a DRAM read and a handshake

Shape = tuple[int, int]


class Estimator:
    """For plans that differ from `like` only in their blocks."""

    def __init__(self, device: DeviceSpec, like: Plan) -> None:
        self._timing, self._rates = device.compute, Rates(device)
        self._height, self._width = len(like.cores), len(like.cores[0])
        self._tile = format_named(like.operand_formats[1]).tile_bytes
        self._call = partial(self._rates.matmul_cycles, like.operand_formats[1], like.math_fidelity)
        self._pack = self._rates.pack_cycles(like._partial_format, adding=True)

    def cycles(self, plan: Plan, subblock: Shape) -> float:
        """Each block fills the pipeline and takes its steps, and is written during the last of them."""
        feeding, computing = (
            self._feed_cycles(plan),
            self.step_cycles(plan.out_block, subblock, plan.in0_block_w),
        )
        steps = -(-plan.shard_k // plan.in0_block_w) * -(-plan.k // plan.shard_k)
        last_step = computing + plan.out_tiles * self._timing.unpack_copy_cycles * (steps > 1)
        written = 0 if plan.out_sharded else plan.out_tiles * self._width * self._height
        shorter, longer = sorted([last_step, self._rates.memory_cycles(0, written * self._tile)])
        ending = longer + shorter * subblock[0] * subblock[1] / plan.out_tiles
        blocks = -(-plan.per_core[0] // plan.out_block[0]) * -(-plan.per_core[1] // plan.out_block[1])
        return float(blocks * (feeding + (steps - 1) * max(feeding, computing) + ending))

    def step_cycles(self, block: Shape, subblock: Shape, depth: int) -> float:
        """Compute's time over one step of K."""
        total = 0.0
        for (rows, down), (columns, across) in product(*map(_pieces, block, subblock)):
            call = self._call(rows, columns)
            call += (rows + columns) / 8  # of two shapes that tie, prefer the one that unpacks less
            turn = max(depth * call, rows * columns * self._pack) + self._timing.math_handover_cycles
            total += down * across * turn
        return total

    def _feed_cycles(self, plan: Plan) -> float:
        rates, tile, width, height = self._rates, self._tile, self._width, self._height
        in0_read = 0 if plan.in0_sharded else plan.in0_tiles
        if plan.multicast:
            own, everyones = max(in0_read, plan.in1_tiles), in0_read * height + plan.in1_tiles * width
            sending = rates.link_cycles(max(plan.in0_tiles, plan.in1_tiles) * tile)
        else:
            own, everyones = plan.in0_tiles + plan.in1_tiles, (in0_read + plan.in1_tiles) * width * height
            sending = 0
        reading = max(rates.link_cycles(own * tile, calls=own), rates.memory_cycles(everyones * tile))
        return float(_STEP_LATENCY + reading + sending)


def _pieces(length: int, size: int) -> list[tuple[int, int]]:
    """Each size of piece that a cut gives, with how many there are."""
    return [(size, length // size), (length % size, int(length % size > 0))]
