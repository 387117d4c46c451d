"""A product summed on the host by the card's own rules, for where no tolerance can tell right from wrong."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from tilesim import numerics
from tilesim.bounds.intervals import Array
from tilesim.chip import DeviceSpec
from tilesim.numerics import TILE, format_named

FEWEST_VALUES = 256  # a tile with fewer is always replayed, since its error can be small by luck

_WHOLE = format_named("float32")  # it holds the values of any other format
_COLUMNS = 8  # of tiles, which are summed together


@np.errstate(all="ignore")
def replay(
    left: Array,
    right: Array,
    device: DeviceSpec,
    *,
    format: str = "bfloat16",
    math_fidelity: str = "HiFi4",
    fp32_dest_acc_en: bool = False,
    steps: Sequence[range] = (),
    packer_l1_acc: bool = True,
) -> Array:
    """What Dst holds after `left @ right`, for stored operands of whole tiles, or for stacks of them.

    `steps` cuts the tiles of K into runs. The packer adds each in L1 but the last, which reloads that sum.
    Without `packer_l1_acc` every run reloads it, through the source registers.
    """
    arithmetic = numerics.Arithmetic.of(device.architecture, math_fidelity, fp32_dest_acc_en, [format])
    held = format_named("float32" if fp32_dest_acc_en else "float16" if format == "float16" else "bfloat16")
    *earlier, last = steps or [range(left.shape[-1] // TILE)]

    def summed(lefts: Array, rights: Array) -> Array:
        """For a row of pages, and some columns of them."""
        width, partial = rights.shape[1], None
        for step in [*earlier, last]:
            dst, inner = numerics.Dst(arithmetic, width), slice(step.start, step.stop)
            if partial and (step is last or not packer_l1_acc):
                for index, page in enumerate(np.frombuffer(partial, np.uint8).reshape(width, -1)):
                    dst.copy(index, page, held, unpack_to_dest=packer_l1_acc)
                partial = None
            if step:
                operands = lefts[inner].tobytes(), _WHOLE, rights[inner].tobytes(), _WHOLE
                dst.matmul(0, *operands, 1, width, len(step))
            partial = dst.pack(0, _WHOLE, width) if step is last else dst.pack(0, held, width, onto=partial)
        assert partial
        return np.hstack(list(numerics.decode_tiles(partial, _WHOLE)))

    sums = np.empty((*left.shape[:-1], right.shape[-1]), np.float32)
    for matrix in np.ndindex(left.shape[:-2]):
        lefts, rights = _pages(left[matrix]), _pages(right[matrix])
        for row, column in product(range(len(lefts)), range(0, rights.shape[1], _COLUMNS)):
            place = np.s_[row * TILE : (row + 1) * TILE, column * TILE : (column + _COLUMNS) * TILE]
            sums[matrix][place] = summed(lefts[row], rights[:, column : column + _COLUMNS])
    return sums


def _pages(matrix: Array) -> Array:
    """The bytes of each tile, by row and column."""
    pages = numerics.encode_tiles(numerics.to_tiles(matrix), _WHOLE)
    return pages.reshape(len(matrix) // TILE, -1, _WHOLE.tile_bytes)


def tile_products(left: Array, right: Array) -> Array:
    """What each tile of K adds to `left @ right`, along a first axis."""
    count = len(right) // TILE
    return np.asarray(left.reshape(len(left), count, TILE).swapaxes(0, 1) @ right.reshape(count, TILE, -1))


def padded(matrix: Array) -> Array:
    """The matrix with zeros after it, up to whole tiles."""
    extra = [(0, -side % TILE) for side in matrix.shape]
    return np.pad(matrix, extra) if any(after for _, after in extra) else matrix
