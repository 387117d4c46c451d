"""Which core makes each block of the result, and which cores pass each operand block to one another."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from tilesim import sparse

from .kernels import LEFT, LINK

Core = tuple[int, int]
Turn = tuple[int, ...]


class Job(NamedTuple):
    """A block of the result. Cores can share blocks only in jobs of the same `turn`."""

    turn: Turn
    result: int  # its first page
    entries: list[tuple[int, int]]  # the first page of a left block and of a right one


def dealt_rows(lengths: list[int], hands: int) -> list[list[int]]:
    """Rows of those lengths, dealt in rounds: the heaviest that are left, then the lightest, and so on."""
    waiting = sorted(range(len(lengths)), key=lambda row: -lengths[row])
    dealt: list[list[int]] = [[] for _ in range(hands)]
    while waiting:
        for hand, row in zip(dealt, waiting, strict=False):
            hand.append(row)
        waiting = waiting[hands:][::-1]
    return dealt


def sparse_x_dense_jobs(
    pattern: sparse.Blocks, tiles: tuple[int, int, int], columns: int, grid: Core
) -> dict[Core, list[Job]]:
    """Rows of cores take the pattern's rows, and columns of cores take runs of the `columns` dense blocks."""
    (m, k, n), run = tiles, -(-columns // grid[0])
    starts = [*np.unique(pattern.rows, return_index=True)[1].tolist(), len(pattern.rows)]
    inner, jobs = pattern.columns.tolist(), defaultdict(list)
    for y, rows in enumerate(dealt_rows(np.diff(starts).tolist(), grid[1])):
        for turn, row in enumerate(rows):
            for j in range(columns):
                blocks = range(starts[row], starts[row + 1])
                entries = [(block * m * k, (inner[block] * k * columns + j) * n) for block in blocks]
                jobs[j // run, y].append(Job((turn, j % run), (row * m * columns + j) * n, entries))
    return jobs


def sampled_jobs(
    pattern: sparse.Blocks, tiles: tuple[int, int, int], steps: int, grid: Core
) -> dict[Core, list[Job]]:
    """The pattern's blocks, in row-major order, are dealt along the rows of cores."""
    (m, k, n), jobs = tiles, defaultdict(list)
    for block, (i, j) in enumerate(zip(pattern.rows.tolist(), pattern.columns.tolist(), strict=True)):
        turn, core = divmod(block, grid[0] * grid[1])
        jobs[core % grid[0], core // grid[0]].append(
            Job((turn,), block * m * n, [(i * m * k * steps, j * n)])
        )
    return jobs


def mover_lists(
    jobs: dict[Core, list[Job]], operands: tuple[int, ...], forwarded: int, noc: int
) -> Iterator[list[int]]:
    """Each core's list for the kernel that brings those operands. The first `forwarded` are passed on."""
    links = {operand: _links(jobs, operand, noc) if operand < forwarded else {} for operand in operands}
    for rank, listed in enumerate(jobs.values()):
        words: list[int] = []
        for turn, result, entries in listed:
            words += len(entries) if operands else 0, result
            for (step, entry), operand in product(enumerate(entries), operands):
                words += entry[operand], links[operand].get((rank, turn, step), 0)
        yield words


def _links(jobs: dict[Core, list[Job]], operand: int, noc: int) -> dict[tuple[int, Turn, int], int]:
    """The LINK of each rank, turn and step.

    The cores of a line that need one block at the same step form a chain. The first reads the block, which
    then travels the way that the NoC runs.
    """
    cores, chains = list(jobs), defaultdict(list)
    for rank, ((x, y), listed) in enumerate(jobs.items()):
        for job in listed:
            for step, entry in enumerate(job.entries):
                chains[y if operand == LEFT else x, job.turn, step, entry[operand]].append(rank)
    links = {}
    for (_, turn, step, _), ranks in chains.items():
        first, *others = sorted(ranks, key=cores.__getitem__)
        chain = [-1, first, *(others[::-1] if noc else others), -1]
        for source, rank, target in zip(chain, chain[1:], chain[2:], strict=False):
            links[rank, turn, step] = LINK.pack(source + 1, target + 1)
    return links
