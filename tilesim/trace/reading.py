"""Opens a trace file, and refuses one whose parts do not fit together."""

import os
from collections import defaultdict
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from tilesim import limits
from tilesim.errors import InputError
from tilesim.text import printable
from tilesim.trace.container import LAST_CHUNK, Chunk, Column, Table, UnreadableError, damaged, read_chunks
from tilesim.trace.device import Device
from tilesim.trace.model import Ending, Trace
from tilesim.trace.schema import BARRIERS, DETAILS, L1, LANES, NONE, TABLES, WAITS, Kind

Model = TypeVar("Model", bound=BaseModel)

_ANY = (-(2**63), 2**63 - 1)


class _Header(BaseModel):
    device: Device


def open_trace(path: str | os.PathLike[str]) -> Trace:
    path = Path(path).expanduser()
    try:
        with path.open("rb") as file:
            chunks: dict[str, list[Chunk]] = defaultdict(list)
            for chunk in read_chunks(file):
                chunks[chunk.name].append(chunk)
        _check_limits(chunks, path)
        return _assemble(printable(path.name), chunks)
    except OSError as error:
        raise InputError("cannot_read", f"Cannot read {path}: {error.strerror or error}.") from None
    except UnreadableError as problem:
        raise InputError("bad_trace", f"{path} {problem}.") from None


def _check_limits(chunks: dict[str, list[Chunk]], path: Path) -> None:
    for table in TABLES:
        rows = sum(chunk.rows for chunk in chunks[table])
        limits.TRACE_ROWS.check(rows, f"The number of {table} in {path}")
    sizes = [chunk.size for each in chunks.values() for chunk in each]
    texts = sum(chunk.size for chunk in chunks["texts"])
    limits.DECOMPRESSED_BYTES.check(max(texts, *sizes), f"The size of a part of {path}")


def _assemble(name: str, chunks: dict[str, list[Chunk]]) -> Trace:
    device = _only(chunks["header"], _Header).device
    ending = _only(chunks[LAST_CHUNK], Ending)
    if len(ending.l1_peak_bytes) != device.core_count:
        raise damaged("its ending is for another device")
    device.name = printable(device.name)
    if ending.error:
        ending.error.code, ending.error.message = map(printable, (ending.error.code, ending.error.message))
    texts = [text for chunk in chunks["texts"] for text in _texts(chunk)]
    tables = {table: _table(table, chunks[table]) for table in TABLES}
    _check_ranges(tables, _ranges(device, tables, len(texts)))
    _check_lanes(tables["events"], device.core_count * LANES)
    return Trace(name, device, ending, texts, tables, chunks["values"])


def _only(chunks: list[Chunk], model: type[Model]) -> Model:
    if len(chunks) != 1:
        raise damaged("it does not have exactly one header")
    try:
        return model.model_validate(chunks[0].json())
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise damaged(f"its {chunks[0].name} has no valid {place or 'content'}") from None


def _texts(chunk: Chunk) -> list[str]:
    texts = chunk.json()
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise damaged("a chunk of texts holds something else")
    return [printable(text) for text in texts]


def _table(name: str, chunks: list[Chunk]) -> Table:
    table = {column: np.empty(sum(chunk.rows for chunk in chunks), np.int64) for column in TABLES[name]}
    filled = 0
    for chunk in chunks:
        stored = chunk.columns()
        for column, cells in table.items():
            if column not in stored:
                raise damaged(f"its {name} have no {column}")
            cells[filled : filled + chunk.rows] = stored[column]
        filled += chunk.rows
    return table


def _ranges(device: Device, tables: dict[str, Table], texts: int) -> dict[str, tuple[int, int]]:
    """The least and the greatest that each sort of number may be."""
    counts = {
        "text": texts,
        "lane": device.core_count * LANES + 1,
        "core": device.core_count,
        "node": device.core_count + device.dram_banks,
        "kind": len(Kind),
        "wait": len(WAITS),
        "barrier": len(BARRIERS),
        "noc": 2,
        "mask": 2**16,
        "tiles": 17,
        "site": len(tables["sites"]["line"]),
        "source": len(tables["sources"]["name"]),
        "program": len(tables["programs"]["owner"]),
        "buffer": len(tables["buffers"]["core"]),
        **dict.fromkeys(("address", "bytes", "pages", "line", "group", "command", "owner"), 2**42),
        **dict.fromkeys(("cycle", "values"), 2**63 - 1),
    }
    ranges = {name: (0, count - 1) for name, count in counts.items()}
    optional = {f"{name}?": (NONE, most) for name, (_, most) in ranges.items()}
    return {**ranges, **optional, "size": (1, limits.L1_BYTES.most)}


def _check_ranges(tables: dict[str, Table], ranges: dict[str, tuple[int, int]]) -> None:
    def check(cells: Column, least: int | Column, most: int | Column, subject: str) -> None:
        if ((cells < least) | (cells > most)).any():
            raise damaged(f"{subject} is out of range")

    for name, table in tables.items():
        for column, meaning in TABLES[name].items():
            check(table[column], *ranges.get(meaning, _ANY), f"a {column} among its {name}")
    events = tables["events"]
    for place, column in enumerate("abc"):
        meanings = [(*DETAILS[kind], "", "", "")[place] for kind in Kind]
        least, most = np.array([ranges.get(meaning, _ANY) for meaning in meanings]).T
        check(events[column], least[events["kind"]], most[events["kind"]], "a detail of an event")


def _check_lanes(events: Table, host: int) -> None:
    kind, lane = events["kind"], events["lane"]
    of_memory = (kind == Kind.LAND) | (kind == Kind.CHANGE_WORD)
    if ((kind >= Kind.LAUNCH) != (lane == host)).any() or (of_memory != (lane % LANES == L1)).any():
        raise damaged("an event is in the wrong lane")
    if (events["a"][kind == Kind.FAULT] == host).any():
        raise damaged("its fault is on no core")
