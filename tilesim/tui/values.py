"""The numbers in a buffer's pages, for a trace that has them."""

from typing import Any, ClassVar

import numpy as np
from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widgets import DataTable

from tilesim.trace.schema import Kind
from tilesim.trace.state import Fill
from tilesim.tui.cursor import CannotMoveError, Cursor
from tilesim.tui.palette import ALARM, COLOURS, FAINT, MUTED

_COLUMNS = 32
_MOST_ROWS = 256


def show_values(app: App[Any], cursor: Cursor, buffer: int | None = None) -> None:
    """Open on that buffer, or else on the one that the current event touches."""
    trace, event = cursor.trace, cursor.position.event
    if not trace.has_values:
        raise CannotMoveError("This trace has no values: record it with --trace-values (trace_values=True).")
    fills = [fill for fill in cursor.history.buffers(cursor.core, event) if fill.pushed > 0]
    if buffer is None and trace.kind[event] in (Kind.PUSH, Kind.WAIT, Kind.POP):
        numbers = [fill.buffer.number for fill in fills]
        buffer = int(trace.a[event]) if trace.a[event] in numbers else None
    shown = next((place for place, fill in enumerate(fills) if buffer in (None, fill.buffer.number)), None)
    if shown is None:
        raise CannotMoveError("No page has been pushed there yet.")
    app.push_screen(Values(cursor, fills, shown))


class Values(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,v,q", "dismiss"),
        Binding("n", "turn(1)"),
        Binding("N,p", "turn(-1)"),
        Binding("tab", "next_buffer(1)"),
        Binding("shift+tab", "next_buffer(-1)"),
    ]

    def __init__(self, cursor: Cursor, fills: list[Fill], shown: int) -> None:
        super().__init__()
        self._history, self._fills = cursor.history, fills
        self._shown, self._page = shown, 0
        self._table: DataTable[Text] = DataTable(cursor_type="none", classes="dialog")

    def compose(self) -> ComposeResult:
        yield self._table

    def on_mount(self) -> None:
        self._table.border_subtitle = Text("n p page   tab buffer   arrows scroll   esc close")
        self.action_next_buffer(0)

    def action_next_buffer(self, direction: int) -> None:
        self._shown = (self._shown + direction) % len(self._fills)
        self._page = self._fills[self._shown].popped
        self.action_turn(0)

    def action_turn(self, direction: int) -> None:
        fill, table = self._fills[self._shown], self._table
        self._page = page = max(0, min(self._page + direction, fill.pushed - 1))
        place = "popped already" if page < fill.popped else f"{page - fill.popped} from the front"
        table.border_title = Text(f"{fill.buffer}, {fill.buffer.format}: page {page:,} as pushed, {place}")
        table.clear(columns=True)
        values = self._history.page_values(fill.buffer, page)
        if values is None:
            table.add_column(
                Text("This page's values were not recorded, or it is not made of whole numbers.")
            )
            return
        flat = values.ravel()
        table.add_columns(
            *(Text(str(column), MUTED, justify="right") for column in range(min(len(flat), _COLUMNS)))
        )
        for row, start in enumerate(range(0, min(len(flat), _MOST_ROWS * _COLUMNS), _COLUMNS)):
            table.add_row(*map(_cell, flat[start : start + _COLUMNS].tolist()), label=Text(str(row), MUTED))
        if len(flat) > _MOST_ROWS * _COLUMNS:
            table.add_row(label=Text("…", MUTED))


def _cell(value: float) -> Text:
    colour = ALARM if not np.isfinite(value) else COLOURS["reads"] if value < 0 else "" if value else FAINT
    return Text(str(value) if isinstance(value, int) else f"{value:.5g}", colour, justify="right")
