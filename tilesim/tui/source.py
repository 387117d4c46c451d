"""The chosen core's three kernels: their source, their current lines, and what each is doing."""

from functools import partial

from rich.style import Style
from rich.syntax import ANSISyntaxTheme, Syntax
from rich.text import Text

from tilesim.trace.model import Site
from tilesim.trace.schema import KERNELS, LANES, MATH, ROLES, Kind
from tilesim.tui.cursor import Cursor, kernel_of
from tilesim.tui.memory import buffer_strip
from tilesim.tui.palette import ACCENT, ALARM, COLOURS, FAINT, MUTED, RULE, SURFACE, TEXT
from tilesim.tui.panel import Move, Panel, spread
from tilesim.tui.status import Status, status_of

_SYNTAX = ANSISyntaxTheme(
    {
        (): Style(color=TEXT),
        ("Comment",): Style(color=MUTED, italic=True),
        ("Keyword",): Style(color="#bb9af7"),
        ("Operator", "Word"): Style(color="#bb9af7"),
        ("Name", "Builtin"): Style(color="#7dcfff"),
        ("Name", "Function"): Style(color=ACCENT),
        ("Literal", "Number"): Style(color="#ff9e64"),
        ("Literal", "String"): Style(color="#9ece6a"),
    }
)
_ROOMY = 24  # rows, from which each compute stage has one for its status
_AIRY = 30  # and from which a blank one parts the kernels
_NARROW = 64  # columns, below which lines lose their shared indent


class Source(Panel):
    shows_buffers = False  # on a screen with no room for the memory panel

    def __init__(self, cursor: Cursor, *, id: str) -> None:
        super().__init__(cursor, id=id)
        self._highlighted: dict[str, list[Text]] = {}
        self._lane_by_row: list[int] = []

    def caption(self) -> tuple[str, str]:
        return self.trace.device.node_name(self.cursor.core).capitalize(), ""

    def move_at(self, x: int, y: int) -> Move | None:
        return partial(self.cursor.choose, self._lane_by_row[y]) if y < len(self._lane_by_row) else None

    def draw(self, width: int, height: int) -> list[Text]:
        first_lane, chosen = self.cursor.core * LANES, kernel_of(self.cursor.position.lane)
        statuses = {
            kernel: {first_lane + role: self._status(first_lane + role) for role in roles}
            for kernel, roles in KERNELS.items()
        }
        footer = buffer_strip(self.cursor, width) if self.shows_buffers else []
        is_roomy = height >= _ROOMY
        heads = {kernel: self._head(kernel, statuses[kernel], width, is_roomy) for kernel in KERNELS}
        present = [kernel for kernel in KERNELS if self._leader(statuses[kernel])[1].site]
        if height >= _AIRY:
            for kernel in ("compute", "writer"):
                heads[kernel].insert(0, (heads[kernel][0][0], Text()))
        spare = max(0, height - len(footer) - sum(map(len, heads.values())))
        rows = dict.fromkeys(present, spare // max(1, len(present)) if is_roomy else min(1, spare // 3))
        if present:
            rows[chosen if chosen in present else present[0]] += spare - sum(rows.values())

        lines: list[Text] = []
        self._lane_by_row = []
        for kernel in KERNELS:
            leader, _ = self._leader(statuses[kernel])
            listing = self._listing(statuses[kernel], rows.get(kernel, 0), width)
            for lane, line in (*heads[kernel], *((leader, line) for line in listing)):
                lines.append(line)
                self._lane_by_row.append(lane)
        return lines + [Text()] * (height - len(lines) - len(footer)) + footer

    def _status(self, lane: int) -> Status:
        trace, (event, _, chosen) = self.trace, self.cursor.position
        status, site = status_of(self.cursor, lane), trace.site_of(event)
        if not (lane == chosen and self.cursor.is_on_event and trace.kind[event] == Kind.FAULT and site):
            return status
        if status.site and (status.site.file, status.site.line) == (site.file, site.line):
            site = status.site  # which knows its function
        return Status(
            "fault", status.words if status.activity not in ("work", "idle") else "faults here", site
        )

    def _leader(self, statuses: dict[int, Status]) -> tuple[int, Status]:
        """The stage that speaks for a kernel: the chosen one, or else the one that says most."""
        if self.cursor.position.lane in statuses:
            return self.cursor.position.lane, statuses[self.cursor.position.lane]
        ranks = {"work": 0, "input": 1, "space": 2, "idle": 4}
        return min(
            statuses.items(), key=lambda each: (ranks.get(each[1].activity, 3), each[0] % LANES != MATH)
        )

    def _head(
        self, kernel: str, statuses: dict[int, Status], width: int, is_roomy: bool
    ) -> list[tuple[int, Text]]:
        leader, status = self._leader(statuses)
        name_style = f"bold reverse {ACCENT}" if self.cursor.position.lane in statuses else f"bold {ACCENT}"
        name = Text(f" {kernel} ", name_style)
        if not (is_roomy and status.site):
            is_plain = len(statuses) == 1 or not status.site or "buffer" in status.words
            stage = "" if is_plain else f"{ROLES[leader % LANES]} "
            words = Text.assemble(name, (f" {stage}{status.words} ", _colour(status)))
            return [(leader, spread(words, Text(), width, ("─", RULE)))]
        place = Text.assemble((f" {status.site.function}", TEXT), (f"  {status.site.file}", MUTED))
        head = [(leader, spread(Text.assemble(name, " "), place, width, ("─", RULE)))]
        for lane, each in statuses.items():
            stage = f"{ROLES[lane % LANES]:<7}" if len(statuses) > 1 else ""
            emphasis = "bold" if lane == self.cursor.position.lane else ""
            words = Text.assemble(
                (f" {stage}", f"{emphasis} {TEXT}"), (each.words, f"{emphasis} {_colour(each)}")
            )
            head.append((lane, spread(words, Text(each.progress, MUTED), width)))
        return head

    def _listing(self, statuses: dict[int, Status], rows: int, width: int) -> list[Text]:
        leader, status = self._leader(statuses)
        site = status.site
        if not (site and rows):
            return []
        if not 0 < site.line <= len(site.lines):
            return [Text(f"    {site}: its source was not available", MUTED), *[Text()] * (rows - 1)]
        marked: dict[int, list[int]] = {}
        for lane in sorted(statuses, key=lambda lane: lane != leader):
            is_running = lane == leader or statuses[lane].activity != "idle"
            if is_running and (other := statuses[lane].site) and other.file == site.file:
                marked.setdefault(other.line, []).append(lane)
        function = _function_of(site)
        numbers = _window(site, function, [line for line in marked if line in function], rows)
        aligned = set(numbers).intersection(function) if width < _NARROW else function
        indent = min(map(_indent, (site.lines[number - 1] for number in aligned)))
        highlighted = self._highlight(site, function)

        lines = []
        for number in numbers:
            plain, lanes = site.lines[number - 1], marked.get(number, [])
            code = highlighted[number - function.start] if number in function else Text(plain, FAINT)
            stages = "".join(ROLES[lane % LANES][0] for lane in sorted(lanes)) if len(statuses) > 1 else ""
            marker = (f"{stages}▶" if lanes else "").rjust(4)[-1 if width < _NARROW else 0 :]
            line = Text.assemble(
                (marker, f"bold {_colour(statuses[lanes[0]])}" if lanes else ""),
                (f"{number:>4} ", TEXT if lanes else FAINT),
                code[min(indent, _indent(plain)) :],
            )
            if lanes:
                line.pad_right(max(0, width - line.cell_len))
                line.stylize_before(f"bold on {SURFACE}")
            lines.append(line)
        return lines + [Text()] * (rows - len(lines))

    def _highlight(self, site: Site, function: range) -> list[Text]:
        code = "\n".join(site.lines[function.start - 1 : function.stop - 1])
        if code not in self._highlighted:
            language = "cpp" if site.file.endswith((".cpp", ".hpp", ".h", ".inl")) else "python"
            text = Syntax(code, language, theme=_SYNTAX).highlight(code)
            self._highlighted[code] = [*text.split("\n", allow_blank=True), *[Text()] * len(function)]
        return self._highlighted[code]


def _function_of(site: Site) -> range:
    """The lines of a site's function, or its own line if its function is not known."""
    is_known = 0 < site.first <= site.line <= site.last <= len(site.lines)
    return range(site.first, site.last + 1) if is_known else range(site.line, site.line + 1)


def _window(site: Site, function: range, marked: list[int], rows: int) -> range:
    """The lines to show: all the marked ones if they fit, and as much of the function as possible."""
    middle = (min(marked) + max(marked) + 1) // 2 if max(marked) - min(marked) < rows else site.line
    earliest, latest = sorted((function.start, function.stop - rows))
    top = max(1, min(max(earliest, middle - rows // 2), latest, len(site.lines) + 1 - rows))
    return range(top, min(top + rows, len(site.lines) + 1))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip()) if line.strip() else _NARROW


def _colour(status: Status) -> str:
    return {"fault": ALARM, "idle": MUTED, "pipeline": MUTED}.get(status.activity) or COLOURS[status.activity]
