"""Chooses block sizes that fit in L1, and explains those that cannot work."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product

from tilesim.arguments import two_sides, whole_number
from tilesim.blocked.arrangements import ARRANGEMENTS, arrange
from tilesim.blocked.estimate import Estimator
from tilesim.blocked.plan import Plan
from tilesim.chip import DeviceSpec
from tilesim.errors import InputError, suggest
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
    in1_sharded: bool = False,
    out_sharded: bool = False,
    in0_block_w: int | None = None,
    out_block: tuple[int, int] | None = None,
    subblock: tuple[int, int] | None = None,
    dst_tiles: int | None = None,
    l1_bytes: int | None = None,
    extra_bytes: tuple[int, int, int] = (0, 0, 0),
    arrangement: str = "2d",
    batch: int = 1,
    grid: tuple[int, int] | None = None,
    per_core: tuple[int, int] | None = None,
    operand_formats: tuple[str, str] | None = None,
    bias_format: str | None = None,
    packer_l1_acc: bool = True,
) -> Plan:
    """Cut a product of `tiles` = (m, k, n) into blocks that fit in L1, choosing the sizes not given.

    Without `multicast`, every core reads its own operands. A subblock has at most `dst_tiles` tiles.
    The plan takes at most `l1_bytes` of a core, which includes `extra_bytes` of the caller's own for each
    tile in a block of in0, of in1 and of the output. A size larger than a core's share is cut down to it.

    `arrangement` says which cores of the `grid` take the shares of the output, each of `per_core` tiles:
    "2d", "2d_transposed", "1d_in0", "1d_in1", "dram_sharded", "forwarding" or "batched". in0 is a stack of
    `batch` matrices. `format` is the output's, and the operands' too unless `operand_formats` is given.
    Without `packer_l1_acc`, every step of K reloads the partial sums into Dst. `in1_sharded` is for a
    "batched" product in which a core takes whole matrices, each as one block.
    """
    if arrangement not in ARRANGEMENTS:
        problem = f"There is no arrangement {arrangement!r}. {suggest(arrangement, ARRANGEMENTS)}"
        raise InputError("bad_value", problem)
    batch = whole_number(batch, "batch")
    m, k, n = (whole_number(size, "A product's size in tiles") for size in tiles)
    out_block = None if out_block is None else two_sides(out_block, "out_block")
    subblock = None if subblock is None else two_sides(subblock, "subblock")
    in0_block_w = None if in0_block_w is None else whole_number(in0_block_w, "in0_block_w")
    dst_tiles = min(dst_tiles or 8, 4 if fp32_dest_acc_en else 8)
    if subblock:
        _check_subblock(subblock, out_block, dst_tiles)
    grid = _within(two_sides(grid or device.grid, "grid"), device.grid)
    given = None if per_core is None else two_sides(per_core, "per_core")
    per_core, cores, holders = arrange(device, grid, arrangement, (m, k, n), batch, given, in0_block_w)
    largest = _within(per_core, (m, n))
    if in1_sharded:
        if arrangement != "batched" or per_core[0] % m:
            raise InputError(
                "bad_blocks", "in1 can be sharded in L1 only if each core takes whole matrices of a batch."
            )
        out_block, in0_block_w = (m, n), k
    in0_format, in1_format = operand_formats or (format, format)
    smallest = Plan(
        m=m,
        k=k,
        n=n,
        batch=batch,
        arrangement=arrangement,
        cores=cores,
        holders=holders if in0_sharded else tuple(row[:1] for row in cores),
        per_core=per_core,
        out_block=_within(out_block or subblock or (1, 1), largest),
        subblock=(1, 1),
        in0_block_w=1,
        format=format_named(format).name,
        operand_formats=(format_named(in0_format).name, format_named(in1_format).name),
        bias_format=bias_format and format_named(bias_format).name,
        packer_l1_acc=packer_l1_acc,
        math_fidelity=fidelity_named(math_fidelity),
        fp32_dest_acc_en=fp32_dest_acc_en,
        multicast=multicast and arrangement != "batched",
        in0_sharded=in0_sharded,
        in1_sharded=in1_sharded,
        out_sharded=out_sharded and arrangement != "dram_sharded",  # which sends its output on
    )
    heights, widths = (
        [least] if out_block else _sides(share, least)
        for share, least in zip(largest, smallest.out_block, strict=True)
    )
    depths = [min(in0_block_w, smallest.shard_k)] if in0_block_w else _sides(smallest.shard_k, 1)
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
        if smallest.out_sharded:  # Metalium's rule, since it keeps a shard in row order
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
    tile, in0_tile, in1_tile = (
        format_named(name).tile_bytes for name in (plan.format, *plan.operand_formats)
    )
    height, width = plan.per_core[0] * plan._passes, plan.per_core[1]
    has_partials = (plan.k > plan.in0_block_w or bool(plan.bias_format)) and not plan._partials_lie_in_output
    blocks = plan.in0_tiles, plan.in1_tiles, plan.out_tiles
    buffered = [
        0 if lies else count for count, lies in zip(plan._blocks_in_flight, plan._in_place, strict=True)
    ]
    return {
        "the shard of in0": height * plan.shard_k * in0_tile * plan.in0_sharded,
        "the shard of in1": height // plan.m * plan.in1_tiles * in1_tile * plan.in1_sharded,
        "blocks of in0": buffered[0] * plan.in0_tiles * in0_tile,
        "blocks of in1": buffered[1] * plan.in1_tiles * in1_tile,
        "the bias": plan.out_block[1] * format_named(plan.bias_format).tile_bytes if plan.bias_format else 0,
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
