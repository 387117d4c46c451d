"""What a sweep varies, and the points that their product makes."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple, Self

from pydantic import Field, model_validator

from tilesim.documents import Document, Origin, dotted, parse_value, validate
from tilesim.errors import InputError, suggest
from tilesim.limits import SWEEP_POINTS
from tilesim.workload.job import texts_in, with_setting
from tilesim.workload.params import Params

_VARIABLE = ("params", "device", "seed")


class Axis(NamedTuple):
    key: str
    values: list[Any]
    origin: Origin | None


class _Range(Params):
    first: int | float = Field(alias="from")
    last: int | float = Field(alias="to")
    step: int | float | None = None
    times: float | None = Field(default=None, gt=1)

    @model_validator(mode="after")
    def _reaches_its_end(self) -> Self:
        if self.step is not None and self.times is not None:
            raise ValueError("give `step` or `times`, not both.")
        if self.times is not None and not 0 < self.first <= self.last:
            raise ValueError("with `times`, `from` must be above 0 and no more than `to`.")
        step = 1 if self.step is None else self.step
        if step == 0 or (self.last - self.first) * step < 0:
            raise ValueError(f"steps of {step:g} never get from {self.first:g} to {self.last:g}.")
        return self

    def values(self) -> list[int | float]:
        """Worked out in decimal, so that steps of 0.1 land on 0.3 and include the end."""
        first, last, step, times = (
            Decimal(str(number or 0)) for number in (self.first, self.last, self.step or 1, self.times)
        )
        steps = (last / first).ln() / times.ln() if times else (last - first) / step
        count = int(steps + Decimal("1e-12")) + 1
        SWEEP_POINTS.check(count, "the number of values")
        exact = (first * times**index if times else first + step * index for index in range(count))
        return [int(value) if value == int(value) else float(value) for value in exact]


def with_varied(document: Document, options: Iterable[str]) -> Document:
    """A sweep file with an axis for each `key=values` of `--vary`."""
    for option in options:
        origin = Origin(f"--vary {option}")
        key, equals, text = (part.strip() for part in option.partition("="))
        if not equals:
            raise InputError("usage", f"{origin}: expected KEY=VALUES, such as params.dense=64,128,256.")
        values = parse_value(f"[{text}]", origin.source)
        if len(values) == 1 and (isinstance(values[0], list) or _is_range(values[0])):
            values = values[0]
        if str(document.origins.get(("sweep", key))).startswith("--vary"):
            raise InputError("usage", f"{origin}: {key} is varied twice. List all its values in one --vary.")
        document = document.with_value(("sweep", key), values, origin)
        document = replace(document, typed=document.typed | set(texts_in(values)))
    return document


def axes_of(document: Document) -> list[Axis]:
    axes = list({axis.key: axis for axis in _axes_in(document.section("sweep"), "")}.values())
    if not axes:
        example = "sweep: {params.dense: [64, 128, 256]}"
        raise document.error(("sweep",), "missing_key", f"say what to vary, such as `{example}`.")
    for axis, (keys, origin) in itertools.product(axes, document.origins.items()):
        if origin.source.startswith("--set") and axis.key in (dotted(keys[:n]) for n in range(len(keys) + 1)):
            message = f"the sweep varies {axis.key}, which would undo this. Use --vary in place of --set."
            raise InputError("usage", f"{origin}: {message}")
    with document.blaming("sweep"):
        SWEEP_POINTS.check(math.prod(len(axis.values) for axis in axes), "the number of points")
    return axes


def points_of(document: Document, axes: list[Axis]) -> Iterator[tuple[dict[str, Any], Document]]:
    """Each combination of values, with the workload file that it makes. The last axis varies fastest."""
    base = document.without("sweep")
    base = replace(base, origins={keys: at for keys, at in base.origins.items() if keys[:1] != ("sweep",)})
    # `device` is set before `device.grid`, or it would undo it.
    outer_first = sorted(axes, key=lambda axis: axis.key.count("."))
    for values in itertools.product(*(axis.values for axis in axes)):
        settings = {axis.key: value for axis, value in zip(axes, values, strict=True)}
        point = base
        for axis in outer_first:
            point = with_setting(point, axis.key, settings[axis.key], axis.origin)
        yield settings, point


def _axes_in(section: Document, above: str) -> Iterator[Axis]:
    for name, written in section.data.items():
        key = above + name
        if (root := key.partition(".")[0]) not in _VARIABLE:
            advice = (
                f"Did you mean 'params.{key}'?" if root == key != "workload" else suggest(root, _VARIABLE)
            )
            raise section.error((name,), "unknown_key", f"a sweep varies params, device or seed. {advice}")
        if _is_range(written):
            numbers = validate(_Range, section.section(name))
            with section.blaming(name):
                values: list[Any] = numbers.values()
        elif isinstance(written, Mapping):
            yield from _axes_in(section.section(name), f"{key}.")
            continue
        else:
            values = written if isinstance(written, list) else [written]
        if written is None or not values:
            raise section.error((name,), "bad_value", "expected a list of values, or {from, to, step}.")
        yield Axis(key, values, section.origin((name,)))


def _is_range(written: Any) -> bool:
    return isinstance(written, Mapping) and any(key in written for key in ("from", "to", "step", "times"))
