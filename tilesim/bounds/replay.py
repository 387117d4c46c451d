"""A product summed on the host by the card's own rules, for where no tolerance can tell right from wrong."""

from collections.abc import Iterable, Sequence

import numpy as np

from tilesim import numerics
from tilesim.bounds.intervals import Array
from tilesim.chip import DeviceSpec
from tilesim.numerics import FIDELITY_PHASES, TILE, format_named

FEWEST_VALUES = 256  # a tile with fewer is always replayed, since its error can be small by luck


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
) -> Array:
    """What Dst holds after `left @ right`, for stored operands of whole tiles, or for stacks of them.

    `steps` cuts the tiles of K into runs. The packer adds each in L1 but the last, which reloads that sum.
    """
    number_format, phases = format_named(format), FIDELITY_PHASES[math_fidelity]
    held = format_named("float32" if fp32_dest_acc_en else "float16" if format == "float16" else "bfloat16")
    left, right = left.astype(np.float32, copy=False), right.astype(np.float32, copy=False)

    def summed(total: Array, tiles: Iterable[int]) -> Array:
        for tile in tiles:
            inner = slice(tile * TILE, (tile + 1) * TILE)
            total += numerics.matmul(left[..., inner], right[..., inner, :], phases, *[number_format] * 2)
            if held.name == "bfloat16":
                numerics.round_to_bfloat16(total)
            elif held.name == "float16":
                total[...] = total.astype(np.float16)
        return total

    *earlier, last = steps or [range(left.shape[-1] // TILE)]
    partial = np.zeros((*left.shape[:-1], right.shape[-1]), np.float32)
    for step in earlier:
        data = numerics.pack_elements(partial + summed(np.zeros_like(partial), step), held)
        partial = numerics.decode_elements(data, held).reshape(partial.shape)
    return summed(partial, last)


def tile_products(left: Array, right: Array) -> Array:
    """What each tile of K adds to `left @ right`, along a first axis."""
    count = len(right) // TILE
    return np.asarray(left.reshape(len(left), count, TILE).swapaxes(0, 1) @ right.reshape(count, TILE, -1))


def padded(matrix: Array) -> Array:
    """The matrix with zeros after it, up to whole tiles."""
    extra = [(0, -side % TILE) for side in matrix.shape]
    return np.pad(matrix, extra) if any(after for _, after in extra) else matrix
