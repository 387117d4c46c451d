"""The viewer: its panels, their layout at each size, and what each key does."""

import re
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import Screen

from tilesim.trace.model import Trace
from tilesim.tui import keys
from tilesim.tui.chip import Chip
from tilesim.tui.cursor import CannotMoveError, Cursor
from tilesim.tui.dialogs import Page, Prompt
from tilesim.tui.headline import Headline, Hints
from tilesim.tui.memory import MOVEMENTS, SECTIONS, STORES, Memory
from tilesim.tui.palette import THEME
from tilesim.tui.panel import Clicked, Move, Panel
from tilesim.tui.source import Source
from tilesim.tui.timeline import Timeline
from tilesim.tui.values import show_values

_FRAMES_PER_SECOND = 12
_FRAMES_PER_WINDOW = 120
_FRAME = 4  # columns of a panel's border and padding
_SOURCE_WIDTH, _MEMORY_WIDTH = 64, 40  # the least at which each is pleasant
_LEAST_BELOW_CHIP = 12  # rows


class Viewer(App[None]):
    ENABLE_COMMAND_PALETTE = False
    TITLE = "tilesim"
    CSS = """
    #headline { height: 2; }
    #hints { height: 1; background: $panel; }
    #source, #below { width: 1fr; height: 1fr; }
    #beside { height: 1fr; }
    Chip, Source, Memory, Timeline, .dialog {
        border: round $secondary;
        border-title-color: $foreground;
        border-title-style: bold;
        border-subtitle-color: $text-muted;
        padding: 0 1;
    }
    ModalScreen { align: center middle; background: $background 60%; }
    .dialog, .dialog:focus {
        border: round $primary;
        background: $background;
        background-tint: $background 0%;
        scrollbar-size: 1 1;
        scrollbar-background: $background;
    }
    Prompt .dialog { width: 64; max-width: 100%; }
    Page .dialog { width: 100; max-width: 100%; height: auto; max-height: 100%; }
    Values .dialog { width: 100%; height: auto; max-height: 100%; }
    """

    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self.cursor = Cursor(trace)
        self.register_theme(THEME)
        self.theme = THEME.name

    def get_default_screen(self) -> Screen[None]:
        return Main(self.cursor)


class Main(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = keys.BINDINGS

    def __init__(self, cursor: Cursor) -> None:
        super().__init__()
        self._cursor = cursor
        self._chip = Chip(cursor, id="chip")
        self._source = Source(cursor, id="source")
        self._below, self._beside = Memory(cursor, id="below"), Memory(cursor, id="beside")
        self._timeline = Timeline(cursor, id="timeline")
        self._hints = Hints(cursor, id="hints")
        self._left = Vertical(self._chip, self._below)
        self._memory_wanted = False  # in place of the source, where only one fits
        self._playing = False

    def compose(self) -> ComposeResult:
        yield Headline(self._cursor, id="headline")
        yield Horizontal(self._left, self._source, self._beside)
        yield self._timeline
        yield self._hints

    def on_mount(self) -> None:
        self._player = self.set_interval(1 / _FRAMES_PER_SECOND, self._play_frame, pause=True)
        self._show()

    def on_resize(self) -> None:
        self._show()

    def on_clicked(self, message: Clicked) -> None:
        self._make(message.move)

    def _make(self, move: Move) -> None:
        """Make a move, and show where it led or why it could not be made."""
        try:
            remark = move()
        except CannotMoveError as refusal:
            remark = str(refusal)
        self._hints.remark = remark if isinstance(remark, str) else ""
        self._show()

    def _show(self) -> None:
        self._arrange(*self.app.size)
        for panel in self.query(Panel):
            panel.redraw()

    def _arrange(self, width: int, height: int) -> None:
        """Memory goes beside the source if it can, or else below the chip, or else takes turns with it."""
        chip, timeline = self._chip, self._timeline
        timeline.shows_all_zones = height >= 32
        timeline.styles.height = timeline_height = len(timeline.rows()) + 3
        middle = height - timeline_height - 3

        cores_across = self._cursor.trace.device.grid[0]
        chip.is_large = width >= max(_MEMORY_WIDTH, 4 * cores_across + 3 + _FRAME) + _SOURCE_WIDTH
        chip_width, chip_height = chip.wanted_size()
        has_room_below = (
            middle - chip_height - 2 >= _LEAST_BELOW_CHIP and width >= _MEMORY_WIDTH + _SOURCE_WIDTH
        )
        least = _MEMORY_WIDTH if chip.is_large or has_room_below else 24
        self._left.styles.width = left = min(max(least, chip_width + _FRAME), width // 2)
        is_beside = width - left >= _SOURCE_WIDTH + _MEMORY_WIDTH + _FRAME

        self._below.display = has_room_below
        self._below.sections = MOVEMENTS if is_beside else SECTIONS
        self._beside.sections = STORES if self._below.display else SECTIONS
        chip.styles.height = chip_height + 2 if self._below.display else "1fr"
        takes_turns = not (is_beside or has_room_below)
        self._beside.display = is_beside or (takes_turns and self._memory_wanted)
        self._beside.styles.width = max(_MEMORY_WIDTH, min(56, (width - left) // 3)) if is_beside else "1fr"
        self._source.display = is_beside or not self._beside.display
        self._source.shows_buffers = takes_turns

    # Moves.
    def action_step(self, direction: int) -> None:
        self._make(partial(self._cursor.step, direction))

    def action_step_in_kernel(self, direction: int) -> None:
        self._make(partial(self._cursor.step_in_kernel, direction))

    def action_step_in_core(self, direction: int) -> None:
        self._make(partial(self._cursor.step_in_core, direction))

    def action_follow_cause(self) -> None:
        self._make(self._cursor.follow_cause)

    def action_go_back(self) -> None:
        self._make(self._cursor.go_back)

    def action_next_stall(self, direction: int) -> None:
        self._make(partial(self._cursor.next_stall, direction))

    def action_go_to_end(self, direction: int) -> None:
        self._make(partial(self._cursor.go_to_event, self._cursor.trace.count - 1 if direction > 0 else 0))

    def action_go_to(self) -> None:
        prompt = Prompt("Go to cycle", f"0 to {self._cursor.trace.cycles:,}")
        self.app.push_screen(prompt, lambda typed: self._make(partial(self._go_to, typed)) if typed else None)

    def _go_to(self, typed: str) -> None:
        if not re.fullmatch(r"[0-9][0-9,_ ]{0,30}", typed):
            raise CannotMoveError(f"'{typed}' is not a cycle. Type a whole number, such as 12,000.")
        self._cursor.go_to_cycle(int(re.sub("[,_ ]", "", typed)))

    def action_search(self) -> None:
        prompt = Prompt("Search", "code, file:line, a buffer, zone or wait, or printed text")
        self.app.push_screen(
            prompt, lambda typed: self._make(partial(self._cursor.find, typed)) if typed else None
        )

    def action_match(self, direction: int) -> None:
        self._make(partial(self._cursor.next_match, direction))

    def action_play(self) -> None:
        self._playing = not self._playing
        self._player.resume() if self._playing else self._player.pause()
        self._make(lambda: None)

    def _play_frame(self) -> None:
        cursor = self._cursor
        if not (self._playing and self.is_current):
            return
        cursor.go_to_cycle(
            cursor.position.cycle + max(1, cursor.window[1] // _FRAMES_PER_WINDOW), remember=False
        )
        if cursor.position.cycle >= cursor.trace.span:
            self.action_play()
        else:
            self._make(lambda: "Playing. Space pauses, + slows down and - speeds up.")

    # What is shown.
    def action_core(self, across: int, down: int) -> None:
        x, y = self._cursor.trace.device.coordinates(self._cursor.core)
        self._make(partial(self._cursor.choose_core, x + across, y + down))

    def action_lane(self, direction: int) -> None:
        self._make(partial(self._cursor.choose_next_lane, direction))

    def action_zoom(self, factor: float) -> None:
        self._make(partial(self._cursor.zoom, factor))

    def action_fit(self) -> None:
        self._make(self._cursor.fit)

    def action_pan(self, direction: int) -> None:
        self._make(partial(self._cursor.pan, direction))

    def action_chip_view(self) -> None:
        self._make(self._chip.next_view)

    def action_memory(self) -> None:
        self._memory_wanted = self._source.shows_buffers and not self._memory_wanted
        self._make(lambda: None if self._source.shows_buffers else "Memory is on the screen already.")

    def action_scroll_memory(self, rows: int) -> None:
        for panel in (self._below, self._beside):
            panel.scroll_rows(rows)

    def action_values(self) -> None:
        self._make(partial(show_values, self.app, self._cursor))

    def action_fault(self) -> None:
        self._make(self._show_fault)

    def _show_fault(self) -> None:
        trace = self._cursor.trace
        if trace.fault is None or trace.ending.error is None:
            raise CannotMoveError("This run had no fault.")
        self._cursor.go_to_event(trace.fault)
        self.app.push_screen(Page(f"Fault: {trace.ending.error.code}", Text(trace.ending.error.message)))

    def action_help(self) -> None:
        self.app.push_screen(Page("Keys", keys.help_page()))
