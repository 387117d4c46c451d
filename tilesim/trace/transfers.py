"""A trace's NoC transfers, numbered in the order in which they were issued."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tilesim.trace.container import Column, damaged
from tilesim.trace.schema import LANES, NONE, Kind

if TYPE_CHECKING:
    from tilesim.trace.model import Table, Trace

NEVER = 2**63 - 1  # the times of a transfer that was still queued when the run stopped


class Transfers:
    """`event` is each one's issue. Its data goes from `source` to `target`, or to a `group` of cores."""

    def __init__(self, trace: Trace, issues: Column, booked: Table) -> None:
        self.count = len(issues)
        self.event = issues
        self.kind, self.lane = trace.kind[issues], trace.lane[issues]
        self.peer, self.size = trace.b[issues], trace.c[issues]
        self.issuer = self.lane // LANES
        self.is_read = self.kind == Kind.READ
        self.is_dram = self.peer >= trace.device.core_count
        self.source = np.where(self.is_read, self.peer, self.issuer)
        self.target = np.where(self.is_read, self.issuer, self.peer)
        self._order = np.argsort(trace.a[issues], kind="stable")
        self._numbers = trace.a[issues][self._order]
        self._groups = trace.tables["targets"]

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
