"""The lines above the panels and below them: where the cursor is, and what to press."""

from rich.text import Text

from tilesim.trace.narration import describe, lane_name
from tilesim.trace.schema import Kind
from tilesim.tui.palette import ACCENT, ALARM, BACKGROUND, COLOURS, MUTED, SURFACE, TEXT
from tilesim.tui.panel import Move, Panel, spread
from tilesim.tui.status import status_of

# Those that do not fit are dropped from the end. Help comes last on the line, and is always there.
_HINTS = (
    ("←→", "step", "step(1)"),
    ("↑↓", "kernel", "step_in_kernel(1)"),
    ("f", "cause", "follow_cause"),
    ("s", "stall", "next_stall(1)"),
    ("space", "play", "play"),
    ("m", "memory", "memory"),
    ("+-", "zoom", "zoom(2)"),
    ("b", "back", "go_back"),
    ("g", "go to", "go_to"),
    ("/", "search", "search"),
    ("c", "chip view", "chip_view"),
    ("v", "values", "values"),
)
_WIDE = 100
_LAST_HINTS = (("?", "help", "help"), ("q", "quit", "app.quit"))


class Headline(Panel):
    def draw(self, width: int, height: int) -> list[Text]:
        trace, (event, cycle, _) = self.trace, self.cursor.position
        place = Text.assemble(
            "cycle ",
            (f"{cycle:,}", f"bold {TEXT}"),
            f" of {trace.cycles:,}   event ",
            (f"{event + 1:,}", TEXT),
            f" of {trace.count:,} " if width >= _WIDE else " ",
            style=MUTED,
        )
        name = Text.assemble((" tilesim ", f"bold {BACKGROUND} on {ACCENT}"), (f" {trace.name}", "bold"))
        if trace.ending.outcome != "finished":
            name.append(f"  {trace.ending.outcome}", ALARM)
        name.append(f"  {trace.device.name}" if width >= _WIDE else "", MUTED)
        name.truncate(max(1, width - place.cell_len - 1), overflow="ellipsis")
        title = spread(name, place, width)
        title.stylize_before(f"on {SURFACE}")
        return [title, self._subject(width)]

    def _subject(self, width: int) -> Text:
        trace, (event, _, lane) = self.trace, self.cursor.position
        if self.cursor.is_on_event and trace.kind[event] == Kind.FAULT:
            hint = Text.assemble(("x", f"bold {ACCENT}"), (" full report ", MUTED))
            words = Text(f" ✗ {lane_name(trace, lane)} {describe(self.history, event)}", f"bold {ALARM}")
            words.truncate(max(1, width - hint.cell_len - 1), overflow="ellipsis")
            return spread(words, hint, width)
        if self.cursor.is_on_event and not trace.on_processor[event]:
            who, words = lane_name(trace, trace.lane[event]), Text(describe(self.history, event))
            return Text.assemble((f" ▶ {who} ", f"bold {ACCENT}"), words)
        status = status_of(self.cursor, lane)
        colour = MUTED if status.activity == "idle" else COLOURS[status.activity]
        words = Text.assemble((f" ▶ {lane_name(trace, lane)} ", f"bold {colour}"), status.words)
        return spread(words, Text(f"{status.progress} ", MUTED), width)


class Hints(Panel):
    """The commonest keys, or for one move a remark on how it went."""

    remark = ""
    _actions: list[tuple[int, str]]  # each with the column at which its hint ends

    def draw(self, width: int, height: int) -> list[Text]:
        self._actions = []
        if self.remark:
            return [Text(f" {self.remark}", f"bold {COLOURS['input']}")]
        hints = list(_HINTS)
        while hints and sum(len(key) + len(name) + 3 for key, name, _ in (*hints, *_LAST_HINTS)) > width:
            hints.pop()
        line = Text()
        for key, name, action in (*hints, *_LAST_HINTS):
            line.append_tokens([(f" {key}", f"bold {ACCENT}"), (f" {name} ", MUTED)])
            self._actions.append((line.cell_len, action))
        return [line]

    def move_at(self, x: int, y: int) -> Move | None:
        action = next((action for end, action in self._actions if x < end), None)
        return None if action is None else lambda: self.screen.call_later(self.screen.run_action, action)
