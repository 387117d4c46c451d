"""A row of a profile, as it would be called on the device and in the formats that are asked about."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from math import isqrt, prod
from typing import Any, NamedTuple

from tilesim.chip import DeviceSpec
from tilesim.numerics import FUNCTIONS, TILE, format_named
from tilesim.predict.attributes import Attributes, UnsupportedError
from tilesim.predict.profile import Operand, Row
from tilesim.predict.shards import output_shard

Settings = dict[str, Any]

# TT-NN's names for functions of the vector unit, where they are not those of its calls.
_FUNCTIONS = {
    "neg": "negative",
    "maximum": "unary_max",
    "minimum": "unary_min",
    "clamp_tss": "clamp",
    "hardtanh": "clamp",
    "logical_not_unary": "logical_not",
    "rsub": "rsub_unary",
    "power_iterative": "power",
}
_WITH_FAST_FORM = "exp", "gelu", "sigmoid", "tanh", "sqrt", "rsqrt"
_SCALARS = {"clamp": 2, "softplus": 2} | dict.fromkeys(
    ("power", "elu", "leaky_relu", "relu_max", "relu_min"), 1
)


class Job(NamedTuple):
    """A workload of the library. If its `params` do not fit the device, those named `free` are left to it."""

    workload: str
    params: Settings
    free: tuple[str, ...] = ()


class Changes(NamedTuple):
    format: str | None = None
    weight_format: str | None = None
    math_fidelity: str | None = None
    context: int | None = None


class Scenario(NamedTuple):
    device: DeviceSpec
    changes: Changes


@dataclass(frozen=True)
class Call:
    row: Row
    device: DeviceSpec
    changes: Changes

    @property
    def attributes(self) -> Attributes:
        if "ATTRIBUTES" not in self.row.cells:
            raise UnsupportedError("The row has no ATTRIBUTES.")
        return self.row.attributes

    @property
    def is_reshard(self) -> bool:
        return "reshard" in self.row.op.lower()

    @cached_property
    def inputs(self) -> list[Operand]:
        """One that is sharded like the output has the same shards, unless the operation is to change them."""
        out, shards = self.row.operands("OUTPUT")[:1], chain(self.row.input_shards, repeat(None))
        inputs = []
        for tensor, shard in zip(self._operands("INPUT"), shards, strict=False):
            is_alike = all((tensor.shape, tensor.sharding) == (each.shape, each.sharding) for each in out)
            keeps_shards = is_alike and not self.is_reshard
            inputs.append(tensor._replace(shard_shape=output_shard(self.row) if keeps_shards else shard))
        return inputs

    @cached_property
    def outputs(self) -> list[Operand]:
        """An operation that lists none works in place."""
        if not self.row.operands("OUTPUT"):
            return self.inputs[:1]
        first, *others = self._operands("OUTPUT")
        return [first._replace(shard_shape=output_shard(self.row)), *others]

    def first(self, count: int) -> list[Operand]:
        if len(self.inputs) < count:
            raise UnsupportedError(f"The row has {len(self.inputs)} of its {count} inputs.")
        return self.inputs[:count]

    @property
    def math_fidelity(self) -> str:
        given = self.row.cells.get("MATH FIDELITY") or self.attributes["math_fidelity"].name
        return self.changes.math_fidelity or given or "HiFi4"

    @property
    def fp32_dest_acc_en(self) -> bool:
        return self.attributes["fp32_dest_acc_en"].flag()

    def ran(self, kernel: str) -> bool:
        """Whether that pattern is in the name of one of its kernels."""
        return any(
            re.search(kernel, text) for name, text in self.row.cells.items() if name.endswith("SOURCE")
        )

    def storage(self, tensor: Operand) -> Settings:
        """The parameters of a `paged.Storage`."""
        if tensor.sharding and tensor.memory == "dram":
            raise UnsupportedError("Only a product's weights are simulated as shards in DRAM.")
        stored = {"format": tensor.format, "layout": tensor.layout, "memory": tensor.memory}
        return stored | ({"shard_shape": self.shard_shape(tensor)} if tensor.sharding else {})

    def array(self, tensor: Operand) -> Settings:
        return {"shape": tensor.shape, **self.storage(tensor)}

    def shard_shape(self, tensor: Operand) -> tuple[int, int]:
        """A tensor whose shards are unknown, or are too many for the device, is cut evenly."""
        unit, given = TILE if tensor.layout == "tile" else 1, tensor.shard_shape
        down, across = prod(tensor.shape[:-2]) * -(-tensor.shape[-2] // unit), -(-tensor.shape[-1] // unit)
        if given and -(-down * unit // given[0]) * -(-across * unit // given[1]) <= self.device.core_count:
            return given
        cores = min(self.row.count("CORE COUNT") or self.device.core_count, self.device.core_count)
        rows = {"height": cores, "width": 1}.get(tensor.sharding) or min(down, isqrt(cores))
        return -(-down // rows) * unit, -(-across // (cores // rows)) * unit

    def _operands(self, side: str) -> list[Operand]:
        operands = self.row.operands(side)
        if not operands:
            raise UnsupportedError("The row lists no tensors.")
        return [each._replace(format=self._format(each)) for each in operands]

    def _format(self, tensor: Operand) -> str:
        given, wanted = format_named(tensor.format), self.changes.format
        if not wanted or given.is_integer:
            return given.name
        return wanted if tensor.layout == "tile" or format_named(wanted).element_bytes else "bfloat16"


def functions(attribute: Attributes) -> list[Settings]:
    """The parameters of a `paged.Function` for each that the attribute lists."""
    return [
        _function(name, numbers)
        for name, numbers in attribute.calls()
        if name not in ("typecast", "identity")
    ]


def _function(name: str, numbers: list[float]) -> Settings:
    if name == "relu6":
        return {"name": "relu_max", "scalars": [6]}
    plain = name.removesuffix("_sfpu").removesuffix("_approx")
    plain = _FUNCTIONS.get(plain, plain)
    if plain in _WITH_FAST_FORM:  # the last parameter asks for it, after sigmoid's vector mode
        return {"name": plain, "approx": name.endswith("_approx") or numbers[-1:] == [1]}
    if f"{plain}_tile" not in FUNCTIONS:
        raise UnsupportedError(f"The function {name} is not simulated.")
    count = _SCALARS.get(plain, int("unary" in plain))
    return {"name": plain, "scalars": [max(-3e38, min(number, 3e38)) for number in numbers[:count]]}
