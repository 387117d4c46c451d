"""NumPy's norm, how far rounding can take the kernels from it, and their own steps by the card's rules."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import tilesim as ts
from tilesim import bounds, rowwise

from . import exchange

if TYPE_CHECKING:
    from . import Params

Array = NDArray[Any]


def work_out(
    device: ts.DeviceSpec, params: "Params", rows: rowwise.Rows, given: dict[str, Array]
) -> bounds.Bounded:
    x = given["x"] + given.get("residual", 0)
    centred = x if params.rms else x - x.mean(-1, keepdims=True)
    gained = (
        centred / np.sqrt(np.square(centred).mean(-1, keepdims=True) + params.epsilon) * given.get("gain", 1)
    )
    bias, columns = given.get("bias", 0), params.shape[-1]

    formats = dict.fromkeys(("gain", "bias"), params.gamma_format)
    stored = {
        name: bounds.stored(values.reshape(-1, columns), formats.get(name, params.format))
        for name, values in given.items()
    }
    units = bounds.Units(device, params.math_fidelity, params.fp32_dest_acc_en)
    return units.expect(
        gained + bias,
        _enclose(units, params, rows, stored),
        params.output_format or params.format,
        np.sqrt((columns - 1) % 32 + 1) / columns / 4,  # a tile's values may cancel in the mean
        partial(_replay, units, params, rows, stored),
        scale=abs(gained) + abs(bias),
    )


def _enclose(
    units: bounds.Units, params: "Params", rows: rowwise.Rows, stored: dict[str, Array]
) -> bounds.Interval:
    mean: Callable[[Array], Any] = partial(np.mean, axis=1, keepdims=True)
    step, summing = units.error(), units.error(rows.width) + 3 * units.error()
    residual = stored.get("residual", np.zeros(1))
    x, sizes = stored["x"] + residual, abs(stored["x"]) + abs(residual)
    if params.rms:
        centred = bounds.hull(x).widened(step * sizes)
    else:
        centred = bounds.hull(x - mean(x)).widened(2 * step * sizes + summing * mean(sizes))
    least, most = bounds.function(np.square, centred, turns_at=0).map(mean)
    variance = bounds.Interval(least * max(0, 1 - summing), most * (1 + summing))
    scale = bounds.function(lambda v: stored.get("gain", 1) / np.sqrt(v + params.epsilon), variance)
    gained, bias = bounds.arithmetic(np.multiply, centred, scale), stored.get("bias", 0)
    return gained.map(lambda end: end + bias).widened(step * (4 * gained.magnitude + abs(bias)))


def _replay(units: bounds.Units, params: "Params", rows: rowwise.Rows, stored: dict[str, Array]) -> Array:
    def mean(x: Array) -> Array:
        width = 32 * rows.width // rows.parts
        sums = [units.reduce("sum", x[:, left : left + width]) for left in range(0, x.shape[1], width)]
        for side in (side for side in exchange.sides(rows) if side > 1):
            tiles = [np.pad(each, [(0, 0), (0, 31)]) for each in sums]
            sums = [units.reduce("sum", np.hstack(tiles[at : at + side])) for at in range(0, len(sums), side)]
        return units.function("div_unary_tile", sums[0], params.shape[-1])

    x = units.combine("add", stored["x"], stored["residual"]) if params.residual else stored["x"]
    centred = x if params.rms else units.combine("sub", x, mean(x))
    variance = units.function("add_unary_tile", mean(units.combine("mul", centred, centred)), params.epsilon)
    result = units.combine("mul", centred, units.function("rsqrt_tile", variance))
    result = units.combine("mul", result, stored["gain"]) if "gain" in stored else result
    return units.combine("add", result, stored["bias"]) if params.beta else result
