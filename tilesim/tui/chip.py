"""The whole chip: what its cores are doing, their peak L1 or utilisation, or the load on banks and links."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from rich.text import Text

from tilesim.chip.topology import Link
from tilesim.quantities import byte_size
from tilesim.trace.container import Column
from tilesim.trace.model import ACTIVITIES, WORK
from tilesim.trace.schema import L1, LANES, PACK, READER, UNPACK, WRITER
from tilesim.trace.traffic import bank_bytes, link_bytes
from tilesim.tui.palette import BACKGROUND, COLOURS, FAINT, LETTERS, MUTED, TEXT, heat
from tilesim.tui.panel import Move, Panel, runs

VIEWS = ("state", "peak L1", "utilisation", "DRAM load", "NoC 0 load", "NoC 1 load")

Cell = list[tuple[str, str]]

# When several processors share a mark, it shows the activity that comes first here.
_TELLING = ("work", "semaphore", "reads", "writes", "port", "input", "space", "dst", "pipeline", "idle")
_RANKS = np.array([_TELLING.index(name) for name in ACTIVITIES])
_MARGIN = 3  # columns for the rows' numbers


class Chip(Panel):
    view = VIEWS[0]
    is_large = False  # a core is then three marks wide, and otherwise one
    _corner = (0, 0)  # of the part of the grid that is shown
    _grid_top = 0

    @property
    def _pitch(self) -> int:
        return 4 if self.is_large else 2

    def wanted_size(self) -> tuple[int, int]:
        device = self.trace.device
        (width, height), (across, down) = device.grid, device.torus
        if self.view.startswith("NoC"):
            return across * (3 if self.is_large else 2), down + 2
        rows = device.dram_banks if self.view == "DRAM load" else height + 1
        return _MARGIN + width * self._pitch, rows + (4 if self.view == "state" else 2)

    def next_view(self) -> None:
        self.view = VIEWS[(VIEWS.index(self.view) + 1) % len(VIEWS)]

    def caption(self) -> tuple[str, str]:
        unit = "%" if self.is_large else "tenths"
        scales = {
            "state": "c: next view",
            "peak L1": f"{unit} of {byte_size(max(self.trace.ending.l1_peak_bytes))}",
            "utilisation": f"{unit} of the run",
        }
        return f"Chip: {self.view}", scales.get(self.view, "over the run")

    def move_at(self, x: int, y: int) -> Move | None:
        if self.view not in VIEWS[:3] or x < _MARGIN or y < self._grid_top:
            return None
        column, row = (x - _MARGIN) // self._pitch, y - self._grid_top
        return partial(self.cursor.choose_core, self._corner[0] + column, self._corner[1] + row)

    def draw(self, width: int, height: int) -> list[Text]:
        device = self.trace.device
        match self.view:
            case "state":
                return self._states(width, height)
            case "peak L1":
                peaks = self.trace.ending.l1_peak_bytes
                shares = np.array(peaks) / max(1, *peaks)
                note = f"this core: {byte_size(peaks[self.cursor.core])}"
            case "utilisation":
                shares = self.trace.activity_cycles[:, :, WORK].max(axis=1) / max(1, self.trace.cycles)
                note = "by busiest processor"
            case "DRAM load":
                return self._banks(width, height, self._bank_bytes / device.bank_bytes_per_cycle)
            case _:
                return self._links(VIEWS[-2:].index(self.view), width, height)
        return self._grid(lambda core: self._heat_cell(shares[core]), [Text(note, MUTED)], width, height)

    def _grid(self, cell: Callable[[int], Cell], notes: list[Text], width: int, height: int) -> list[Text]:
        """The cores around the chosen one, as many as fit, and then as many notes as fit."""
        device = self.trace.device
        chosen = device.coordinates(self.cursor.core)
        self._grid_top = int(height > device.grid[1] + 1 or height < device.grid[1])
        room = max(1, (width - _MARGIN) // self._pitch), max(1, height - self._grid_top)
        columns, rows = (_page(*each) for each in zip(chosen, room, device.grid, strict=True))
        self._corner = columns.start, rows.start
        numbers = "".join(f"{x:^3} " if self.is_large else f"{x % 10} " for x in columns)
        lines = [Text(" " * _MARGIN + numbers, MUTED)] * self._grid_top
        for y in rows:
            cells = [(f"{y:>2}", MUTED)]
            for x in range(columns.start, columns.stop + 1):
                edge = "[" if (x, y) == chosen else "]" if (x - 1, y) == chosen else " "
                cells.append((edge, f"bold {TEXT}"))
                cells += cell(y * device.grid[0] + x) if x in columns else []
            lines.append(runs(cells))
        return lines + [Text()] * (len(lines) + len(notes) < height) + notes

    def _states(self, width: int, height: int) -> list[Text]:
        lanes = np.arange(self.trace.host).reshape(-1, LANES)[:, :L1]
        ranks = _RANKS[self.trace.activity[self.history.doing(lanes, self.cursor.position.event)]]
        kernels = np.stack(
            [ranks[:, READER], ranks[:, UNPACK : PACK + 1].min(axis=1), ranks[:, WRITER]], axis=1
        )
        shown = kernels if self.is_large else kernels.min(axis=1, keepdims=True)
        glyph = "▆" if self.is_large else "■"
        marks = [(glyph if self.has_colour else LETTERS[name], COLOURS[name]) for name in _TELLING]
        legend = [Text()]
        for rank in np.unique(shown).tolist():
            entry = Text.assemble(
                ("■" if self.has_colour else marks[rank][0], marks[rank][1]), f" {_TELLING[rank]} "
            )
            if legend[-1].cell_len + entry.cell_len - 1 > width:
                legend.append(Text())
            legend[-1] += entry
        for line in legend:
            line.rstrip()
            line.stylize_before(MUTED)
        key = [Text("each core: reader, compute, writer", MUTED)] if self.is_large else []
        by_core = shown.tolist()
        return self._grid(lambda core: [marks[rank] for rank in by_core[core]], key + legend, width, height)

    def _heat_cell(self, share: float) -> Cell:
        if not share:
            return [(" · " if self.is_large else "·", FAINT)]
        if self.is_large:
            return [
                (f"{min(share, 1) * 100:>3.0f}", f"{BACKGROUND} on {heat(share)}" if self.has_colour else "")
            ]
        return [(_tenths(share), f"bold {heat(share)}")]

    @cached_property
    def _bank_bytes(self) -> Column:
        return bank_bytes(self.trace)

    @cached_property
    def _link_bytes(self) -> Counter[Link]:
        return link_bytes(self.trace)

    def _banks(self, width: int, height: int, busy_cycles: np.ndarray) -> list[Text]:
        shares, room = busy_cycles / max(1, self.trace.cycles), max(1, width - 13)
        lines = []
        for bank in sorted(np.argsort(-shares, kind="stable")[:height].tolist()):
            filled = round(min(shares[bank], 1) * room)
            bar = [("▆" * filled, heat(shares[bank])), ("·" * (room - filled), FAINT)]
            lines.append(Text.assemble((f"bank {bank:>2} ", MUTED), *bar, f" {shares[bank]:>4.0%}"))
        return [*lines, Text(), Text(f"{byte_size(self._bank_bytes.sum())} in all", MUTED)]

    def _links(self, noc: int, width: int, height: int) -> list[Text]:
        """The torus, on which each router has a link along x and a link along y."""
        device, pitch = self.trace.device, 3 if self.is_large else 2
        capacity = device.link_bytes * max(1, self.trace.cycles)
        chosen = device.positions[noc][self.cursor.core]
        room = max(1, width // pitch), max(1, height)
        columns, rows = (_page(*each) for each in zip(chosen, room, device.torus, strict=True))
        lines = []
        for y in rows:
            cells = []
            for x in columns:
                for axis, arrow in enumerate("←↑" if noc else "→↓"):
                    share = self._link_bytes[Link(noc, x, y, axis)] / capacity
                    glyph = "·" if not share else arrow if self.has_colour else _tenths(share)
                    style = f"bold {heat(share)}" if share else FAINT
                    cells.append((glyph, f"{style} reverse" if (x, y) == chosen else style))
                cells.append((" " * (pitch - 2), ""))
            lines.append(runs(cells))
        most = max((size for link, size in self._link_bytes.items() if link.noc == noc), default=0)
        scale = runs((_tenths(tenth / 10), heat(tenth / 10)) for tenth in range(10))
        return [*lines, Text(f"busiest link: {most / capacity:.0%}", MUTED), scale + Text(" tenths", MUTED)]


def _tenths(share: float) -> str:
    return str(min(9, int(share * 10)))


def _page(chosen: int, room: int, count: int) -> range:
    start = max(0, min(chosen // room * room, count - room))
    return range(start, min(count, start + room))
