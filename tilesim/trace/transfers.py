"""A trace's NoC transfers, numbered in the order in which they were issued."""

import numpy as np

from tilesim.trace.container import Column, Table, damaged
from tilesim.trace.schema import LANES, NONE, Kind

NEVER = 2**63 - 1  # the times of a transfer that was still queued when the run stopped


class Transfers:
    """`event` is each one's issue. Its data goes from `source` to `target`, or to a `group` of cores."""

    def __init__(self, issues: Column, events: Table, tables: dict[str, Table], cores: int) -> None:
        self.count = len(issues)
        self.event = issues
        self.kind, self.lane, numbers, self.peer, self.size = (
            events[column][issues] for column in ("kind", "lane", "a", "b", "c")
        )
        self.issuer = self.lane // LANES
        self.is_read = self.kind == Kind.READ
        self.is_dram = self.peer >= cores
        self.is_signal = (self.size <= 4) & ~self.is_dram & ~self.is_read
        self.source = np.where(self.is_read, self.peer, self.issuer)
        self.target = np.where(self.is_read, self.issuer, self.peer)
        self._order = np.argsort(numbers, kind="stable")
        self._numbers = numbers[self._order]
        self._groups = tables["targets"]

        booked = tables.pop("transfers")
        rows = self.renumbered(booked["number"])

        def column(name: str, otherwise: int) -> Column:
            cells = np.full(self.count, otherwise, np.int64)
            cells[rows] = booked[name]
            return cells

        self.noc, self.group = column("noc", 0), column("targets", NONE)
        self.local_address, self.remote_address = column("local_address", 0), column("remote_address", 0)
        self.start, self.flushed, self.done = (column(name, NEVER) for name in ("start", "flushed", "done"))
        self.contention, self.dram_cycles = column("contention", 0), column("dram_cycles", 0)
        self.is_booked = self.start != NEVER

    def renumbered(self, recorded: Column) -> Column:
        """From the numbers that the recorder gave, which follow the kernels' own clocks."""
        places = np.searchsorted(self._numbers, recorded)
        if (places == self.count).any() or (self._numbers[places] != recorded).any():
            raise damaged("it has a transfer that nobody issued")
        return self._order[places]

    def receivers(self, group: int) -> list[int]:
        cores: list[int] = self._groups["core"][self._groups["group"] == group].tolist()
        return cores
