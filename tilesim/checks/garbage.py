"""Which bytes hold nothing that a kernel meant to put there, and what becomes of them in a tile."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.checks.clocks import Access
from tilesim.checks.report import Finding
from tilesim.numerics import TILE, Format
from tilesim.numerics.layout import FACE

Mask = NDArray[np.bool_]

_ELEMENTS = TILE * TILE
_EXPONENTS = _ELEMENTS // FACE
_FACES = 2, 2, FACE, FACE


class Origin(NamedTuple):
    code: str
    place: str
    ignored: Collection[str] = ()  # by the buffer that it lay in
    pushed: Access | None = None  # the push that handed it to a consumer
    used: Access | None = None  # the first read of it
    race: Finding | None = None  # between two writes, if that is what spoilt it
    advice: str = ""  # that suits that read


class Garbage(NamedTuple):
    """Bad bytes in a range, or bad elements in a tile. With no mask, all of them are."""

    origin: Origin
    mask: Mask | None = None

    def spread(self, size: int) -> Mask:
        return np.ones(size, np.bool_) if self.mask is None else self.mask

    def part(self, start: int, end: int) -> Garbage | None:
        mask = self.mask
        return self if mask is None or end - start == len(mask) else garbage_in(self.origin, mask[start:end])


def garbage_in(origin: Origin, mask: Mask) -> Garbage | None:
    return Garbage(origin, mask) if np.count_nonzero(mask) else None


def either(first: Garbage | None, second: Garbage | None) -> Garbage | None:
    if first is None or second is None:
        return first or second
    return Garbage(
        first.origin, None if first.mask is None or second.mask is None else first.mask | second.mask
    )


def elements_of(mask: Mask, number_format: Format) -> Mask:
    """From a tile's bad bytes to its bad elements."""
    if number_format.element_bytes:
        stored = mask.view(f"u{number_format.element_bytes}") != 0
    else:
        exponents, rest = mask[:_EXPONENTS], mask[_EXPONENTS:]
        stored = exponents.repeat(FACE) | rest.repeat(_ELEMENTS // len(rest))
    tile: Mask = stored.reshape(_FACES).swapaxes(1, 2).reshape(TILE, TILE)
    return tile


def bytes_of(tile: Mask, number_format: Format) -> Mask:
    """The bytes that hold any of these elements, or an exponent that one of them shares."""
    stored = tile.reshape(2, FACE, 2, FACE).swapaxes(1, 2).ravel()
    if number_format.element_bytes:
        size = number_format.element_bytes
        return np.multiply(stored, int.from_bytes(b"\1" * size), dtype=f"u{size}").view(np.bool_)
    groups = _EXPONENTS, number_format.tile_bytes - _EXPONENTS
    return np.concatenate([stored.reshape(number, -1).any(axis=1) for number in groups])


@cache
def corner_bytes(rows: int, columns: int, number_format: Format) -> Mask:
    """The bytes of a tile that its first rows and columns depend on."""
    tile = np.zeros((TILE, TILE), np.bool_)
    tile[:rows, :columns] = True
    return bytes_of(tile, number_format)
