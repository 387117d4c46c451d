"""How a rectangle of cores that share rows adds up their partial sums.

The rows are dealt to the cores across the rectangle. Each row's sums go across to such a core, and then up
to the top. The first core collects the finished rows, and multicasts them.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import tilesim as ts
from tilesim.rowwise import Block, Rows, Space, reduce_rows

PARTIAL, FROM_ACROSS, FROM_BELOW = 8, 9, 10
SEMAPHORES = 8  # for each of two statistics: three hops and the multicast


class Hop(NamedTuple):
    """A core's part in one round of sending tiles."""

    cb: int  # where they land
    sends: list[tuple[tuple[int, int], int]]  # to a core, and a page there
    rows: int  # that it receives
    tiles: int  # for each of them
    pages: int = 0  # of the buffer, which are all pushed at once


def team_of(rows: Rows, rank: int) -> Sequence[tuple[int, int]]:
    return rows.cores[rank - rank % rows.parts :][: rows.parts]


def sides(rows: Rows) -> tuple[int, int]:
    across = len({x for x, _ in team_of(rows, 0)})
    return across, rows.parts // across


def hops(rows: Rows, rank: int, statistic: int) -> list[Hop]:
    """The last hop takes finished rows to the first core's buffer for the statistic."""
    team, (across, down) = team_of(rows, rank), sides(rows)
    y, x = divmod(rank % rows.parts, across)
    dealt = range(x, rows.height, across)
    sideways = [(team[y * across + row % across], row // across * across + x) for row in range(rows.height)]
    upwards = [(team[x], row // across * down + y) for row in dealt]
    finished = [] if y else [(team[0], row) for row in dealt]
    most = -(-rows.height // across)
    gathering = (
        Hop(FROM_ACROSS, sideways, len(dealt), across, most * across),
        Hop(FROM_BELOW, upwards, len(finished), down, most * down),
    )
    last = Hop(statistic, finished, 0 if x or y else rows.height, 1)
    return [*(hop for hop in gathering if hop.tiles > 1), last]


def spaces(rows: Rows) -> list[Space]:
    gathered = [Space(hop.cb, "gathered sums", hop.pages) for hop in hops(rows, 0, 0)[:-1]]
    return [Space(PARTIAL, "partial sums", rows.height), *gathered] if gathered else []


async def add_up(k: ts.Compute, rows: Rows, scalers: int, finish: Callable[[int], None]) -> None:
    """Compute's part, once it has pushed its own partial sums."""
    gathering = hops(rows, k.group.rank, 0)[:-1]
    for hop in gathering:
        if hop.rows:
            await k.cb_wait_front(hop.cb, hop.pages)
            span = [Block(range(hop.tiles), hop.tiles, row, start=row * hop.tiles) for row in range(hop.rows)]
            then = finish if hop is gathering[-1] else None
            await reduce_rows(k, span, partial(Block.held, cb=hop.cb), scalers, PARTIAL, then=then)
            k.cb_pop_front(hop.cb, hop.pages)


async def share(k: ts.Dataflow, rows: Rows, statistic: int, number: int) -> None:
    """The writer's part, for the statistic that comes `number` in turn."""
    *counters, flag = (k.get_semaphore(4 * number + each) for each in range(4))
    size, team = k.get_tile_size(PARTIAL), team_of(rows, k.group.rank)
    await k.cb_reserve_back(statistic, rows.height)
    for hop, counter in zip(hops(rows, k.group.rank, statistic), counters, strict=False):
        for core, page in hop.sends:
            await k.cb_wait_front(PARTIAL, 1)
            target = k.get_noc_addr(*core, k.buffer_address(hop.cb, core) + page * size)
            k.noc_async_write(k.get_read_ptr(PARTIAL), target, size)
            k.noc_semaphore_inc(k.get_noc_addr(*core, counter), 1)
            await k.noc_async_writes_flushed()
            k.cb_pop_front(PARTIAL, 1)
        await k.noc_semaphore_wait(counter, hop.rows * hop.tiles)
        if hop.rows and hop.pages:
            await k.cb_reserve_back(hop.cb, hop.pages)
            k.cb_push_back(hop.cb, hop.pages)
    if k.core == team[0]:
        address, to_all = k.get_write_ptr(statistic), partial(k.get_noc_multicast_addr, *team[0], *team[-1])
        k.noc_semaphore_set(flag, 1)
        k.noc_async_write_multicast(address, to_all(address), rows.height * size, rows.parts - 1, linked=True)
        k.noc_semaphore_set_multicast(flag, to_all(flag), rows.parts - 1)
    await k.noc_semaphore_wait(flag, 1)
    k.cb_push_back(statistic, rows.height)
    await k.noc_async_full_barrier()
