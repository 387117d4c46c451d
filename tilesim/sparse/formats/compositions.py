"""Storage formats as lists of transformations: the named ones, and reading and composing any list."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from tilesim.errors import InputError, suggest
from tilesim.sparse.formats.space import CSR, Space, illegal
from tilesim.sparse.formats.transformations import TRANSFORMATIONS

Storage = str | Sequence[str | Mapping[str, Any]]

MOST_STEPS = 32


def _csr() -> str:
    return ""


def _coo() -> str:
    return "coalesce(i, j)"


def _ell() -> str:
    return "make_dense(slot), compact_and_pad(k)"


def _dia() -> str:
    return "make_dense(column), skew(k, by=i), compact_and_pad(k)"


def _bcsr(height: int = 32, width: int | None = None) -> str:
    return (
        f"make_dense(column), tile(i, {height}), tile(k, {height if width is None else width}), "
        "permute(ii, kk, i, k), compact_and_pad(kk, per=ii)"
    )


def _sliced_ell(height: int = 32) -> str:
    return f"make_dense(slot), tile(i, {height}), permute(ii, k, i), compact_and_pad(k, per=ii)"


def _block_diagonal(size: int = 32) -> str:
    return (
        f"make_dense(column), tile(i, {size}), tile(k, {size}), "
        "permute(ii, kk, i, k), skew(kk, by=ii), compact_and_pad(kk)"
    )


FORMATS: dict[str, Callable[..., str]] = {
    "csr": _csr,
    "coo": _coo,
    "ell": _ell,
    "dia": _dia,
    "bcsr": _bcsr,
    "sliced_ell": _sliced_ell,
    "block_diagonal": _block_diagonal,
}


class Step(NamedTuple):
    name: str
    args: tuple[str | int, ...]
    keywords: tuple[tuple[str, str | int], ...]

    def __str__(self) -> str:
        arguments = [*map(str, self.args), *(f"{name}={value}" for name, value in self.keywords)]
        return f"{self.name}({', '.join(arguments)})" if arguments else self.name


@dataclass(frozen=True, eq=False)
class Composition:
    steps: tuple[Step, ...]
    relations: tuple[str, ...]
    space: Space

    def __str__(self) -> str:
        return f"[{', '.join(map(str, self.steps))}]"


def compose(storage: Storage) -> Composition:
    """Apply a format's name, or a list of transformations and names, to CSR's space."""
    return _compose(as_text(storage))


def as_text(storage: Storage) -> str:
    """One line for any way of giving a format. Joining also mends `tile(i, 4)` where YAML cut it in two."""
    if isinstance(storage, str):
        return storage.strip().removeprefix("[").removesuffix("]")
    if not isinstance(storage, Sequence):
        raise _unreadable(storage)
    return ", ".join(_mapping_as_text(item) if isinstance(item, Mapping) else str(item) for item in storage)


def _mapping_as_text(item: Mapping[str, Any]) -> str:
    if len(item) != 1:
        raise _unreadable(item)
    ((name, given),) = item.items()
    if isinstance(given, Mapping):
        given = [f"{keyword}={value}" for keyword, value in given.items()]
    elif not isinstance(given, list | tuple):
        given = [] if given is None else [given]
    return f"{name}({', '.join(map(str, given))})"


@lru_cache(maxsize=256)
def _compose(text: str) -> Composition:
    steps = _read_steps(text)
    if len(steps) > MOST_STEPS:
        raise illegal(f"A format has at most {MOST_STEPS} transformations, and this one has {len(steps)}.")
    space, relations = CSR, []
    for number, step in enumerate(steps, 1):
        try:
            after, constraints, changed = TRANSFORMATIONS[step.name](space, *step.args, **dict(step.keywords))
        except InputError as error:
            raise illegal(f"Step {number}, {step}, cannot be applied to {space}: {error}") from None
        image = re.sub(r"\w+", lambda name: name[0] + "'" * (name[0] in changed), str(after))  # noqa: B023
        relations.append(f"{{{space} -> {image}{' | ' * bool(constraints)}{constraints}}}")
        space = after
    if space.guarded:
        raise illegal(
            f"The transformations end at {space} with make_dense's guard in place, so the executor would "
            "search at each point of a dense space. End with compact_and_pad, or compact the innermost loop "
            "per the one outside it, or coalesce those two."
        )
    return Composition(tuple(steps), tuple(relations), space)


_CALL = re.compile(r"\s*([A-Za-z][\w-]*)\s*(?:\(([^()]*)\)\s*)?(?:,|$)")
_ARGUMENT = re.compile(r"\s*(?:(\w+)\s*=\s*)?(?:([-+]?[0-9]{1,18})(?:\.0*)?|['\"]?([A-Za-z][\w-]*)['\"]?)\s*")


def _read_steps(text: str) -> list[Step]:
    """The transformations in `text`, with each format's name replaced by its own."""
    steps: list[Step] = []
    at, text = 0, text.strip()
    while at < len(text):
        call = _CALL.match(text, at)
        if call is None:
            raise _unreadable(text[at:].strip())
        at = call.end()
        step = _read_call(_plain(call[1]), call[2] or "")
        if step.name in FORMATS:
            steps += _read_steps(FORMATS[step.name](*step.args, **dict(step.keywords)))
        else:
            steps.append(step)
    return steps


def _read_call(name: str, arguments: str) -> Step:
    if name not in FORMATS and name not in TRANSFORMATIONS:
        hint = suggest(name, [*FORMATS, *TRANSFORMATIONS])
        raise InputError("unknown_storage", f"There is no storage format or transformation '{name}'. {hint}")
    args, keywords = [], {}
    for argument in arguments.split(",") if arguments.strip() else []:
        parts = _ARGUMENT.fullmatch(argument)
        if parts is None or parts[1] in keywords:
            raise _unreadable(f"{name}({arguments})")
        value: str | int = int(parts[2]) if parts[2] else _plain(parts[3])
        if parts[1]:
            keywords[parts[1]] = value
        else:
            args.append(value)
    step = Step(name, tuple(args), tuple(keywords.items()))
    _check_arguments(step)
    return step


def _check_arguments(step: Step) -> None:
    parameters = inspect.signature(FORMATS.get(step.name) or TRANSFORMATIONS[step.name]).parameters
    signature = inspect.Signature([p for p in parameters.values() if p.name != "space"])
    try:
        for name, value in signature.bind(*step.args, **dict(step.keywords)).arguments.items():
            for item in value if isinstance(value, tuple) else [value]:
                if not isinstance(item, parameters[name].annotation):
                    raise TypeError(
                        f"{name} must be {'a name' if isinstance(item, int) else 'a whole number'}"
                    )
    except TypeError as error:
        usage = f"{step.name}({', '.join(signature.parameters)})"
        raise InputError("bad_storage", f"{step} does not fit {usage}: {error}.") from None


def _plain(word: str) -> str:
    return word.lower().replace("-", "_")


def _unreadable(given: object) -> InputError:
    return InputError(
        "bad_storage",
        f"Cannot read {given!r} as a storage format. Give a name such as dia, "
        "or a list such as [make_dense, skew(k, by=i), compact_and_pad(k)].",
    )
