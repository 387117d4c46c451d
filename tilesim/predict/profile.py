"""Reads the operations report of TT-Metalium's profiler."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from tilesim import limits
from tilesim.errors import InputError
from tilesim.numerics import TILE
from tilesim.predict.attributes import Attributes, UnsupportedError

_MOST_TITLE_LINES = 20
_TIME = "DEVICE KERNEL DURATION"
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d\u2013", "''\"\"-")
_NANOSECONDS = {"NS": 1, "US": 1e3, "MS": 1e6}

Shard = tuple[int, int]  # its rows and columns


class Operand(NamedTuple):
    """A tensor of an operation. `sharding` is "height", "width", "block" or, if it is interleaved, empty."""

    shape: tuple[int, ...]
    format: str
    layout: str
    memory: str
    sharding: str
    shard_shape: Shard | None = None  # if it is known

    @property
    def tiles(self) -> tuple[int, int]:
        """Down and across one of its matrices."""
        return -(-self.shape[-2] // TILE), -(-self.shape[-1] // TILE)


@dataclass(frozen=True)
class Row:
    """One call. Its `cells` hold no time, so that no prediction can depend on one."""

    op: str
    measured_ns: float | None
    cells: dict[str, str]
    chip: str = ""
    input_shards: tuple[Shard | None, ...] = ()  # where they are known

    @property
    def kind(self) -> str:
        """Rows of one kind take the same time."""
        return repr((self.cells, self.input_shards))

    @property
    def card(self) -> str | None:
        """The smallest preset that the row could have run on."""
        architecture = self.cells.get("DEVICE ARCH", "").lower()
        if "blackhole" in architecture:
            offered = self.count("AVAILABLE WORKER CORE COUNT")
            return "blackhole_p100" if offered and offered <= 110 else "blackhole"
        return "wormhole" if "wormhole" in architecture else None

    @property
    def is_signpost(self) -> bool:
        return self.cells.get("OP TYPE", "").lower() == "signpost"

    @property
    def attributes(self) -> Attributes:
        return Attributes(self.cells.get("ATTRIBUTES", ""))

    def count(self, column: str) -> int | None:
        return next(
            (int(each) for each in Attributes(self.cells.get(column, "")).numbers if 1 <= each < 2**20), None
        )

    def operands(self, side: str) -> list[Operand]:
        """Those of the "INPUT" or the "OUTPUT"."""
        numbers = sorted(
            {int(found[1]) for name in self.cells if (found := re.match(rf"{side} (\d+) ", name))}
        )
        return [self._operand(f"{side} {number}") for number in numbers if f"{side} {number} X" in self.cells]

    def _operand(self, name: str) -> Operand:
        layout, format, memory = (
            self.cells.get(f"{name} {part}", "").lower() for part in ("LAYOUT", "DATATYPE", "MEMORY")
        )
        if not re.search("tile|row.?major", layout):
            raise UnsupportedError(f"The layout of {name.lower()}, {layout!r}, is not simulated.")
        layout, shape = "tile" if "tile" in layout else "row_major", []
        for axis in "WZYX":
            sizes = [
                int(size) for size in re.findall(r"(\d{1,12})(?:\.0)?", self.cells.get(f"{name} {axis}", ""))
            ]
            if not sizes or not min(sizes):
                raise UnsupportedError(f"The shape of {name.lower()} is missing or empty.")
            padded, logical = sizes[0], sizes[-1]
            unit = TILE if layout == "tile" and axis in "YX" else 1
            shape.append(logical if padded - logical < unit else padded)
        place = re.search(r"(dram|l1)\w*?_(interleaved|height|width|block)", memory)
        if not place:
            raise UnsupportedError(f"The memory of {name.lower()}, {memory!r}, is not simulated.")
        return Operand(
            tuple(shape), format.rpartition(":")[2], layout, place[1], place[2].replace("interleaved", "")
        )


def read_profile(path: Path) -> list[Row]:
    try:
        limits.PROFILE_BYTES.check(path.stat().st_size, f"The size of {path} in bytes")
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            rows = list(_rows(path, iter(lambda: file.readline(limits.LINE_LENGTH.most), "")))
    except OSError as error:
        raise InputError("cannot_read", f"Cannot read {path}: {error.strerror or error}.") from None
    except csv.Error as error:
        raise InputError("bad_profile", f"{path} is not valid CSV: {error}.") from None
    if not rows:
        raise InputError("bad_profile", f"{path} has a header, but no operations.")
    return rows


def _rows(path: Path, lines: Iterator[str]) -> Iterator[Row]:
    for skipped, line in enumerate(islice(lines, _MOST_TITLE_LINES), 1):  # noqa: B007
        delimiter = max(",;\t|", key=line.count)
        header = list(map(_column, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])))
        if "OP CODE" in header:
            break
    else:
        raise InputError(
            "bad_profile",
            f"{path} has no OP CODE column. Give the profiler's ops_perf_results file, as CSV in UTF-8.",
        )
    if "INPUT 0 X" not in header:
        raise InputError(
            "bad_profile",
            f"{path} has no columns for tensors, such as INPUT_0_X. Give the profiler's own file.",
        )
    times = {f"{_TIME} {unit}": scale for unit, scale in _NANOSECONDS.items()} | {_TIME: 1}
    wanted = re.compile(
        r"OP |ATTRIBUTES|MATH FID|CORE COUNT|AVAILABLE|DEVICE ARCH|(IN|OUT)PUT \d|.* KERNEL SOURCE"
    )
    if twice := [name for name in header if header.count(name) > 1 and (name in times or wanted.match(name))]:
        raise InputError("bad_profile", f"{path} has two columns named {twice[0]}.")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    for record in reader:
        cells = {name: text for name, cell in zip(header, record, strict=False) if (text := _plain(cell))}
        place = f"{path}:{skipped + reader.line_num}"
        is_operation = "OP CODE" in cells or re.search(r"\d", cells.get("INPUT 0 X", ""))
        if not is_operation or _column(cells.get("OP CODE", "")) == "OP CODE":  # as where reports were joined
            continue
        if any(map(str.strip, record[len(header) :])):
            raise InputError(
                "bad_profile", f"{place}: the row has {len(record)} cells, and the header {len(header)}."
            )
        time = next(
            (_time(cells[name], place, scale) for name, scale in times.items() if name in cells), None
        )
        kept = {
            name: text
            for name, text in cells.items()
            if wanted.match(name) and not name.startswith("OP TO OP")
        }
        yield Row(cells.get("OP CODE", ""), time, kept, cells.get("DEVICE ID", ""))


def _plain(cell: str) -> str:
    return cell.strip() if cell.isascii() else normalize("NFKC", cell).translate(_QUOTES).strip()


def _column(name: str) -> str:
    """A column's name without what differs between releases and between spreadsheets."""
    return " ".join(re.findall(r"[A-Z0-9]+", _plain(name).upper())).removesuffix(" PAD LOGICAL")


def _time(text: str, place: str, scale: float) -> float | None:
    if text.lower() in ("-", "nan", "na", "n/a", "#n/a", "none", "null"):
        return None
    if scale == 1 and re.fullmatch(
        r"\d{1,3}([,.'\s]\d{3})+", text
    ):  # nanoseconds are whole, so these group digits
        text = re.sub(r"\D", "", text)
    if not re.fullmatch(r"\d{1,18}([.,]\d*)?(e\+?\d{1,2})?", text, re.I):
        raise InputError(
            "bad_profile", f"{place}: the duration {text!r} is not a number. Correct it, or leave it blank."
        )
    return float(text.replace(",", ".")) * scale or None
