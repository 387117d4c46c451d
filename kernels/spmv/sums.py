"""Who sends which rows of y to whom, when several cores hold partial sums of them."""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import tilesim as ts

# Within a round a core sends before it waits, so a round depends only on earlier ones.
SEND, WAIT, ADD, STORE = range(4)

# Long stretches of shared rows are cut into messages of a tile at most, and the cores take turns to own them.
MESSAGE_ROWS = 1024
ROUNDS = 15  # enough for a tree of any device, and one more in which the owners store


class Action(NamedTuple):
    """One step of a writer's list. A WAIT is for `length` messages; the others concern `length` rows."""

    round: int
    kind: int
    inbox: int = 0  # where a message lands, in rows
    row: int = 0
    length: int = 0
    peer: int = 0


def plan_sums(windows: list[range], form: str) -> tuple[list[list[Action]], int]:
    """Each core's actions in order, given the rows that each holds, and the rows that an inbox needs."""
    actions: list[list[Action]] = [[] for _ in windows]
    inbox_used = [0] * len(windows)
    expected: dict[tuple[int, int], int] = defaultdict(int)
    for rows, holders in _stretches(windows):
        turn = rows.start // MESSAGE_ROWS % len(holders)
        cores = holders[turn:] + holders[:turn]
        actions[cores[0]].append(Action(ROUNDS - 1, STORE, row=rows.start, length=len(rows)))
        for rank, sender in enumerate(cores):
            if send := ts.reduce_route(rank, len(cores), form)[1]:
                receiver, round = cores[send[0]], send[1]
                message = inbox_used[receiver], rows.start, len(rows)
                actions[sender].append(Action(round, SEND, *message, receiver))
                actions[receiver].append(Action(round, ADD, *message))
                inbox_used[receiver] += len(rows)
                expected[receiver, round] += 1
    for (receiver, round), count in expected.items():
        actions[receiver].append(Action(round, WAIT, length=count))
    return [sorted(listed) for listed in actions], max(inbox_used)


def _stretches(windows: list[range]) -> list[tuple[range, list[int]]]:
    """Runs of rows that the same cores hold, with those cores."""
    changes: dict[int, set[int]] = defaultdict(set)
    for core, window in enumerate(windows):
        if window:
            changes[window.start].add(core)
            changes[window.stop].add(core)
    stretches = []
    holders: set[int] = set()
    for start, stop in pairwise(sorted(changes)):
        holders ^= changes[start]
        if holders:
            step = MESSAGE_ROWS if len(holders) > 1 else stop - start
            stretches += [
                (range(at, min(at + step, stop)), sorted(holders)) for at in range(start, stop, step)
            ]
    return stretches
