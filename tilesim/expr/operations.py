"""The operations that an expression is made of, and what each means in NumPy."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Unary(NamedTuple):
    """`cost` names a timing of the vector unit. The function is monotonic on each side of `turns_at`."""

    function: Callable[[Array], Array]
    cost: str
    turns_at: float | None = None


class Binary(NamedTuple):
    function: Callable[[Any, Any], Array]
    call: str
    cost: str
    symbol: str = ""
    commutes: bool = False


def _special(name: str) -> Callable[[Array], Array]:
    def function(x: Array) -> Array:
        from scipy import special

        return np.asarray(getattr(special, name)(x))

    return function


_sigmoid, _normal_cdf = _special("expit"), _special("ndtr")

UNARY = {
    "abs": Unary(np.abs, "simple", turns_at=0),
    "erf": Unary(_special("erf"), "erf"),
    "exp": Unary(np.exp, "exp"),
    "gelu": Unary(lambda x: x * _normal_cdf(x), "gelu", turns_at=-0.7517915247),
    "log": Unary(np.log, "log"),
    "negative": Unary(np.negative, "simple"),
    "recip": Unary(np.reciprocal, "recip"),
    "relu": Unary(lambda x: np.maximum(x, 0), "simple"),
    "rsqrt": Unary(lambda x: 1 / np.sqrt(x), "rsqrt"),
    "sigmoid": Unary(_sigmoid, "sigmoid"),
    "silu": Unary(lambda x: x * _sigmoid(x), "silu", turns_at=-1.2784645428),
    "sqrt": Unary(np.sqrt, "sqrt"),
    "square": Unary(np.square, "simple", turns_at=0),
    "tanh": Unary(np.tanh, "tanh"),
}

BINARY = {
    "add": Binary(np.add, "add_binary_tile", "binary", "+", commutes=True),
    "sub": Binary(np.subtract, "sub_binary_tile", "binary", "-"),
    "mul": Binary(np.multiply, "mul_binary_tile", "binary", "*", commutes=True),
    "div": Binary(np.divide, "div_binary_tile", "recip", "/"),
    "maximum": Binary(np.maximum, "binary_max_tile", "maximum", commutes=True),
    "minimum": Binary(np.minimum, "binary_min_tile", "maximum", commutes=True),
}

REDUCTIONS: dict[str, Callable[..., Array]] = {"sum": np.sum, "max": np.max}


@np.errstate(all="ignore")
def apply(op: str, *operands: Any) -> Array:
    """A unary or binary operation, element by element."""
    return UNARY[op].function(*operands) if op in UNARY else BINARY[op].function(*operands)
