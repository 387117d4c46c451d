"""SciPy's attention, how far rounding can take the kernels from it, and their steps by the card's rules."""

from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import tilesim as ts
from tilesim import bounds

from .plan import Plan, Task

Array = NDArray[Any]

FAST_EXP_ERROR = 0.04
_BAND = 256  # queries whose weights are held at once


class Partial(NamedTuple):
    maxima: Array
    sums: Array
    totals: Array


def work_out(plan: Plan, device: ts.DeviceSpec, *given: Array) -> bounds.Bounded:
    params, given = plan.params, tuple(each.reshape(-1, *each.shape[2:]) for each in given)
    formats = params.format, *[params.kv_format or params.format] * 2
    stored = [
        bounds.stored(each.reshape(-1, params.head_size), format).reshape(each.shape)
        for each, format in zip(given, formats, strict=True)
    ]
    (reference, _), (exact, sizes) = _attend(plan, *given), _attend(plan, *stored)

    # Errors in the weights are relative, and add up by chance. Each rescaling may lean the same way.
    units = bounds.Units(device, params.math_fidelity, params.fp32_dest_acc_en)
    weights = (
        units.error(plan.depth) + units.error(plan.k_chunk) + (params.score_exp == "fast") * FAST_EXP_ERROR
    )
    rescaling = (plan.k_chunks + 2) * (units.error() + 2**-7)
    last_keys, last_values = ((size - 1) % 32 + 1 for size in (params.sequence, params.head_size))
    return units.expect(
        reference,
        bounds.hull(exact).widened(4 * weights * sizes + rescaling * (sizes + abs(exact))),
        params.format,
        np.sqrt(last_keys / params.sequence * last_values / params.head_size) / 8,
        lambda: Replay(plan, units, *stored).result(),
        scale=sizes.reshape(reference.shape),
    )


def _attend(plan: Plan, q: Array, k: Array, v: Array) -> tuple[Array, Array]:
    """The result as one matrix, and the norm of each value's terms."""
    from scipy.special import softmax

    results, sizes = [], []
    for matrix, queries in enumerate(q):
        keys, values = (each[matrix // plan.group].astype(np.float64) for each in (k, v))
        for top in range(0, len(queries), _BAND):
            scores = queries[top : top + _BAND] @ keys.T * plan.scale
            if plan.causal:
                scores[~np.tri(len(scores), len(keys), top, bool)] = -np.inf
            weights = softmax(scores, axis=1)
            results.append(weights @ values)
            sizes.append(np.sqrt(np.square(weights) @ np.square(values)))
    return np.vstack(results), np.vstack(sizes)


class Replay:
    def __init__(self, plan: Plan, units: bounds.Units, q: Array, k: Array, v: Array) -> None:
        self.plan, self.units, self.q, self.k, self.v = plan, units, q, k, v
        self.narrow = partial(units.pack, format="bfloat16")

    def result(self) -> Array:
        plan, units, result = self.plan, self.units, np.empty(self.q.shape)
        for rank in range(0, len(plan.cores), plan.parts):
            for team in zip(*map(plan.tasks, range(rank, rank + plan.parts)), strict=True):
                _, sums, totals = self._gathered(team, 0)
                factors = self.narrow(units.function("recip_tile", units.reduce("sum", sums)))
                result[team[0].matrix, 32 * team[0].top :][: len(totals)] = units.combine(
                    "mul", totals, factors
                )
        return result.reshape(-1, plan.params.head_size)

    def _gathered(self, team: tuple[Task, ...], part: int) -> Partial:
        units, (first, *later) = self.units, team[part].chunks
        own = reduce(partial(self._step, team[part]), later, self._step(team[part], None, first))
        for sender in self.plan.route(part)[0]:
            other = Partial(*(self.narrow(units.copy(each)) for each in self._gathered(team, sender)))
            own = self._rescaled(own, self._rescaled(other, np.maximum(own.maxima, other.maxima)))
        return own

    def _step(self, task: Task, earlier: Partial | None, chunk: int) -> Partial:
        plan, units, top, left = self.plan, self.units, 32 * task.top, 32 * chunk * self.plan.k_chunk
        keys, values = (
            each[task.matrix // plan.group, left:][: 32 * plan.k_chunk] for each in (self.k, self.v)
        )
        scores = units.matmul(self.q[task.matrix, top:][: 32 * plan.q_chunk], keys.T)
        if plan.causal:
            scores[~np.tri(len(scores), len(keys), top - left, bool)] = -np.inf
        maxima = units.reduce("max", scores)
        maxima = np.maximum(maxima, earlier.maxima) if earlier else maxima
        is_fast = plan.params.score_exp == "fast"
        weights = units.function("exp_tile", units.combine("sub", scores, maxima), plan.scale, approx=is_fast)
        first, *others = np.hsplit(np.pad(weights, [(0, 0), (0, -len(keys) % 32)]), -(-len(keys) // 32))
        sums = reduce(lambda held, tile: units.pack(tile, onto=held), others, first)
        new = Partial(maxima, sums, self.narrow(units.matmul(weights, values)))
        return self._rescaled(earlier, new) if earlier else new

    def _rescaled(self, old: Partial, new: Partial | Array) -> Partial:
        """`old` under new maxima, added to the rest of a new result if there is one."""
        units, (maxima, sums, totals) = self.units, new if isinstance(new, Partial) else (new, None, None)
        factors = self.narrow(
            units.function("exp_tile", units.combine("sub", old.maxima, maxima), self.plan.scale)
        )
        return Partial(
            maxima,
            units.pack(units.combine("mul", old.sums, factors), onto=sums),
            self.narrow(units.combine("mul", old.totals, factors), onto=totals),
        )
