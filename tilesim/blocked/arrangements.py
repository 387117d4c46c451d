"""Which core takes each share of a product's output, in each of Metalium's programs."""

from itertools import product

from tilesim.chip import Coordinates, DeviceSpec, nearest_cores
from tilesim.errors import InputError

ARRANGEMENTS = "2d", "2d_transposed", "1d_in0", "1d_in1", "dram_sharded", "forwarding", "batched"

Table = tuple[tuple[Coordinates, ...], ...]
Shape = tuple[int, int]


def arrange(
    device: DeviceSpec,
    grid: Shape,
    arrangement: str,
    tiles: tuple[int, int, int],
    batch: int,
    per_core: Shape | None,
    in0_block_w: int | None,
) -> tuple[Shape, Table, Table]:
    """A share's size; the shares' cores, by row and column; and each row's holders of a sharded in0."""
    (m, k, n), (width, height) = tiles, grid
    in_order = [(x, y) for y, x in product(range(height), range(width))]
    is_transposed = arrangement == "2d_transposed" or (arrangement == "forwarding" and m > n)
    most = (width, height) if is_transposed else (height, width)
    if arrangement == "dram_sharded":
        if not device.dram_banks:
            raise InputError("dram_overflow", f"{device.name} has no DRAM to shard in1 over.")
        most, per_core = (1, device.dram_banks), None
    elif arrangement == "1d_in0":
        most = 1, len(in_order)
    elif arrangement in ("1d_in1", "batched"):
        most = len(in_order), 1
    if arrangement == "batched":  # whole blocks of rows are dealt out, from every matrix of the stack
        block, m = per_core[0] if per_core else m, batch * m
        per_core = block * -(-m // (block * most[0])), n

    per_core = per_core or (-(-m // most[0]), -(-n // most[1]))
    down, across = -(-m // per_core[0]), -(-n // per_core[1])
    if down > most[0] or across > most[1]:
        raise InputError(
            "bad_blocks",
            f"per_core {list(per_core)} cuts the output into {down}x{across} shares, "
            f"and {width}x{height} cores take at most {most[0]}x{most[1]} in this arrangement.",
        )
    per_core = min(per_core[0], m), min(per_core[1], n)
    if arrangement == "dram_sharded":
        return per_core, (tuple(nearest_cores(device)[:across]),), _holding(in_order, k, in0_block_w)
    if arrangement == "1d_in0":
        return per_core, (tuple(in_order[:across]),), _holding(in_order, k, in0_block_w)
    if arrangement in ("1d_in1", "batched"):
        cores: Table = tuple((core,) for core in in_order[:down])
        return per_core, cores, cores
    if arrangement == "forwarding":  # a chain crosses the whole grid, whatever has work
        down, across = most
    cores = tuple(tuple((i, j) if is_transposed else (j, i) for j in range(across)) for i in range(down))
    return per_core, cores, cores


def _holding(cores: list[Coordinates], k: int, in0_block_w: int | None) -> Table:
    """As many cores as can each hold the same number of whole steps, or else about that."""
    steps = -(-k // (in0_block_w or 4))
    even = max(count for count in range(1, len(cores) + 1) if steps % count == 0)
    return (tuple(cores[: even if 4 * even >= min(steps, len(cores)) else len(cores)]),)
