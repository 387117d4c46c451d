"""Placements: which core does each block product, and which core keeps each block."""

from collections.abc import Callable

from tilesim.arguments import check_choice
from tilesim.sparse.placement.block_group import place_by_block_group, place_by_round_robin
from tilesim.sparse.placement.cuts import require_mtkahypar
from tilesim.sparse.placement.estimate import check_request
from tilesim.sparse.placement.partition import place_by_partition
from tilesim.sparse.placement.plan import Placement
from tilesim.sparse.placement.product import BlockProduct

METHODS = ("block_group", "round_robin", "partition")


def place(
    product: BlockProduct,
    cores: int,
    *,
    method: str = "block_group",
    split: str | None = None,
    parts: int | None = None,
    scan: bool = False,
    progress: Callable[[str, float], None] | None = None,
) -> Placement:
    """Place a product on `cores` cores by `block_group`, `round_robin` or `partition`.

    `split` (`col` or `row`) and `parts` (slices of K, at most one for each block of K) are searched for
    unless given. With `scan`, the search starts from the estimate's best over all parts. A slow method calls
    `progress(stage, fraction_done)` as it goes. The same arguments always give the same placement.
    """
    check_choice("method", method, METHODS)
    check_request(cores, split, parts)
    if method == "round_robin":
        return place_by_round_robin(product, cores, split, parts)
    if method == "block_group":
        return place_by_block_group(product, cores, split, parts, scan)
    require_mtkahypar()
    return place_by_partition(
        place_by_block_group(product, cores, split, parts, scan), progress or (lambda stage, done: None)
    )
