"""What a workload hands back: what the device computed, and how to judge it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from tilesim.bounds import Expectation
from tilesim.errors import InputError
from tilesim.host.banded import Banded
from tilesim.workload.verification import Verdict, as_numbers, verify


@dataclass(frozen=True, eq=False)
class Outcome:
    """A run is verified when `abs(result - reference) <= tolerance` everywhere, and zeros would have failed.

    The first three may each be an array, a SciPy sparse matrix, a function that returns one, or a `Banded`;
    a timing-only run calls neither. `tolerance` is one absolute bound, or a bound for each element,
    with NaN where none is known. A reference from `tilesim.bounds` brings its own tolerance.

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
        if isinstance(self.reference, Expectation):
            object.__setattr__(self, "tolerance", self.reference.tolerance)
        if not isinstance(self.facts, Mapping):
            raise InputError("bad_workload", "An Outcome's facts must map names to values.")
        if not isinstance(self.tables, Mapping) or not all(
            _holds(rows, Mapping) for rows in self.tables.values()
        ):
            raise InputError("bad_workload", "An Outcome's tables must map names to lists of dictionaries.")
        if not _holds(self.advice, str):
            raise InputError("bad_workload", "An Outcome's advice must be a list of sentences.")

    def verified(self) -> bool:
        """Whether the result is right, as `tilesim run` judges it."""
        return not judge(self)[1].problem


def judge(outcome: Outcome, spoilt: Sequence[int] = ()) -> tuple[Any, Verdict]:
    """The result, which is left in bands if it came so, and the verdict on it."""

    def value_of(name: str) -> Any:
        value = getattr(outcome, name)
        is_whole = not isinstance(value, (Banded, Expectation) if name == "reference" else Banded)
        return as_numbers(value, name) if is_whole else value

    result, reference = value_of("result"), value_of("reference")
    tolerance = None if isinstance(reference, Expectation) else value_of("tolerance")
    return result, verify(result, reference, tolerance, spoilt)


def _holds(items: object, kind: type) -> bool:
    return isinstance(items, list | tuple) and all(isinstance(item, kind) for item in items)
