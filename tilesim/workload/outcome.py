"""What a workload hands back: what the device computed, and how to judge it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from tilesim.errors import InputError
from tilesim.host.banded import Banded
from tilesim.workload.verification import Verdict, as_numbers, verify


@dataclass(frozen=True, eq=False)
class Outcome:
    """A run is verified when `abs(result - reference) <= tolerance` everywhere. NaN never passes.

    The first three may each be an array, a SciPy sparse matrix, a function that returns one, or a `Banded`;
    a timing-only run calls neither. `tolerance` is one absolute bound, or a bound for each element,
    with NaN where none is known.

    The rest appear in the report and its JSON. `facts` maps snake_case names to numbers or text,
    `tables` maps such names to rows that are themselves like `facts`, and `advice` holds sentences.
    """

    result: ArrayLike | Callable[[], ArrayLike]
    reference: ArrayLike | Callable[[], ArrayLike]
    tolerance: ArrayLike | Callable[[], ArrayLike] = 0.0
    _: KW_ONLY
    facts: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, Sequence[Mapping[str, Any]]] = field(default_factory=dict)
    advice: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.facts, Mapping):
            raise InputError("bad_workload", "An Outcome's facts must map names to values.")
        if not isinstance(self.tables, Mapping) or not all(
            _holds(rows, Mapping) for rows in self.tables.values()
        ):
            raise InputError("bad_workload", "An Outcome's tables must map names to lists of dictionaries.")
        if not _holds(self.advice, str):
            raise InputError("bad_workload", "An Outcome's advice must be a list of sentences.")

    def verified(self) -> bool:
        """Whether the result is within the tolerance of the reference, as `tilesim run` judges it."""
        return not judge(self)[1].problem


def judge(outcome: Outcome) -> tuple[Any, Verdict]:
    """The result, which is left in bands if it came so, and the verdict on it."""
    given = {name: getattr(outcome, name) for name in ("result", "reference", "tolerance")}
    values = [
        value if isinstance(value, Banded) else as_numbers(value, name) for name, value in given.items()
    ]
    return values[0], verify(*values)


def _holds(items: object, kind: type) -> bool:
    return isinstance(items, list | tuple) and all(isinstance(item, kind) for item in items)
