"""Turns what a user calls a device (a preset, a file, overrides) into a specification."""

import functools
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tilesim.chip.migration import migrated
from tilesim.chip.spec import DeviceSpec
from tilesim.documents import Document, as_meant, read_document, validate
from tilesim.documents.spelling import squashed
from tilesim.errors import InputError, suggest
from tilesim.limits import CORES, DRAM_BANKS, L1_BYTES, TORUS_SIDE

DeviceLike = DeviceSpec | str | os.PathLike[str] | Mapping[str, Any]

_PRESET_FOLDER = Path(__file__).with_name("presets")
PRESETS = tuple(sorted(file.stem for file in _PRESET_FOLDER.glob("*.yaml")))
DEFAULT_PRESET = "blackhole"


def load_device(device: DeviceLike = DEFAULT_PRESET, **overrides: Any) -> DeviceSpec:
    """The specification of a preset, a device file or a mapping, with any overrides applied.

    A file or a mapping is either complete, or names a `preset` and gives only what differs from it.
    """
    if isinstance(device, DeviceSpec):
        if not overrides:
            return device
        device = device.model_dump()
    if isinstance(device, str) and device in PRESETS and not overrides:
        return _checked_preset(device)
    if isinstance(device, Mapping):
        base = _expanded(Document(device))
    elif isinstance(device, str | os.PathLike):
        base = _named(os.fspath(device), Document({}), None, ())
    else:
        raise InputError(
            "unknown_device", f"A device is a preset's name, a file or a mapping, not {device!r}."
        )
    return _checked(Document(overrides).over(base) if overrides else base)


def device_under(key: str, document: Document) -> DeviceSpec:
    """The device that one key of a document describes."""
    device = document.data.get(key, DEFAULT_PRESET)
    if isinstance(device, Mapping):
        return _checked(_expanded(document.section(key)))
    return _checked(_named(device, document, key, ()))


def _expanded(document: Document, within: tuple[Path, ...] = ()) -> Document:
    """A device's keys, with those that it inherits."""
    if "preset" in document.data:
        return document.without("preset").over(_named(document.data["preset"], document, "preset", within))
    if "die" not in document.data:
        unknown = [key for key in document.data if key not in DeviceSpec.model_fields]
        if unknown:
            advice = suggest(unknown[0], ["preset", *DeviceSpec.model_fields])
            raise document.error((unknown[0],), "unknown_key", f"there is no such key. {advice}")
        message = f"name the device to start from ({', '.join(PRESETS)}), or give every key of a device."
        raise document.error(("preset",), "missing_key", message)
    return document


def _named(name: object, referrer: Document, key: str | None, within: tuple[Path, ...]) -> Document:
    """The keys of the preset or file that `referrer` names. `within` lists the files that led here."""
    keys = (key,) if key else ()
    if not isinstance(name, str | os.PathLike):
        raise referrer.error(keys, "unknown_device", f"expected a preset or a file. {suggest(name, PRESETS)}")
    name = os.fspath(name)
    for preset in PRESETS:
        if squashed(preset) == squashed(name):
            return _preset(preset)
    path = referrer.locate(name)
    if not os.path.isfile(path):
        if path.suffix:
            raise referrer.error(keys, "cannot_read", f"There is no device file {path}.")
        advice = suggest(name.lower(), PRESETS)
        raise referrer.error(keys, "unknown_device", f"There is no device '{name}'. {advice}")
    if path.resolve() in within:
        raise referrer.error(keys, "bad_device", f"{path} is its own preset.")
    document = read_document(path)
    named = replace(document, data={"name": path.stem, **document.data})
    return _expanded(named, (*within, path.resolve()))


@functools.cache
def _preset(name: str) -> Document:
    # Without origins, a clash between a preset and an override is blamed on the user's own line.
    return Document(_expanded(read_document(_PRESET_FOLDER / f"{name}.yaml")).data)


@functools.cache
def _checked_preset(name: str) -> DeviceSpec:
    return _checked(_preset(name))


def _checked(document: Document) -> DeviceSpec:
    document = migrated(document, _preset)
    spec = validate(DeviceSpec, replace(document, data=as_meant(DeviceSpec, document.data, document.locate)))
    with document.blaming("grid"):
        CORES.check(spec.core_count, "the number of cores")
    with document.blaming("l1_bytes"):
        L1_BYTES.check(spec.l1_bytes, "a core's L1 in bytes")
    with document.blaming("dram_banks"):
        DRAM_BANKS.check(spec.dram_banks, "the number of banks")
    with document.blaming("die", "torus"):
        TORUS_SIDE.check(max(spec.die.torus), "the longer side")
    if spec.l1_free_bytes <= 0:
        key = "l1_bytes" if ("l1_bytes",) in document.origins else "l1_reserved_bytes"
        message = (
            f"l1_bytes ({spec.l1_bytes:,}) must be more than l1_reserved_bytes ({spec.l1_reserved_bytes:,}), "
            "which firmware keeps."
        )
        raise document.error((key,), "bad_device", message)
    if spec.dram_read_alignment.bit_count() != 1:
        raise document.error(("dram_read_alignment",), "bad_device", "expected a power of two.")
    for key, problem in _die_problems(spec):
        raise document.error(("die", key), "bad_device", problem)
    return spec


def _die_problems(spec: DeviceSpec) -> list[tuple[str, str]]:
    die, problems = spec.die, []
    width, height = die.torus
    for key, lines, size in (
        ("worker_columns", die.worker_columns, width),
        ("worker_rows", die.worker_rows, height),
    ):
        if not lines or list(lines) != sorted(set(lines)) or lines[0] < 0 or lines[-1] >= size:
            problems.append(
                (key, f"expected a rising list of numbers from 0 to {size - 1}, the torus's last.")
            )
    on_noc0, on_noc1 = die.bank_positions
    if (spec.dram_banks and not on_noc0) or len(on_noc0) != len(on_noc1):
        problems.append(("bank_positions", "expected two lists of the same length, one for each NoC."))
    for x, y in on_noc0 + on_noc1:
        if not (0 <= x < width and 0 <= y < height):
            problems.append(("bank_positions", f"[{x}, {y}] is outside the {width}x{height} torus."))
        elif x in die.worker_columns and y in die.worker_rows:
            problems.append(("bank_positions", f"[{x}, {y}] is where a worker core sits."))
    return problems
