"""How the network's code and records are declared to numba."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, Protocol, TypeVar, get_args, get_type_hints

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Record = TypeVar("_Record", covariant=True)

Row = Annotated[int, "a place in a table"]
_NUMBERS = {int: np.int64, float: np.float64, bool: np.bool_, Row: np.uint32}  # unsigned is quicker to index
Numbers = NDArray[np.int64]

# Compiled code allocates nothing, so it can do without reference counts, which would cost more than its work.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: _Function) -> _Function:
    """Let compiled code call the function, which is then compiled into it."""
    return register_jitable(**OPTIONS, forceinline=True)(function)  # type: ignore[no-any-return]


class Table(Protocol[_Record]):
    """A NumPy array of records, as compiled code sees it."""

    def __getitem__(self, row: int, /) -> _Record: ...
    def __len__(self) -> int: ...


def table(record: type, rows: int) -> Any:
    """Zeroed rows of a class that only lists its fields, each a number or another such class."""
    return np.zeros(rows, _layout(record))


def type_of(tables: Any) -> Any:
    """What numba calls a named tuple of `Table`s and `Numbers`."""
    kinds = get_type_hints(tables).values()
    empty = tables(
        *(np.zeros(0, np.int64) if kind == Numbers else table(get_args(kind)[0], 0) for kind in kinds)
    )
    return numba.typeof(empty)


@cache
def _layout(record: type) -> np.dtype[Any]:
    fields = get_type_hints(record, include_extras=True).items()
    return np.dtype([(name, _NUMBERS.get(kind) or _layout(kind)) for name, kind in fields], align=True)
