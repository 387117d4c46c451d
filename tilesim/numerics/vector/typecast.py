"""Conversions between formats within Dst, as Metalium's typecast kernels make them."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.numerics.formats import Format
from tilesim.numerics.vector.function import FLOAT, VectorFunction

_ROUNDED = "float32", "bfloat16"  # the unpacker and the packer make any other change between floats


@cache
def typecast(source: Format, target: Format) -> VectorFunction:
    """The packer does the rest of a conversion to a block float or to float16."""
    is_free = not (source.is_integer or target.is_integer or (source.name, target.name) == _ROUNDED)

    def convert(values: NDArray[Any]) -> Any:
        if target.is_integer:
            return _to_integers(values if source.is_integer else _whole(values, target), target)
        if target.name == "float32" or not (source.is_integer or target.name == "bfloat16"):
            return values
        fractions, exponents = np.frexp(values.astype(np.float32).astype(np.float64))
        kept = _away(fractions * 256) if source.is_integer else np.rint(fractions * 256)
        return np.ldexp(kept / 256, exponents)

    takes, gives = (format.name if format.is_integer else FLOAT for format in (source, target))
    return VectorFunction("typecast_tile", convert, 0 if is_free else "typecast", takes=takes, gives=gives)


def _whole(values: NDArray[Any], target: Format) -> Any:
    values = np.where(np.isnan(values), np.copysign(np.inf, values), values)
    if target.name == "uint16":
        return _away(values)
    if target.element_bytes == 1:
        return np.where(np.abs(values) < 2**31, np.trunc(values), 0)
    limits = np.iinfo(target.name)
    return np.trunc(values).clip(limits.min, limits.max)


def _to_integers(values: NDArray[Any], target: Format) -> Any:
    """Only uint16 saturates. The others wrap round as they are stored."""
    return values.clip(0, 65535) if target.name == "uint16" else values


def _away(values: NDArray[Any]) -> Any:
    return np.trunc(values + np.copysign(0.5, values))
