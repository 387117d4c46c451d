"""The network as Python sees it."""

import struct
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from tilesim.chip import DeviceSpec, Topology
from tilesim.engine.noc.network.loop import CRAMPED, entry_point
from tilesim.engine.noc.network.protocol import ITEM_FIELDS, NEVER, NOTICE_FIELDS, ORDER_FIELDS
from tilesim.engine.noc.network.wiring import FIRST_ROWS, idle_state

_ORDER_WIDTH = len(ORDER_FIELDS)
_NOTICE = struct.Struct(f"{len(NOTICE_FIELDS)}q")
_ITEM = struct.Struct(f"{len(ITEM_FIELDS)}q")


class Network:
    """Both NoCs and the DRAM banks of one device.

    To give an order, extend `orders` by its `ORDER_FIELDS`. An issuer is a processor, numbered
    2 x core + 0 or 1. Its orders are taken in turn, each no sooner than its `time`, than `cost` after the
    transfer before it, and than the port is ready. A time before the last event means that event's.
    """

    def __init__(self, spec: DeviceSpec, topology: Topology, itemised: bool) -> None:
        self.orders: list[int] = []
        self.next_time = NEVER  # of the next event, as the last `advance` left it
        self._groups: dict[tuple[int, ...], int] = {}
        self._members = 0
        self._state: Any = idle_state(spec, topology)
        self._run = entry_point()
        self._progress = cast(Any, self._state.progress[0])  # a NumPy record
        self._progress["itemised"], self._progress["headroom"] = itemised, 2
        self._order_room = 0  # numbers that `orders` can bring before the tables need another look
        self._notices = self._state.notices.data.cast("B")

    def group(self, targets: tuple[int, ...]) -> int:
        """The `peer` of a multicast to these cores, of which there is at least one."""
        if targets not in self._groups:
            number = self._groups[targets] = len(self._groups) + 1
            start, self._members = self._members, self._members + len(targets)
            self._grow(groups=number + 1, members=self._members)
            self._state.groups[number] = start, len(targets)
            self._state.members[start : self._members] = targets
            self._progress["headroom"] = max(self._progress["headroom"], len(targets) + 2)
        return self._groups[targets]

    def advance(self, until: int) -> list[tuple[int, int, int, int]]:
        """Take the orders, run to the end of cycle `until`, and return the `NOTICE_FIELDS` of each notice.

        It stops early, after the first cycle with a notice that may wake a kernel: a wait that has passed,
        a small read, or anything else that lands in an L1.
        """
        numbers = len(self.orders)
        if numbers:
            if numbers > self._order_room:
                self._make_room_for_orders(numbers)
            self._order_room -= numbers
            struct.pack_into(f"{numbers}q", self._state.orders, 0, *self.orders)
            self.orders.clear()
        count, self.next_time = self._run(self._state, numbers // _ORDER_WIDTH, until)
        notices = list(_NOTICE.iter_unpack(self._notices[: count * _NOTICE.size])) if count else []
        while self.next_time == CRAMPED:
            self._make_room_for_events()
            count, self.next_time = self._run(self._state, 0, int(self._progress["until"]))
            notices += _NOTICE.iter_unpack(self._notices[: count * _NOTICE.size])
        return notices

    def finished(self) -> Sequence[tuple[int, ...]]:
        """If itemised, the `ITEM_FIELDS` of each transfer that has been done since the last call."""
        count, self._progress["items"] = self._progress["items"], 0
        return list(_ITEM.iter_unpack(self._state.items[: count * len(ITEM_FIELDS)]))

    def _make_room_for_orders(self, numbers: int) -> None:
        self._order_room = numbers + 4 * FIRST_ROWS * _ORDER_WIDTH
        rows = 1 + self._progress["commands"]["live"] + self._order_room // _ORDER_WIDTH
        self._grow(orders=self._order_room, commands=rows)

    def _make_room_for_events(self) -> None:
        packets = 1 + self._progress["packets"]["live"] + self._progress["headroom"]
        self._grow(packets=packets, items=(self._progress["items"] + 1) * len(ITEM_FIELDS))
        self._grow(alarms=len(self._state.packets) + len(self._state.issuers))

    def _grow(self, **least_rows: int) -> None:
        for name, rows in least_rows.items():
            old = getattr(self._state, name)
            if rows > len(old):
                new = np.zeros(max(rows, 2 * len(old)), old.dtype)
                new.view(np.uint8)[: old.nbytes] = old.view(np.uint8)
                self._state = self._state._replace(**{name: new})
