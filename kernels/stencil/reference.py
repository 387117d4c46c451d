"""What the field should be after its steps."""

import numpy as np
from numpy.typing import NDArray

import tilesim as ts
from tilesim import bounds

from .blocks import EAST, NORTH, SOUTH, WEST
from .kernels import COLUMNS, ROWS

Array = NDArray[np.float64]

_SMALLEST = 2.0**-126  # anything less is flushed to zero
_FEW_STEPS = 8  # over more, what one product added can fade faster than the field


def expect(start: Array, stencil: Array, pages: Array, steps: int, device: ts.DeviceSpec) -> bounds.Enclosure:
    """`stencil` has the weights around the centre, and `pages` has them as the kernels multiply them."""

    def work_out() -> bounds.Bounded:
        from scipy.ndimage import correlate

        field, error, has_underflow = start, abs(bounds.stored(start, "bfloat16") - start), False
        for _ in range(steps):
            sizes = correlate(abs(field) + error, abs(stencil), mode="constant")
            field = correlate(field, stencil, mode="constant")
            error = correlate(error, abs(stencil), mode="constant")
            error += bounds.product_rounding(sizes, sizes**2, 3, "HiFi3")  # three terms in a group
            error += 2.0**-8 * (abs(field) + error) + 8 * _SMALLEST  # the packer rounds to bfloat16
            has_underflow |= 0 < abs(field).max() < 64 * _SMALLEST
        return bounds.Bounded(
            field,
            bounds.hull(field).widened(error),
            underflowed=has_underflow,
            faintest=_faintest(field, stencil) if steps <= _FEW_STEPS else 0,
            replayed=lambda: _replayed(start, pages, steps, device),
        )

    return bounds.Enclosure(start.shape, work_out)


def _faintest(field: Array, stencil: Array) -> float:
    """About what the least of the products across a tile's edge adds."""
    edge, weights = min((side - 1) % 32 + 1 for side in field.shape), abs(stencil[stencil != 0])
    if edge < 8 or not field.any():  # so few values can all be small
        return 0
    return float(weights.min() / weights.sum() * np.sqrt(edge * np.square(field).mean()))


def _replayed(start: Array, pages: Array, steps: int, device: ts.DeviceSpec) -> Array:
    """The kernels' six products for each tile, in their order, by the card's rules."""
    (height, width), (down, across) = start.shape, (-(-side // 32) for side in start.shape)
    field = np.zeros((32 * (down + 2), 32 * (across + 2)), np.float32)  # with a border of tiles
    inside = np.s_[32 : 32 + height, 32 : 32 + width]
    field[inside] = bounds.stored(start, "bfloat16")
    tiles = field.reshape(down + 2, 32, across + 2, 32).swapaxes(1, 2)
    own, weights = (
        tiles[1:-1, 1:-1],
        np.broadcast_to(pages[:, None, None], (len(pages), down, across, 32, 32)),
    )
    products = [
        (weights[ROWS], own),
        (own, weights[COLUMNS]),
        (weights[NORTH], tiles[:-2, 1:-1]),
        (weights[SOUTH], tiles[2:, 1:-1]),
        (tiles[1:-1, :-2], weights[WEST]),
        (tiles[1:-1, 2:], weights[EAST]),
    ]
    lefts, rights = zip(*products, strict=True)
    for _ in range(steps):
        left, right = (
            np.concatenate(lefts, -1, dtype=np.float32),
            np.concatenate(rights, -2, dtype=np.float32),
        )
        sums = bounds.replay(left, right, device, math_fidelity="HiFi3", fp32_dest_acc_en=True)
        low, high = bounds.packed(bounds.hull(sums.swapaxes(1, 2).reshape(32 * down, -1)), "bfloat16")
        field[inside] = np.where(low == high, low, 0)[:height, :width]  # they differ where it is flushed
    return field[inside].astype(np.float64)
