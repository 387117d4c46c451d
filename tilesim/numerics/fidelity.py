"""Math fidelity: the matrix unit multiplies a few mantissa bits at a time, in up to four phases.

With each operand split into a high and a low part, the phases add A_hi B_hi, A_lo B_hi, A_hi B_lo and
A_lo B_lo. Every prefix of that sum but the third is a single product of truncated operands.
"""

from collections.abc import Callable

import numpy as np

from tilesim.errors import InputError, suggest
from tilesim.numerics.formats import Format
from tilesim.numerics.rounding import Floats, truncate

FIDELITY_PHASES = {"LoFi": 1, "HiFi2": 2, "HiFi3": 3, "HiFi4": 4}

# The mantissa bits of source registers A and B that the high part holds, and that both parts hold.
_A_HIGH, _A_WHOLE = 4, 9
_B_HIGH, _B_WHOLE = 6, 10

_SPELLINGS = {name.lower(): name for name in FIDELITY_PHASES}


def fidelity_named(name: str) -> str:
    """The fidelity with this name in any case, as `FIDELITY_PHASES` spells it."""
    spelling = str(name).strip().lower()
    if spelling not in _SPELLINGS:
        raise InputError(
            "unknown_fidelity", f"There is no math fidelity '{name}'. {suggest(name, FIDELITY_PHASES)}"
        )
    return _SPELLINGS[spelling]


def matmul(in0: Floats, in1: Floats, phases: int, format0: Format, format1: Format) -> Floats:
    """`in0 @ in1` as the matrix unit computes it, with `in0` in register B and `in1` in register A."""
    return _product(np.matmul, in0, in1, phases, format0, format1)


def multiply(a: Floats, b: Floats, phases: int, format_a: Format, format_b: Format) -> Floats:
    """`a * b` as the matrix unit computes it, with `a` in register A and `b` in register B."""
    return _product(np.multiply, b, a, phases, format_b, format_a)


@np.errstate(all="ignore")
def _product(
    times: Callable[[Floats, Floats], Floats],
    b: Floats,
    a: Floats,
    phases: int,
    format_b: Format,
    format_a: Format,
) -> Floats:
    a_bits = _A_HIGH if phases == 1 else _A_WHOLE
    b_bits = _B_HIGH if phases <= 2 else _B_WHOLE
    if format_a.mantissa_bits > a_bits:
        a = truncate(a, a_bits)
    if format_b.mantissa_bits > b_bits:
        b = truncate(b, b_bits)
    product = times(b, a)
    if phases == 3 and format_a.mantissa_bits > _A_HIGH and format_b.mantissa_bits > _B_HIGH:
        # Take the fourth term away. An infinite operand has no low part, so its products stay as they are.
        np.subtract(
            product, times(_low_part(b, _B_HIGH), _low_part(a, _A_HIGH)), product, where=np.isfinite(product)
        )
    return product


def _low_part(values: Floats, high_bits: int) -> Floats:
    return values - truncate(values, high_bits)
