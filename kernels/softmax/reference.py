"""SciPy's softmax, how far rounding can take the kernels from it, and their own steps by the card's rules."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import tilesim as ts
from tilesim import bounds

if TYPE_CHECKING:
    from . import Params

Array = NDArray[Any]

FAST_EXP_ERROR = 0.04
LOST = 1e-30  # an exponential below this may be flushed to zero


def work_out(device: ts.DeviceSpec, params: "Params", x: Array, mask: Array | None) -> bounds.Bounded:
    from scipy.special import softmax

    rows, columns = (1, *params.shape)[-2:]
    added = np.zeros((1, 1, 1)) if mask is None else mask
    added = np.broadcast_to(added[:, None], x.reshape(len(added), -1, rows, columns).shape).reshape(
        -1, columns
    )
    reference = softmax(x.reshape(-1, columns) * (params.scale or 1) + added, axis=1)

    stored, scale = bounds.stored(x.reshape(-1, columns), params.format), np.array([[params.scale or 1]])
    scale = bounds.stored(scale, "bfloat16")
    units = bounds.Units(device, params.math_fidelity, params.fp32_dest_acc_en)
    # An error in a logit is a relative error in its exponential, and the sum has its terms' mean error.
    logits = stored * scale.astype(np.float64)
    exact = softmax(logits + added, axis=1)
    slack = units.error() * (2 * abs(logits) + abs(logits).max(axis=1, keepdims=True) + 1)
    growth = np.exp(slack + params.math_approx_mode * FAST_EXP_ERROR)
    summing = units.error(-(-columns // 32)) + 2 * units.error()
    growth = growth * (exact * growth).sum(axis=1, keepdims=True) * np.exp(2 * summing)
    return units.expect(
        reference.reshape(params.shape),
        bounds.Interval(np.where(exact < LOST, 0, exact / growth), exact * growth),
        params.output_format or params.format,
        ((columns - 1) % 32 + 1) / columns / 8,
        partial(_replay, units, params, stored, scale, added),
    )


def _replay(units: bounds.Units, params: "Params", x: Array, scale: Array, mask: Array) -> Array:
    x = units.combine("mul", x, scale) if params.scale or params.mask else units.copy(x)
    x = units.combine("add", x, mask) if params.mask else x
    x = units.combine("sub", x, units.reduce("max", x)) if params.numeric_stable else x
    exps = units.function("exp_tile", x, 1, approx=params.math_approx_mode)
    return units.combine("mul", exps, units.function("recip_tile", units.reduce("sum", exps)))
