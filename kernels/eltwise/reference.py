"""What the result should be."""

from typing import Any

import numpy as np

from tilesim import bounds, paged

from .kernels import Job
from .params import INTEGERS, ON_MATRIX_UNIT, OPERATORS, prepared_format


@np.errstate(all="ignore")
def bounded(job: Job, given: list[Any], formats: list[str], wide: bool) -> bounds.Bounded:
    """NumPy's result, and the kernels' steps on intervals, with the padding that shares their exponents."""
    params, out = job.params, job.out.tensor
    width, sides = out.shape[-1], []
    given += [np.full((1, 1), params.scalar)] * (params.scalar is not None)
    for number, (values, functions) in enumerate(
        zip(given, (params.a_functions, params.b_functions), strict=False)
    ):
        if values.shape[-1] == width and number < len(job.inputs):
            values = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, -width % 16)])
        held = bounds.hull(
            bounds.stored(values.reshape(-1, values.shape[-1]), formats[number]).reshape(values.shape)
        )
        for function in functions:
            values, held = function.exact(values), function.bound(held, wide)
        sides.append((values, bounds.packed(held, prepared_format(formats[number])) if functions else held))

    exact, held = sides[0]
    scale = None
    if params.is_binary:
        operator, (second, held_second) = OPERATORS[params.op][1], sides[1]
        scale = (
            abs(exact) + abs(second) if params.op in ("add", "sub", "rsub") and not params.functions else None
        )
        exact = operator(exact, second)
        if job.on_matrix_unit:
            held = ON_MATRIX_UNIT[params.op](held, held_second)
            if params.op == "mul" and not wide:  # each of the first three phases rounds too
                held = held.widened(3 * 2.0**-8 * held.magnitude)
        else:
            held = bounds.function(np.positive, bounds.arithmetic(operator, held, held_second))
        held = paged.in_dst(held, wide)
    for function in params.functions:
        exact, held = function.exact(exact), function.bound(held, wide)
    if out.format in INTEGERS:
        rounded = (lambda x: np.floor(x + 0.5)) if out.format == "uint16" else np.trunc
        exact = (
            rounded(exact if params.is_binary else held.low).astype(np.int64).astype(out.format).astype(float)
        )
        held, scale = bounds.hull(exact), None
    else:
        held = bounds.packed(
            paged.in_dst(held, out.format == "float32") if not params.is_binary else held, out.format
        )
    own = np.s_[..., :width]
    return bounds.Bounded(
        exact[own], held.map(lambda end: end[own]), scale=None if scale is None else scale[own]
    )
