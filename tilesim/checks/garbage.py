"""Which bytes hold nothing that a kernel meant to put there, and what becomes of them in a tile."""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tilesim.checks.clocks import Access
from tilesim.checks.report import Finding
from tilesim.numerics import TILE, Format, masks
from tilesim.numerics.layout import FACE, from_faces, to_faces
from tilesim.numerics.masks import Lanes, Mask

EVERY: Mask = -1  # however many there are

_ELEMENTS = TILE * TILE
_EXPONENTS = _ELEMENTS // FACE


class Origin(NamedTuple):
    code: str
    place: str
    ignored: Collection[str] = ()  # by the buffer that it lay in
    pushed: Access | None = None  # the push that handed it to a consumer
    used: Access | None = None  # the first read of it
    race: Finding | None = None  # between two writes, if that is what spoilt it
    advice: str = ""  # that suits that read


class Garbage(NamedTuple):
    """Bad bytes in a range, or bad lanes in a tile."""

    origin: Origin
    mask: Mask = EVERY

    def part(self, start: int, end: int) -> Garbage | None:
        if self.mask == EVERY:
            return self
        return garbage_in(self.origin, masks.part(self.mask, start, end))


def garbage_in(origin: Origin, mask: Mask) -> Garbage | None:
    return Garbage(origin, mask) if mask else None


def mask_of(garbage: Garbage | None) -> Mask:
    return garbage.mask if garbage else 0


def either(first: Garbage | None, second: Garbage | None) -> Garbage | None:
    if first is None or second is None:
        return first or second
    return Garbage(first.origin, first.mask | second.mask)


@lru_cache(256)
def lanes_in(mask: Mask, number_format: Format) -> Lanes:
    """From a tile's bad bytes to its bad lanes."""
    chosen = masks.to_array(mask, number_format.tile_bytes)
    if number_format.element_bytes:
        stored = chosen.view(f"u{number_format.element_bytes}") != 0
    else:
        exponents, rest = chosen[:_EXPONENTS], chosen[_EXPONENTS:]
        stored = exponents.repeat(FACE) | rest.repeat(_ELEMENTS // len(rest))
    return masks.from_array(from_faces(stored))


@lru_cache(256)
def bytes_of(lanes: Lanes, number_format: Format) -> Mask:
    """The bytes that hold any of these lanes, or an exponent that one of them shares."""
    stored = to_faces(masks.to_tile(lanes)).ravel()
    if number_format.element_bytes:
        return masks.from_array(stored.repeat(number_format.element_bytes))
    groups = _EXPONENTS, number_format.tile_bytes - _EXPONENTS
    return masks.from_array(np.concatenate([stored.reshape(number, -1).any(axis=1) for number in groups]))
