"""Chooses block sizes that fit in L1, and explains those that cannot work."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product

from tilesim.arguments import two_sides, whole_number
from tilesim.blocked.estimate import Estimator
from tilesim.blocked.plan import Plan
from tilesim.chip import DeviceSpec
from tilesim.errors import InputError
from tilesim.numerics import fidelity_named, format_named

_LONGEST_SIDE = 64  # of a block that is chosen, in tiles
_ALIGNMENT_SLACK = 512  # bytes that may be lost between buffers


def plan_product(
    device: DeviceSpec,
    tiles: tuple[int, int, int],
    *,
    format: str = "bfloat16",
    math_fidelity: str = "HiFi4",
    fp32_dest_acc_en: bool = False,
    multicast: bool = True,
    in0_sharded: bool = False,
    out_sharded: bool = False,
    in0_block_w: int | None = None,
    out_block: tuple[int, int] | None = None,
    subblock: tuple[int, int] | None = None,
    dst_tiles: int | None = None,
    l1_bytes: int | None = None,
    extra_bytes: tuple[int, int, int] = (0, 0, 0),
) -> Plan:
    """Cut a product of `tiles` = (m, k, n) into blocks that fit in L1, choosing the sizes not given.

    Without `multicast`, every core reads its own operands. A subblock has at most `dst_tiles` tiles.
    The plan takes at most `l1_bytes` of a core, which includes `extra_bytes` of the caller's own for each
    tile in a block of in0, of in1 and of the output. A size larger than a core's share is cut down to it.
    """
    m, k, n = (whole_number(size, "A product's size in tiles") for size in tiles)
    out_block = None if out_block is None else two_sides(out_block, "out_block")
    subblock = None if subblock is None else two_sides(subblock, "subblock")
    in0_block_w = None if in0_block_w is None else whole_number(in0_block_w, "in0_block_w")
    dst_tiles = min(dst_tiles or 8, 4 if fp32_dest_acc_en else 8)
    if subblock:
        _check_subblock(subblock, out_block, dst_tiles)
    per_core = -(-m // device.grid[1]), -(-n // device.grid[0])
    smallest = Plan(
        m=m,
        k=k,
        n=n,
        per_core=per_core,
        out_block=_within(out_block or subblock or (1, 1), per_core),
        subblock=(1, 1),
        in0_block_w=1,
        format=format_named(format).name,
        math_fidelity=fidelity_named(math_fidelity),
        fp32_dest_acc_en=fp32_dest_acc_en,
        multicast=multicast,
        in0_sharded=in0_sharded,
        out_sharded=out_sharded,
    )
    heights, widths = (
        [least] if out_block else _sides(share, least)
        for share, least in zip(per_core, smallest.out_block, strict=True)
    )
    depths = [min(in0_block_w, smallest._shard_k)] if in0_block_w else _sides(smallest._shard_k, 1)
    plans = [
        replace(smallest, out_block=(h, w), in0_block_w=d) for h, w, d in product(heights, widths, depths)
    ]

    def needed(plan: Plan) -> int:
        return sum(_l1_contents(plan, extra_bytes).values())

    room = device.l1_free_bytes if l1_bytes is None else l1_bytes
    fitting = [plan for plan in plans if needed(plan) + _ALIGNMENT_SLACK <= room]
    if not fitting:
        raise _overflow(min(plans, key=needed), extra_bytes, room, chosen=not (out_block or in0_block_w))

    estimator = Estimator(device, smallest)

    @cache
    def best_subblock(block: tuple[int, int]) -> tuple[int, int]:
        if subblock:
            return _within(subblock, block)
        shapes = list(_subblocks(block, dst_tiles))
        if out_sharded:  # Metalium's rule, since it keeps a shard in row order
            shapes = [(h, w) for h, w in shapes if h == 1 or w == per_core[1]]
        return min(shapes, key=lambda shape: estimator.step_cycles(block, shape, depths[0]))

    best = min(fitting, key=lambda plan: estimator.cycles(plan, best_subblock(plan.out_block)))
    return replace(best, subblock=best_subblock(best.out_block))


def _check_subblock(subblock: tuple[int, int], out_block: tuple[int, int] | None, dst_tiles: int) -> None:
    height, width = subblock
    if height * width > dst_tiles:
        raise InputError(
            "bad_blocks",
            f"subblock [{height}, {width}] has {height * width} tiles, and Dst holds {dst_tiles} "
            "(8 of 16 bits, or 4 of float32).",
        )
    if out_block and (height > out_block[0] or width > out_block[1]):
        raise InputError(
            "bad_blocks", f"subblock [{height}, {width}] does not fit in out_block {list(out_block)}."
        )


def _within(shape: tuple[int, int], bounds: tuple[int, int]) -> tuple[int, int]:
    return min(shape[0], bounds[0]), min(shape[1], bounds[1])


def _sides(length: int, least: int) -> list[int]:
    """Sizes that cut `length` about evenly, largest first."""
    targets = (1, 2, 3, 4, 6, 8, 12, 16, 20, 24, 32, 48, _LONGEST_SIDE)
    return sorted({max(least, -(-length // -(-length // target))) for target in targets}, reverse=True)


def _subblocks(block: tuple[int, int], dst_tiles: int) -> Iterator[tuple[int, int]]:
    for height in range(min(block[0], dst_tiles), 0, -1):
        for width in range(min(block[1], dst_tiles // height), 0, -1):
            yield height, width


def _l1_contents(plan: Plan, extra_bytes: tuple[int, int, int]) -> dict[str, int]:
    """The bytes on the fullest core."""
    tile = format_named(plan.format).tile_bytes
    height, width = plan.per_core
    has_partials = plan.k > plan.in0_block_w and not plan._partials_lie_in_output
    blocks = plan.in0_tiles, plan.in1_tiles, plan.out_tiles
    return {
        "the shard of in0": height * plan._shard_k * tile * plan.in0_sharded,
        "blocks of in0": plan._blocks_in_flight * plan.in0_tiles * tile,
        "blocks of in1": plan._blocks_in_flight * plan.in1_tiles * tile,
        "the output": (height * width if plan.out_sharded else plan.out_tiles) * tile,
        "partial sums": plan.out_tiles * format_named(plan._partial_format).tile_bytes * has_partials,
        "fused work": sum(tiles * size for tiles, size in zip(blocks, extra_bytes, strict=True)),
    }


def _overflow(plan: Plan, extra_bytes: tuple[int, int, int], room: int, chosen: bool) -> InputError:
    contents = _l1_contents(plan, extra_bytes)
    parts = ", ".join(f"{size:,} for {name}" for name, size in contents.items() if size)
    fixes = [] if chosen else ["choose smaller blocks"]
    fixes += ["keep in0 and the output in DRAM"] if plan.in0_sharded or plan.out_sharded else []
    return InputError(
        "l1_overflow",
        f"With out_block {list(plan.out_block)} and in0_block_w {plan.in0_block_w}, a core needs "
        f"{sum(contents.values()):,} bytes of L1 and has {room:,}: {parts}. "
        f"You could {', or '.join(fixes or ['use a device with more L1'])}.",
    )
