"""Matrix Market files. SciPy's reader is not used, because it misreads some numbers without a word."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.sparse.files.entries import Entries
from tilesim.sparse.files.market_header import Header, read_header
from tilesim.sparse.files.source import Source
from tilesim.sparse.files.text import (
    Passage,
    as_text,
    check_filler,
    numbers,
    passages,
    quick_entries,
    quoted,
    respelled,
    without_comments,
)

_Table = NDArray[np.float64]
_Integers = NDArray[np.int32]


def read_market(source: Source) -> Entries:
    with as_text(source) as text:
        header, body = read_header(source, passages(source, text))
        nothing = np.empty(0, np.int32)
        parts: list[tuple[NDArray[Any], ...]] = [(nothing, nothing, np.empty(0), nothing)]
        count = 0
        for table, lines in _tables(source, header, body):
            if count + len(table) > header.count:
                cause = f"this is one entry more than the {header.count:,} that line {header.line} declares."
                raise source.error(cause, int(lines[header.count - count]))
            if header.index_names:
                rows, columns = _listed_positions(source, header, table, lines)
            else:
                rows, columns = _array_positions(header, count + np.arange(len(table)))
            values = _values(table[:, len(header.index_names) :])
            kept = values != 0
            parts.append((rows[kept], columns[kept], values[kept], lines[kept]))
            count += len(table)
    if count < header.count:
        raise source.error(f"this declares {header.count:,} entries, but {count:,} follow.", header.line)
    rows, columns, values, lines = map(np.concatenate, zip(*parts, strict=True))
    return Entries(source, header.shape, rows, columns, values, lines, header.mirror)


def _tables(source: Source, header: Header, body: Iterator[Passage]) -> Iterator[tuple[_Table, _Integers]]:
    """Each passage's entries, one to a row, and the lines that they are on."""
    value_names, count = header.value_names, 0
    for first, passage in body:
        check_filler(source, first - count, first)
        written = without_comments(passage).rstrip().rstrip("\x1a").rstrip()
        if not written:
            continue
        texts = respelled(written).split("\n")
        if value_names is None:
            value_names = [] if len(written.lstrip().partition("\n")[0].split()) == 2 else ["value"]
        names = header.index_names + value_names
        table = quick_entries(texts, len(header.index_names), len(value_names))
        if table is not None and len(table) == len(texts):
            lines = np.arange(first, first + len(texts), dtype=np.int32)
        else:
            lines = np.array([line for line, text in enumerate(texts, first) if text.strip()], np.int32)
        if table is None or table.shape != (len(lines), len(names)):
            texts = written.split("\n")
            table = np.array([_entry(source, texts[line - first], line, names) for line in lines.tolist()])
        count += len(table)
        yield table, lines


def _entry(source: Source, text: str, line: int, names: list[str]) -> list[float]:
    entry = numbers(source, text, line)
    if len(entry) != len(names):
        raise source.error(f"expected '{' '.join(names)}', found {quoted(text)}.", line)
    return entry


def _listed_positions(
    source: Source, header: Header, table: _Table, lines: _Integers
) -> tuple[_Integers, _Integers]:
    positions = np.zeros((2, len(table)), np.int32)
    for axis, name in enumerate(header.index_names):
        indices, length = table[:, axis], header.shape[axis]
        wrong = (indices < 1) | (indices > length) | (indices != indices.round())
        if wrong.any():
            index = indices[wrong][0]
            hint = " Matrix Market counts from 1." if index == 0 else ""
            cause = f"{name} {index:.15g} is out of range: the {name}s are 1 to {length}.{hint}"
            raise source.error(cause, int(lines[wrong][0]))
        positions[axis] = indices - 1
    return positions[0], positions[1]


def _array_positions(header: Header, ordinals: NDArray[Any]) -> tuple[_Integers, _Integers]:
    """An array goes down each column in turn, and through the lower triangle only if it has symmetry."""
    size = header.shape[0]
    if header.mirror:
        heights = np.arange(size - (header.mirror < 0), 0, -1)
        ends = heights.cumsum()
        columns = np.searchsorted(ends, ordinals, "right")
        rows = size - (ends[columns] - ordinals)
    else:
        columns, rows = np.divmod(ordinals, size)
    return rows.astype(np.int32), columns.astype(np.int32)


def _values(table: _Table) -> NDArray[Any]:
    if table.shape[1] == 0:
        return np.ones(len(table))
    if table.shape[1] == 2 and table[:, 1].any():
        return np.ascontiguousarray(table).view(np.complex128)[:, 0]
    return table[:, 0]
