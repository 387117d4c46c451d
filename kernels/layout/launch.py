"""What the programs of all the changes share."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tilesim as ts
from tilesim import paged

IN, SCRATCH, MAP, OUT = 0, 1, 2, 16
TILE, FACE = 32, 16


def launch(
    session: ts.Session,
    work: Mapping[tuple[int, int], Any],
    reader: Any,
    compute: Any,
    writer: Any,
    buffers: list[ts.Buffer],
    wide: bool = False,
) -> int:
    """Run kernels that each take their core's part of the work, and give the number of cores."""
    program = ts.Program(
        "layout", reader=reader, compute=compute, writer=writer, buffers=buffers, fp32_dest_acc_en=wide
    )
    loaded = session.load(program)
    loaded.wait(loaded.submit("layout", group=list(work), args=[ts.PerCore(work)]))
    loaded.stop()
    return len(work)


def element_bytes(tensor: ts.Tensor) -> int:
    if tensor.format.endswith("_b"):
        raise ts.InputError(
            "bad_value", f"This change cuts tiles apart, which {tensor.format} does not allow."
        )
    return tensor.page_bytes // (TILE * TILE if tensor.layout == "tile" else tensor.shape[-1])


def through_dst(tensor: ts.Tensor) -> bool:
    """Whether its values are too wide for the source registers."""
    return tensor.format.endswith("32")


def in_tile(row: Any, column: Any) -> Any:
    """Where an element is stored in its tile, which is four faces of 16 by 16."""
    return (row % TILE // FACE * 2 + column % TILE // FACE) * FACE * FACE + row % FACE * FACE + column % FACE


def positions(tensor: ts.Tensor) -> NDArray[np.int64]:
    """Where each element is stored, counting elements through the pages in order."""
    if tensor.layout != "tile":
        return np.arange(np.prod(tensor.shape)).reshape(tensor.shape)
    rows, columns = np.ogrid[: tensor.shape[-2], : tensor.shape[-1]]
    pages = paged.page_grid(tensor.shape)[..., rows // TILE, columns // TILE]
    return np.asarray(pages * TILE * TILE + in_tile(rows, columns))
