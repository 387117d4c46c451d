"""A workload file: what to run, on which device, with which parameters."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import Field

from tilesim.chip import DeviceSpec
from tilesim.chip.load import DEFAULT_PRESET, device_under
from tilesim.documents import Document, KeyPath, Origin, parse_value, read_document, validate
from tilesim.errors import InputError
from tilesim.limits import YAML_BYTES, YAML_NESTING
from tilesim.workload.loader import Source, Workload, find_workload
from tilesim.workload.params import Params

_KEY = re.compile(r"[^.\[\]\s]+(\.[^.\[\]\s]+|\[[0-9]{1,9}\])*")


class _WorkloadFile(Params):
    workload: str
    device: Any = None
    seed: int = Field(default=0, ge=0)
    params: dict[str, Any] | None = None
    sweep: dict[str, Any] | None = None


@dataclass(frozen=True)
class Job:
    """Everything that decides a run's result."""

    workload: Workload
    device: DeviceSpec
    params: Params
    seed: int
    files: Mapping[str, Path]  # the file that each path among the parameters means


def is_captured(path: Path) -> bool:
    """Whether this is a captured program. JSON is YAML too, so a workload may also be in a .json file."""
    if path.suffix.lower() != ".json" or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as opened:
        return not re.search(rb"\bworkload[\"']?\s*:", opened.read(YAML_BYTES.most))


def read_workload_file(path: Path, settings: Iterable[str] = ()) -> Document:
    """A workload file, with each `key=value` of `--set` applied."""
    if path.suffix == ".py":
        raise InputError("bad_yaml", f"{path} is Python. Give a YAML file that says `workload: {path.name}`.")
    if is_captured(path):
        raise InputError(
            "bad_yaml", f"{path} names no `workload`. Only `tilesim run` takes a captured program."
        )
    document = read_document(path)
    for setting in settings:
        origin = Origin(f"--set {setting}")
        key, equals, text = setting.partition("=")
        if not equals:
            raise InputError("usage", f"{origin}: expected KEY=VALUE, such as params.dense=512.")
        document = with_typed(document, key.strip(), parse_value(text.strip(), origin.source), origin)
    return document


def with_typed(document: Document, key: str, value: Any, origin: Origin) -> Document:
    """`with_setting`, for a value from outside the file, whose paths may be in the current folder."""
    return replace(with_setting(document, key, value, origin), typed=document.typed | set(texts_in(value)))


def with_setting(document: Document, key: str, value: Any, origin: Origin | None) -> Document:
    """A workload file with the value under a dotted key replaced."""
    keys = _keys_in(key, document.data, origin)
    device = document.data.get("device", DEFAULT_PRESET)
    if keys[0] == "device" and len(keys) > 1 and not isinstance(device, dict):
        document = document.with_value(("device", "preset"), device, document.origin(("device",)))
    return document.with_value(keys, value, origin)


def source_of(document: Document) -> Source:
    """The workload that a file names."""
    for key in document.data:
        if not get_close_matches(key.lower(), _WorkloadFile.model_fields):
            advice = f"If it is a parameter, it belongs under `params`, as params.{key}."
            message = f"there is no such key; a file has {', '.join(_WorkloadFile.model_fields)}. {advice}"
            raise document.error((key,), "unknown_key", message)
    written = validate(_WorkloadFile, document).workload
    with document.blaming("workload"):
        return find_workload(written, document.locate)


def runs_own_code(source: Source, params: Any) -> bool:
    """Whether a job runs code of the user's: as its workload, or as a parameter, such as a placement."""
    return not source.in_library or any(text.endswith(".py") for text in texts_in(params))


def job_of(document: Document, workload: Workload, device: DeviceSpec | None = None) -> Job:
    """The job that a file describes. A caller that has read its `device` already may pass it."""
    files: dict[str, Path] = {}

    def locate(written: str) -> Path:
        return files.setdefault(written, Path(os.path.abspath(document.locate(written))))

    seed = validate(_WorkloadFile, document).seed
    device = device or device_under("device", document)
    return Job(workload, device, validate(workload.params, document.section("params"), locate), seed, files)


def _keys_in(key: str, data: Any, origin: Origin | None) -> KeyPath:
    if not _KEY.fullmatch(key):
        raise InputError("bad_value", f"{origin}: '{key}' is not a key like params.dense or device.grid.")
    parts = re.findall(r"[^.\[\]]+", key)
    YAML_NESTING.check(len(parts), f"{origin}: the depth of nesting")
    keys: KeyPath = ()
    for part in parts:
        if isinstance(data, list):
            if part not in map(str, range(len(data))):
                raise InputError("bad_value", f"{origin}: a list of {len(data)} values has no item {part}.")
            keys, data = (*keys, int(part)), data[int(part)]
        else:
            keys, data = (*keys, part), data.get(part) if isinstance(data, dict) else None
    return keys


def texts_in(value: Any) -> Iterable[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
