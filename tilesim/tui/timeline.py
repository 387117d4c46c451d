"""The chosen core through time: a lane for each processor, and for the zones that its kernels name."""

from functools import partial
from itertools import groupby

import numpy as np
from rich.text import Text
from textual import events

from tilesim.trace.model import ACTIVITIES, IDLE, WORK
from tilesim.trace.schema import KERNELS, LANES, MATH, NONE, READER, ROLES, WRITER
from tilesim.tui.cursor import kernel_of
from tilesim.tui.palette import ACCENT, COLOURS, FAINT, LETTERS, MUTED, TEXT
from tilesim.tui.panel import Clicked, Move, Panel, runs

Cells = list[tuple[str, str]]

_MARGIN = 8
_BARS = "▁▂▃▄▅▆▇"
_TICK_GAP = 14
# A column is judged from this many moments in it, so that drawing costs the same at any zoom.
_SAMPLES = 24
_GOLDEN = 0.6180339887  # spreads those moments so that no loop in a kernel can beat with them
_ZONE_STYLES = (f"{TEXT} on #34406b", f"{TEXT} on #4a3b66")


class Timeline(Panel):
    shows_all_zones = True  # or only those of the chosen kernel, in a row that does not come and go

    def rows(self) -> list[tuple[int, bool]]:
        """Each row's lane, and whether the row is that lane's zones."""
        first, chosen = self.cursor.core * LANES, self.cursor.position.lane
        has_any = any(self.history.has_zones(first + role) for role in (READER, MATH, WRITER))
        rows = []
        for (kernel, roles), zoned in zip(KERNELS.items(), (READER, MATH, WRITER), strict=True):
            rows += [(first + role, False) for role in roles]
            is_chosen = kernel == kernel_of(chosen)
            lane = chosen if is_chosen else first + zoned
            if self.history.has_zones(lane) if self.shows_all_zones else is_chosen and has_any:
                rows.append((lane, True))
        return rows

    def caption(self) -> tuple[str, Text]:
        start, span = self.cursor.window
        legend = Text()
        for name in ("work", *ACTIVITIES[:WORK]):
            if self.has_colour:
                legend.append("■ " if self.size.width > 90 else "■", COLOURS[name])
            elif not name.startswith(LETTERS[name]) or name == "work":
                legend.append(f"{_BARS[-1] if name == 'work' else LETTERS[name]}:")
            legend.append(f"{name} ", MUTED)
        legend.rstrip()
        return f"Timeline: cycles {start:,} to {start + span - 1:,}", legend

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.post_message(Clicked(partial(self.cursor.zoom, 2)))

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.post_message(Clicked(partial(self.cursor.zoom, 0.5)))

    def move_at(self, x: int, y: int) -> Move | None:
        rows, (start, span) = self.rows(), self.cursor.window

        def move() -> None:
            if x >= _MARGIN:
                self.cursor.go_to_cycle(start + (2 * (x - _MARGIN) + 1) * span // (2 * self._columns))
            if 0 < y <= len(rows):
                self.cursor.choose(rows[y - 1][0])

        return move

    @property
    def _columns(self) -> int:
        return max(1, self.size.width - _MARGIN)

    def draw(self, width: int, height: int) -> list[Text]:
        (start, span), columns = self.cursor.window, self._columns
        counter = np.arange(columns * _SAMPLES)
        moments = start + ((counter + counter * _GOLDEN % 1) * (span / len(counter))).astype(np.int64)
        passed = np.searchsorted(self.trace.end, moments, "right") - 1
        here = (2 * (self.cursor.position.cycle - start) + 1) * columns // (2 * span)

        lines = [Text(" " * _MARGIN) + runs(self._axis(here))]
        for lane, is_zones in self.rows():
            if is_zones:
                label, cells = Text(" zones".rjust(_MARGIN - 1) + " ", FAINT), self._zones(lane, passed)
            else:
                is_chosen = lane == self.cursor.position.lane
                name = f"{'▶' if is_chosen else ' '}{ROLES[lane % LANES]}".ljust(_MARGIN)
                label = Text(name, f"bold {ACCENT}" if is_chosen else MUTED)
                cells = self._activities(lane, passed, moments <= self.trace.span)
            glyph, style = cells[here]
            cells[here] = (glyph, f"{style} on {FAINT}") if self.has_colour else ("│", f"bold {TEXT}")
            lines.append(Text.assemble(label, runs(cells)))
        return lines

    def _axis(self, here: int) -> Cells:
        (start, span), columns = self.cursor.window, self._columns
        least = max(_TICK_GAP, len(f"{start + span:,}") + 4) * span / columns
        tick = next(
            step * 10**power for power in range(20) for step in (1, 2, 5) if step * 10**power >= least
        )
        cells = [(" ", MUTED)] * columns
        for cycle in range(-(-start // tick) * tick, start + span, tick):
            column, label = (cycle - start) * columns // span, f"╷{cycle:,}"
            if column + len(label) <= columns and not column <= here < column + len(label):
                cells[column : column + len(label)] = [(letter, MUTED) for letter in label]
        cells[here] = "▼", f"bold {TEXT}"
        return cells

    def _activities(self, lane: int, passed: np.ndarray, in_run: np.ndarray) -> Cells:
        """Work is a bar as high as its share of the column. A wait is flat, and named where there is room."""
        doing = np.where(in_run, self.trace.activity[self.history.doing(lane, passed)], IDLE)
        counts = (doing.reshape(-1, _SAMPLES, 1) == np.arange(len(ACTIVITIES))).sum(axis=1)
        bars = np.rint(counts[:, WORK] * (len(_BARS) - 1) / _SAMPLES).astype(int).tolist()
        cells: Cells = []
        for (bar, most), group in groupby(zip(bars, counts.argmax(axis=1).tolist(), strict=True)):
            name, length = ACTIVITIES[most], len(list(group))
            text = (_BARS[bar] if self.has_colour or most == WORK else LETTERS[name]) * length
            if not bar and most < WORK and length >= len(name) + 3:
                text = (name if self.has_colour else f" {name} ").center(length, text[0])
            cells += [(glyph, COLOURS[name]) for glyph in text]
        return cells

    def _zones(self, lane: int, passed: np.ndarray) -> Cells:
        entered = self.history.zone(lane, passed[_SAMPLES // 2 :: _SAMPLES])
        cells: Cells = []
        for number, (event, group) in enumerate(groupby(entered.tolist())):
            length = len(list(group))
            if event == NONE:
                cells += [(" ", "")] * length
                continue
            name = "".join(
                c if Text(c).cell_len == 1 else "?" for c in self.trace.texts[self.trace.a[event]][:length]
            )
            text = f"▏{name if length > 3 else ''}"[:length].ljust(length, " " if self.has_colour else "_")
            cells += [(glyph, _ZONE_STYLES[number % 2]) for glyph in text]
        return cells
