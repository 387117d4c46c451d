"""A device as data: its specification, the presets and the layout of its torus."""

from tilesim.chip.load import PRESETS, DeviceLike, load_device
from tilesim.chip.spec import Coordinates, DeviceSpec
from tilesim.chip.topology import Link, Topology, nearest_cores

__all__ = [
    "PRESETS",
    "Coordinates",
    "DeviceLike",
    "DeviceSpec",
    "Link",
    "Topology",
    "load_device",
    "nearest_cores",
]
