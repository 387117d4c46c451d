"""What the packer writes to L1 for some tiles of Dst."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.numerics import compiled
from tilesim.numerics.arithmetic import Arithmetic
from tilesim.numerics.codec import Bytes
from tilesim.numerics.formats import ENCODINGS, Format
from tilesim.numerics.layout import Dim, to_faces
from tilesim.numerics.reduction import RESULT
from tilesim.numerics.words import Words
from tilesim.numerics.workers import Pending


class PackFilter(NamedTuple):
    """The packer's ReLU: values up to `threshold` become zero, and those past `ceiling` become that.

    After a reduce it can also give zeros for all but the place of the result.
    """

    threshold: float | None = None
    ceiling: float = np.inf
    reduced: Dim | None = None

    def of(self, values: NDArray[Any]) -> NDArray[Any]:
        if self.reduced:
            place: Any = ..., *RESULT[self.reduced]
            whole, values = values, np.zeros_like(values)
            values[place] = whole[place]
        if self.threshold is None:
            return values
        ceiling = self.ceiling if values.dtype.kind == "f" else min(self.ceiling, np.iinfo(values.dtype).max)
        return np.where(values <= self.threshold, 0, np.minimum(values, values.dtype.type(ceiling)))


def packed(
    tiles: Words,
    format: Format,
    arithmetic: Arithmetic,
    onto: Bytes | Pending | None,
    filter: PackFilter | None,
) -> bytes:
    held = None if onto is None else bytes(onto)
    if held is not None and len(held) != len(tiles) * format.tile_bytes:
        raise ValueError(f"{len(held)} bytes are not {len(tiles)} tiles of {format.name}.")
    if format.is_integer:
        values = tiles.astype(format.element_type)
        pages = to_faces(filter.of(values) if filter else values).ravel()
        return (pages if held is None else pages + np.frombuffer(held, pages.dtype)).tobytes()
    pages = np.empty((len(tiles), format.tile_bytes), np.uint8)
    words = filter.of(tiles.view(np.float32)).view(np.int32) if filter else tiles
    compiled.pack_tiles(pages, words, ENCODINGS[format.name], arithmetic)
    if held is not None:
        compiled.add_in_l1(pages, held, ENCODINGS[format.name])
    return pages.tobytes()
