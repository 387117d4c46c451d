"""A device as a trace describes it: the few facts that reading one needs, under names of their own."""

from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, model_validator

from tilesim import limits
from tilesim.chip import Coordinates, DeviceSpec, Topology

_Size = Annotated[int, Field(gt=0, le=2**40)]
_Amount = Annotated[int, Field(ge=0, le=2**40)]
_Rate = Annotated[float, Field(ge=1e-3, le=1e9)]


class Device(BaseModel):
    name: str
    grid: tuple[_Size, _Size]
    clock_ghz: _Rate
    l1_bytes: _Size
    l1_reserved_bytes: _Amount
    link_bytes: _Size
    dram_banks: _Amount
    bank_bytes_per_cycle: _Rate
    dram_read_cycles: _Amount
    dram_write_cycles: _Amount
    torus: tuple[_Size, _Size]
    positions: tuple[list[Coordinates], list[Coordinates]]  # of every core and bank, on each NoC
    spec: dict[str, Any]  # the whole specification of its day, which is compared and never interpreted

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        width, height = self.torus
        if self.core_count > limits.CORES.most or max(self.torus) > 2 * limits.CORES.most:
            raise ValueError("the device is too large")
        for positions in self.positions:
            if len(positions) != self.core_count + self.dram_banks:
                raise ValueError("not every node has a position")
            if not all(0 <= x < width and 0 <= y < height for x, y in positions):
                raise ValueError("a node lies outside the torus")
        return self

    @property
    def core_count(self) -> int:
        return self.grid[0] * self.grid[1]

    @cached_property
    def topology(self) -> Topology:
        return _RecordedTopology(self)

    def coordinates(self, core: int) -> Coordinates:
        return core % self.grid[0], core // self.grid[0]

    def node_name(self, node: int) -> str:
        bank = node - self.core_count
        return f"core {self.coordinates(node)}" if bank < 0 else f"DRAM bank {bank}"

    def microseconds(self, cycles: float) -> float:
        return cycles / (1000 * self.clock_ghz)


class _RecordedTopology(Topology):
    def __init__(self, device: Device) -> None:
        self.width, self.height = device.torus
        self.core_count = device.core_count
        self.positions = list(device.positions)


def describe_device(spec: DeviceSpec, topology: Topology) -> dict[str, Any]:
    return Device(
        name=spec.name,
        grid=spec.grid,
        clock_ghz=spec.clock_ghz,
        l1_bytes=spec.l1_bytes,
        l1_reserved_bytes=spec.l1_reserved_bytes,
        link_bytes=spec.link_bytes,
        dram_banks=spec.dram_banks,
        bank_bytes_per_cycle=spec.dram.bytes_per_cycle,
        dram_read_cycles=spec.dram.read_cycles,
        dram_write_cycles=spec.dram.write_cycles,
        torus=(topology.width, topology.height),
        positions=(topology.positions[0], topology.positions[1]),
        spec=spec.model_dump(mode="json"),
    ).model_dump(mode="json")
