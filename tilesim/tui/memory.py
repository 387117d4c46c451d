"""What the chosen core holds: buffers, Dst, semaphores and L1; and its transfers and use of time."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from rich.text import Text
from textual import events

from tilesim.quantities import byte_size
from tilesim.trace.model import ACTIVITIES, WORK
from tilesim.trace.narration import route
from tilesim.trace.schema import ROLES, Kind
from tilesim.trace.state import Fill
from tilesim.tui.cursor import Cursor
from tilesim.tui.palette import ACCENT, COLOURS, FAINT, LETTERS, MUTED, RULE, TEXT
from tilesim.tui.panel import Move, Panel, runs, spread
from tilesim.tui.values import show_values

STORES, MOVEMENTS = ("Buffers", "Dst", "Semaphores", "L1"), ("Time, over the whole run", "In flight")
SECTIONS = (*STORES[:3], MOVEMENTS[1], STORES[3], MOVEMENTS[0])

_FULL, _RESERVED, _FREE = ("■", COLOURS["work"]), ("▣", COLOURS["input"]), ("□", FAINT)
_DST_STYLES = {"free": FAINT, "math": COLOURS["work"], "ready": COLOURS["input"], "pack": COLOURS["writes"]}
_BLOCK_COLOURS = tuple(COLOURS[name] for name in ("reads", "space", "writes", "input", "semaphore", "dst"))
_BLOCK_SHADES = "█▓▒"
_MOST_TRANSFERS = 64
_STRIP_ROWS = 2
_WORK_FIRST = [WORK, *range(WORK)]


class Memory(Panel):
    sections: tuple[str, ...] = SECTIONS
    _scrolled = 0
    _buffer_by_row: dict[int, int]

    def caption(self) -> tuple[str, str]:
        subject = "Activity of" if self.sections == MOVEMENTS else "Memory of"
        return f"{subject} {self.trace.device.node_name(self.cursor.core)}", ""

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.scroll_rows(1)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.scroll_rows(-1)

    def scroll_rows(self, rows: int) -> None:
        self._scrolled = max(0, self._scrolled + rows)
        self.redraw()

    def move_at(self, x: int, y: int) -> Move | None:
        buffer = self._buffer_by_row.get(y + self._scrolled)
        return None if buffer is None else partial(show_values, self.app, self.cursor, buffer)

    def draw(self, width: int, height: int) -> list[Text]:
        methods = (self._buffers, self._dst, self._semaphores, self._l1, self._time, self._transfers)
        drawers = dict(zip(STORES + MOVEMENTS, methods, strict=True))
        self._buffer_by_row = {}
        blocks = [
            [spread(Text(f"{name} ", f"bold {ACCENT}"), Text(), width, ("─", RULE)), *rows]
            for name in self.sections
            if (rows := list(drawers[name](width)))
        ]
        gap = [Text()] if sum(len(block) + 1 for block in blocks) <= height else []
        lines = [line for block in blocks for line in (*block, *gap)]
        self._scrolled = min(self._scrolled, max(0, len(lines) - height))
        lines = lines[self._scrolled :]
        if len(lines) > height > 1:
            lines[height - 1] = Text(f"{len(lines) - height + 1} more lines: PgDn, or the wheel", MUTED)
        return lines

    def _buffers(self, width: int) -> Iterator[Text]:
        fills = self.history.buffers(self.cursor.core, self.cursor.position.event)
        names = [f"{fill.buffer.slot:>2} {fill.buffer.name or fill.buffer.format}" for fill in fills]
        counts = [f"{fill.held}/{fill.buffer.pages}" for fill in fills]
        name_width = min(max(map(len, names), default=0), width // 3 + 2)
        room = width - name_width - max(map(len, counts), default=0) - 3
        for row, (fill, name, count) in enumerate(zip(fills, names, counts, strict=True), 1):
            self._buffer_by_row[row] = fill.buffer.number
            label = Text(name)
            label.truncate(name_width, overflow="ellipsis", pad=True)
            yield spread(Text.assemble(label, " ", _slots(fill, room)), Text(count, MUTED), width)

    def _dst(self, width: int) -> Iterator[Text]:
        for number, half in enumerate(self.history.dst(self.cursor.core, self.cursor.position.event)):
            style = _DST_STYLES[half.holder]
            tiles = runs(("■", style) if half.written >> tile & 1 else _FREE for tile in range(half.tiles))
            holder = {"free": "free", "ready": "ready to pack"}.get(half.holder, f"held by {half.holder}")
            yield spread(Text.assemble(f"half {number} ", tiles), Text(holder, MUTED), width)

    def _semaphores(self, width: int) -> Iterator[Text]:
        words = self.history.words(self.cursor.core, self.cursor.position.event)
        cells = [
            Text.assemble(
                (f"{word.name.replace('semaphore ', '#')} = ", MUTED), (str(word.value), f"bold {TEXT}")
            )
            for word in words
        ]
        yield from _flowed(cells, width)

    def _l1(self, width: int) -> Iterator[Text]:
        device = self.trace.device
        blocks = self.history.l1_blocks(self.cursor.core, self.cursor.position.event)
        cells = [("·", FAINT)] * width
        firmware = ("▆" if self.has_colour else "░", FAINT)
        marks = [
            (
                "▆" if self.has_colour else _BLOCK_SHADES[number % 3],
                _BLOCK_COLOURS[number % len(_BLOCK_COLOURS)],
            )
            for number in range(len(blocks))
        ]
        extents = [(0, device.l1_reserved_bytes), *((block.address, block.size) for block in blocks)]
        for (address, size), mark in zip(extents, (firmware, *marks), strict=True):
            first = address * width // device.l1_bytes
            for column in range(
                first, min(width, max(first + 1, (address + size) * width // device.l1_bytes))
            ):
                cells[column] = mark
        yield runs(cells)
        for block, mark in zip(blocks, marks, strict=True):
            extent = Text(f"{byte_size(block.size):>9} {block.address:#08x}", MUTED)
            label = Text.assemble(mark, f" {block.label}")
            label.truncate(max(1, width - extent.cell_len - 1), overflow="ellipsis")
            yield spread(label, extent, width)
        free = device.l1_bytes - sum(size for _, size in extents)
        yield Text.assemble(firmware, (f" firmware   · {byte_size(free)} free", MUTED))

    def _time(self, width: int) -> Iterator[Text]:
        room = max(1, width - 12)
        for role, cycles in zip(ROLES, self.trace.activity_cycles[self.cursor.core], strict=True):
            if cycles.any():
                shares = cycles[_WORK_FIRST] / max(cycles.sum(), self.trace.cycles)
                lengths = np.diff(np.rint(np.cumsum(shares) * room).astype(int), prepend=0).tolist()
                names = [ACTIVITIES[activity] for activity in _WORK_FIRST]
                bar = [
                    (("▆" if self.has_colour else LETTERS[name]) * length, COLOURS[name])
                    for name, length in zip([*names, "idle"], [*lengths, room - sum(lengths)], strict=True)
                ]
                yield Text.assemble((f"{role:<7}", MUTED), *bar, (f"{shares[0]:>5.0%}", COLOURS["work"]))

    def _transfers(self, width: int) -> Iterator[Text]:
        trace, transfers, core = self.trace, self.trace.transfers, self.cursor.core
        event, cycle, _ = self.cursor.position
        in_flight = self.history.in_flight(core, event, cycle)
        for number in in_flight[:_MOST_TRANSFERS]:
            is_read, is_own = transfers.is_read[number], transfers.issuer[number] == core
            issuer = trace.device.node_name(int(transfers.issuer[number]))
            where = route(trace, number) if is_own else f"{'to' if is_read else 'from'} {issuer}"
            where = where.replace("core (", "(").replace("DRAM ", "")
            what = "increment" if transfers.kind[number] == Kind.ATOMIC else byte_size(transfers.size[number])
            arrow = ("↓", COLOURS["reads"]) if is_read == is_own else ("↑", COLOURS["writes"])
            left = (
                f"{int(transfers.done[number]) - cycle:,} to go" if transfers.is_booked[number] else "queued"
            )
            yield spread(Text.assemble(arrow, f" {what} {where}"), Text(left, MUTED), width)
        if len(in_flight) > _MOST_TRANSFERS:
            yield Text(f"and {len(in_flight) - _MOST_TRANSFERS:,} more", MUTED)
        if not in_flight:
            yield Text("no transfers", FAINT)


def buffer_strip(cursor: Cursor, width: int) -> list[Text]:
    """The buffers alone, in a line or two."""
    fills = cursor.history.buffers(cursor.core, cursor.position.event)
    room = max(2, min(8, _STRIP_ROWS * width // max(1, len(fills)) - 8))
    cells = [Text.assemble((f"{fill.buffer.slot} ", MUTED), _slots(fill, room)) for fill in fills]
    return _flowed([Text(" buffers", f"bold {ACCENT}"), *cells], width)[:_STRIP_ROWS] if cells else []


def _slots(fill: Fill, room: int) -> Text:
    """A buffer's slots in their order in L1. Where they do not fit, each mark stands for several."""
    pages = fill.buffer.pages
    marks = max(1, min(pages, room))
    cells = []
    for mark in range(marks):
        first, end = mark * pages // marks, (mark + 1) * pages // marks
        from_front = 0 if first <= fill.popped % pages < end else (first - fill.popped) % pages
        cells.append(
            _FULL
            if from_front < fill.held
            else _RESERVED
            if from_front < fill.held + fill.reserved
            else _FREE
        )
    return runs(cells)


def _flowed(cells: list[Text], width: int) -> list[Text]:
    lines: list[Text] = []
    for cell in cells:
        if lines and lines[-1].cell_len + cell.cell_len + 2 <= width:
            lines[-1] += Text("  ") + cell
        else:
            lines.append(cell)
    return lines
