"""The viewer's keys, and the page of help that is made from them."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual.binding import Binding, BindingType

from tilesim.tui.palette import ACCENT, COLOURS, LETTERS, MEANINGS, MUTED

# How keys are written, what they do, and the action of each.
KEYS: tuple[tuple[str, str, dict[str, str]], ...] = (
    ("Right Left", "go to the next or previous event on the chip", {"right": "step(1)", "left": "step(-1)"}),
    ("Down Up", "do the same within this kernel", {"down": "step_in_kernel(1)", "up": "step_in_kernel(-1)"}),
    (". ,", "do the same within this core", {"full_stop": "step_in_core(1)", "comma": "step_in_core(-1)"}),
    ("f", "follow the cause: from a wait, to the event that ended it", {"f": "follow_cause"}),
    ("b", "go back from a jump", {"b,backspace": "go_back"}),
    ("s S", "go to the next or previous stall of this kernel", {"s": "next_stall(1)", "S": "next_stall(-1)"}),
    ("g", "go to a cycle", {"g": "go_to"}),
    ("Home End", "go to the first or last event", {"home": "go_to_end(-1)", "end": "go_to_end(1)"}),
    (
        "/ n N",
        "search; go to the next or previous match",
        {"slash": "search", "n": "match(1)", "N": "match(-1)"},
    ),
    ("Space", "play or pause; zooming in slows it down", {"space": "play"}),
    (
        "h j k l",
        "choose the core to the left, below, above or to the right",
        {"h": "core(-1, 0)", "j": "core(0, 1)", "k": "core(0, -1)", "l": "core(1, 0)"},
    ),
    ("Tab", "choose the next processor (Shift: previous)", {"tab": "lane(1)", "shift+tab": "lane(-1)"}),
    (
        "+ - 0",
        "zoom the timeline in, out, or to the whole run",
        {"plus,equals_sign": "zoom(2)", "minus": "zoom(0.5)", "0": "fit"},
    ),
    ("] [", "pan the timeline", {"right_square_bracket": "pan(1)", "left_square_bracket": "pan(-1)"}),
    ("c", "change the chip view: state, peak L1, utilisation, DRAM load, link load", {"c": "chip_view"}),
    (
        "m PgDn PgUp",
        "swap source and memory on a small screen; scroll memory",
        {"m": "memory", "pagedown": "scroll_memory(5)", "pageup": "scroll_memory(-5)"},
    ),
    ("v", "show the values in this core's buffers", {"v": "values"}),
    ("x", "go to the fault, and read its report", {"x": "fault"}),
    ("? q", "show the help; quit", {"question_mark": "help", "q,ctrl+c": "app.quit"}),
)

BINDINGS: list[BindingType] = [
    Binding(key, action) for *_, actions in KEYS for key, action in actions.items()
]


def help_page() -> RenderableType:
    table = Table.grid(padding=(0, 2))
    for keys, meaning, _ in KEYS:
        table.add_row(Text(keys, f"bold {ACCENT}"), Text(meaning))
    table.add_row(
        Text("Mouse", f"bold {ACCENT}"), Text("click a core, kernel, buffer or moment; the wheel zooms")
    )
    marks = Table.grid(padding=(0, 2))
    for name, meaning in MEANINGS.items():
        marks.add_row(
            Text(f"■ {LETTERS[name]} {name}", MUTED if name == "idle" else COLOURS[name]), Text(meaning)
        )
    notes = (
        "A buffer's slots are ■ full, ▣ reserved or □ free. In a compute kernel, u, m and p mark the lines "
        "that unpack, math and pack have reached. On the timeline a bar's height is the share of work, and "
        "its colour what took most of the time."
    )
    return Group(table, Text(), marks, Text(), Text(notes, MUTED))
