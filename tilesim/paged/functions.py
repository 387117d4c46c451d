"""A function of one tile as a parameter: its call in a kernel, its true values, and its bounds."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from tilesim import bounds
from tilesim.api import Compute
from tilesim.errors import suggest
from tilesim.numerics import FUNCTIONS, VectorFunction
from tilesim.workload.params import Params

_BY_NAME = {
    name.removesuffix("_tile"): function
    for name, function in FUNCTIONS.items()
    if name.endswith("_tile") and function.tiles == 1 and function.takes in ("float", "any")
}
_USUAL_SCALARS = {"exp": (1.0,), "softplus": (1.0, 20.0), "elu": (1.0,), "round": (0.0,)}
_NEED_POSITIVE = {"recip", "sqrt", "rsqrt", "log", "log1p", "power"}
_TURNS_AT = {"gelu": -0.7517915247, "gelu_tanh": -0.7524614221, "silu": -1.2784645428}
_PACKERS_RELU = replace(FUNCTIONS["relu_tile"], name="the packer's relu", cost=0)


class Function(Params):
    """A call of the vector unit on one tile, written as `gelu` or as `{name: power, scalars: [3]}`."""

    name: str
    """The call's name, without `_tile`."""
    scalars: tuple[float, ...] = ()
    """The numbers that it takes."""
    approx: bool = False
    """Whether to take its fast form, if it has one."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        given = {"name": given} if isinstance(given, str) else given
        if isinstance(given, dict) and isinstance(given.get("name"), str):
            name = given["name"].lower()
            given = {**given, "name": name, "scalars": given.get("scalars") or _USUAL_SCALARS.get(name, ())}
        return given

    @model_validator(mode="after")
    def _exists(self) -> Self:
        if self.name not in _BY_NAME:
            raise ValueError(f"there is no function {self.name!r}. {suggest(self.name, _BY_NAME)}")
        if len(wanted := _BY_NAME[self.name].scalars) != len(self.scalars):
            raise ValueError(f"{self.name} takes the scalars [{', '.join(wanted)}].")
        return self

    @property
    def needs_positive(self) -> bool:
        """Whether it is finite only for positive values."""
        return self.name in _NEED_POSITIVE

    def apply(self, k: Compute, tiles: int, *, fused: bool = False) -> None:
        """Run it on the first tiles of Dst. A relu that is `fused` into packing them takes no time."""
        function = _PACKERS_RELU if fused and self.name == "relu" else self._form
        for tile in range(tiles):
            k.apply_function(function, tile, *self.scalars)

    def exact(self, x: NDArray[Any]) -> NDArray[np.float64]:
        """Its true values."""
        return np.asarray(_BY_NAME[self.name].compute(x, *self.scalars), np.float64)

    def bound(self, x: bounds.Interval, fp32_dest_acc_en: bool) -> bounds.Interval:
        """What Dst can hold after it, from an interval as narrow as rounding leaves."""
        scalars = [float(np.float32(scalar)) for scalar in self.scalars]
        values = bounds.function(
            lambda end: self._form.compute(end, *scalars), x, _TURNS_AT.get(self.name, 0)
        )
        return in_dst(values, fp32_dest_acc_en)

    @property
    def _form(self) -> VectorFunction:
        function = _BY_NAME[self.name]
        return function.approximate if self.approx and function.approximate else function


def in_dst(x: bounds.Interval, fp32_dest_acc_en: bool) -> bounds.Interval:
    """What Dst can hold of a result. A 16-bit one may round it or cut it."""
    return x if fp32_dest_acc_en else bounds.packed(x, "bfloat16", float16=True)
