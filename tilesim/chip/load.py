"""Turns what a user calls a device (a preset, a file, overrides) into a specification."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from tilesim.chip.spec import DeviceSpec
from tilesim.errors import InputError, suggest

DeviceLike = DeviceSpec | str | os.PathLike[str] | Mapping[str, Any]

_PRESET_FOLDER = Path(__file__).with_name("presets")
PRESETS = tuple(sorted(file.stem for file in _PRESET_FOLDER.glob("*.yaml")))


def load_device(device: DeviceLike = "blackhole", **overrides: Any) -> DeviceSpec:
    """The specification of a preset, a device file or a mapping, with any overrides applied."""
    if isinstance(device, DeviceSpec) and not overrides:
        return device
    return DeviceSpec.model_validate(_merged(_fields_of(device), overrides))


def _fields_of(device: DeviceLike) -> dict[str, Any]:
    if isinstance(device, DeviceSpec):
        return device.model_dump()
    if isinstance(device, Mapping):
        fields = dict(device)
        return _merged(_fields_of(fields.pop("preset")), fields) if "preset" in fields else fields
    if device in PRESETS:
        return _fields_of(_read(_PRESET_FOLDER / f"{device}.yaml"))
    raise InputError("unknown_device", f"There is no device '{device}'. {suggest(device, PRESETS)}")


@functools.cache
def _read(path: Path) -> Mapping[str, Any]:
    return dict(YAML(typ="safe").load(path))


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_sections = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if both_sections else value
    return merged
