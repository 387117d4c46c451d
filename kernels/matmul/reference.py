"""What the product should be."""

from typing import Any

import numpy as np

import tilesim as ts
from tilesim import bounds, paged
from tilesim.blocked import Plan

from .params import Params


def expect(
    device: ts.DeviceSpec, params: Params, plan: Plan, left: ts.Banded, right: ts.Banded, bias: Any
) -> bounds.Expectation:
    """A plain product is screened quickly. Any other is NumPy's, within the card's own order of sums."""
    wide = plan.fp32_dest_acc_en
    arithmetic: dict[str, Any] = {"format": params.format, "math_fidelity": params.math_fidelity}
    arithmetic |= {"fp32_dest_acc_en": wide, "steps": () if params.strategy == "naive" else plan.steps}
    is_plain = params.batch == len(set(params.formats)) == 1 and not (params.bias or params.activation)
    if is_plain and (params.packer_l1_acc or params.strategy == "naive"):
        return bounds.Product(left, right, device, **arithmetic)
    if params.bias and params.packer_l1_acc:  # the packer adds the last step too
        arithmetic["steps"] = [*plan.steps, range(0)]

    @np.errstate(all="ignore")
    def work_out() -> bounds.Bounded:
        a, b = left().astype(float), right().astype(float)
        lefts, rights = map(_as_stored, (a, b), params.formats)
        rights = np.broadcast_to(rights, (*lefts.shape[:-2], *rights.shape[-2:]))
        summed = bounds.replay(lefts, rights, device, packer_l1_acc=params.packer_l1_acc, **arithmetic)
        exact, held = a @ b, bounds.hull(summed)
        if params.bias:
            row = _as_stored(bias, params.bias)[:1]
            exact, held = exact + bias, paged.in_dst(bounds.add(held, bounds.hull(row)), wide)
        if params.activation:
            exact, held = params.activation.exact(exact), params.activation.bound(held, wide)
        held = bounds.packed(held, params.format).map(lambda end: end[..., : params.m, : params.n])
        return bounds.Bounded(
            exact, held, scale=None if params.activation else np.maximum(abs(exact), params.k**0.5)
        )

    return bounds.Enclosure((*left.shape[:-1], params.n), work_out)


def _as_stored(values: Any, format: str) -> Any:
    padded = np.pad(values, [(0, 0)] * (values.ndim - 2) + [(0, -side % 32) for side in values.shape[-2:]])
    return bounds.stored(padded.reshape(-1, padded.shape[-1]), format).reshape(padded.shape)
