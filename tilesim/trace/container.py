"""The bytes of a trace file.

A signature and the format's version are followed by chunks. A chunk is three little-endian 32-bit words
(the sizes of its label and its body, and a checksum), a JSON label and a zlib body. The checksum is the
CRC-32 of every label and body so far, so a lost or misplaced chunk is noticed as a changed one is. A label
gives the chunk's `name` and its unpacked `bytes`. Readers skip unknown chunks, columns and keys.

    header   JSON: the device, each table's columns, and each kind of event with the meaning of its details
    texts    a JSON list of strings, which tables refer to by their place among all such strings
    a table  such as `events` or `transfers`: signed integers, column by column. The label gives `rows` and
             each column's width. A column holds every row's lowest byte, then every row's next, and so on
    values   the bytes of pushed pages
    ending   JSON: the outcome, the cycles, each core's peak L1, and any error. It comes last

An event has a `lane` (six for each core: reader, unpack, math, pack, writer and L1; then the host's), a
`kind`, the cycle of its `end`, a source `site` and three details. A processor's event begins where its
previous one ended. Causes are stored before their effects, so the viewer sorts stably by `end`.
"""

import json
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.trace.schema import VERSION

Column = NDArray[np.int64]
Table = dict[str, Column]

SIGNATURE = b"\x89tilesim trace\r\n"
LAST_CHUNK = "ending"
_VERSION = struct.Struct("<I")
_FRAME = struct.Struct("<III")
_WIDTHS = (1, 2, 4, 8)
_LONGEST_LABEL = 2**16
_READ_BYTES = 2**24


class UnreadableError(Exception):
    """Says what is wrong with a file, in words that can follow its name."""


def damaged(how: str) -> UnreadableError:
    return UnreadableError(f"is damaged: {how}. Record it again")


class ChunkWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._checksum = 0
        file.write(SIGNATURE + _VERSION.pack(VERSION))

    def write_json(self, name: str, content: dict[str, Any] | list[str]) -> None:
        self.write({"name": name}, json.dumps(content).encode(), content if isinstance(content, list) else [])

    def write_table(self, name: str, columns: Iterable[str], cells: list[int]) -> None:
        """Write the rows that `cells` lists end to end, column by column."""
        names = list(columns)
        table = _as_int64(cells).reshape(-1, len(names))
        widths = [_width(column) for column in table.T.copy()]
        # A column's lowest bytes come first, then its next lowest, since those compress far better.
        planes = table.view(np.uint8).reshape(len(table), len(names), 8)
        body = b"".join(planes[:, column, :width].T.tobytes() for column, width in enumerate(widths))
        label = {"name": name, "rows": len(table), "columns": dict(zip(names, widths, strict=True))}
        self.write(label, body, cells)

    def write(self, label: dict[str, Any], body: bytes, source: list[Any] | bytearray) -> None:
        """Write a chunk, and empty the `source` that it was made from."""
        head, packed = json.dumps({**label, "bytes": len(body)}).encode(), zlib.compress(body, 1)
        checksum = zlib.crc32(packed, zlib.crc32(head, self._checksum))
        chunk = _FRAME.pack(len(head), len(packed), checksum) + head + packed
        self._file.flush()
        # Python takes no Ctrl-C between these three lines, so no rows are lost or written twice.
        del source[:]
        self._checksum = checksum
        self._file.write(chunk)


def _as_int64(cells: list[int]) -> Column:
    try:
        return np.fromiter(cells, "<i8", len(cells))
    except OverflowError:  # a kernel may wait for any number at all
        return np.array([max(-(2**63), min(cell, 2**63 - 1)) for cell in cells], "<i8")


def _width(column: Column) -> int:
    reach = max(int(column.max()), -int(column.min()) - 1)
    return next(width for width in _WIDTHS if reach < 2 ** (8 * width - 1))


class Chunk(NamedTuple):
    name: str
    size: int  # of the body, once it is unpacked
    label: dict[str, Any]
    packed: bytes

    def body(self) -> bytes:
        try:
            body = zlib.decompressobj().decompress(self.packed, self.size + 1)
        except (zlib.error, OverflowError):
            raise damaged(f"a chunk of {self.name} cannot be unpacked") from None
        if len(body) != self.size:
            raise damaged(f"a chunk of {self.name} is not the size that it claims")
        return body

    def json(self) -> Any:
        return _parsed(self.body())

    @property
    def rows(self) -> int:
        rows, widths = self.label.get("rows"), self.label.get("columns")
        if not (
            type(rows) is int
            and isinstance(widths, dict)
            and widths
            and all(type(width) is int and width in _WIDTHS for width in widths.values())
            and rows * sum(widths.values()) == self.size
        ):
            raise damaged(f"a chunk of {self.name} does not match its label")
        return rows

    def columns(self) -> dict[str, NDArray[np.signedinteger]]:
        rows, planes = self.rows, np.frombuffer(self.body(), np.uint8)
        columns = {}
        for name, width in self.label["columns"].items():
            own, planes = planes[: rows * width], planes[rows * width :]
            columns[name] = own.reshape(width, rows).T.copy().view(f"<i{width}").ravel()
        return columns


def read_chunks(file: BinaryIO) -> Iterator[Chunk]:
    """Every chunk of a whole file, checked and still packed."""
    signature = file.read(len(SIGNATURE))
    if not signature:
        raise UnreadableError("is empty")
    if not SIGNATURE.startswith(signature):
        raise UnreadableError("is not a tilesim trace. `tilesim run FILE --trace OUT` records one")
    (version,) = _VERSION.unpack(_read(file, _VERSION.size))
    if version > VERSION:
        raise UnreadableError(
            f"has trace format {version}, and this tilesim reads up to format {VERSION}. Upgrade tilesim"
        )
    if version < 1:
        raise damaged("it has no format version")
    checksum, name = 0, ""
    while name != LAST_CHUNK:
        head_size, packed_size, expected = _FRAME.unpack(_read(file, _FRAME.size))
        if head_size > _LONGEST_LABEL:
            raise damaged("a chunk's label is too long")
        head, packed = _read(file, head_size), _read(file, packed_size)
        checksum = zlib.crc32(packed, zlib.crc32(head, checksum))
        if checksum != expected:
            raise damaged("a checksum is wrong")
        match _parsed(head):
            case {"name": str(name), "bytes": int(size)} as label if size >= 0 and name.isidentifier():
                yield Chunk(name, size, label, packed)
            case _:
                raise damaged("a chunk has no name or size")
    if file.read(1):
        raise damaged("something follows its end")


def _read(file: BinaryIO, size: int) -> bytes:
    pieces = []
    while size:  # in pieces, since a damaged size could be far more than the file holds
        pieces.append(file.read(min(size, _READ_BYTES)))
        if not pieces[-1]:
            raise UnreadableError("is truncated: its end is missing. Copy or record it again")
        size -= len(pieces[-1])
    return b"".join(pieces)


def _parsed(text: bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise damaged("a chunk is not JSON") from None
