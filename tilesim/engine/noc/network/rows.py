"""Queues and pools of a table's rows."""

from typing import Protocol

from tilesim.engine.noc.network.compiling import Table, compiled
from tilesim.engine.noc.network.state import NONE, Pool, Queue


class Linked(Protocol):
    next: int


@compiled
def push(rows: Table[Linked], queue: Queue, row: int) -> None:
    rows[row].next = NONE
    if queue.first:
        rows[queue.last].next = row
    else:
        queue.first = row
    queue.last = row


@compiled
def pop(rows: Table[Linked], queue: Queue) -> int:
    row = queue.first
    queue.first = rows[row].next
    return row


@compiled
def take(rows: Table[Linked], pool: Pool) -> int:
    pool.live += 1
    row = pool.spare
    if row:
        pool.spare = rows[row].next
        return row
    pool.highest += 1
    return pool.highest


@compiled
def give_back(rows: Table[Linked], pool: Pool, row: int) -> None:
    pool.live -= 1
    rows[row].next = pool.spare
    pool.spare = row
