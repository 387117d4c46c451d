"""Tune the presets' fitted constants on the half of the measurements that is not held out.

Each line of the error table names the constants that it bears on. They are moved one at a time, from the
presets' values, for as long as that lowers the mean error of those lines. Rows that are far off weigh more.
"""

import argparse
import math
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import tilesim as ts
from benchmarks.accuracy.cases import Case, compare
from benchmarks.accuracy.options import add_sample_options, chosen_cases
from benchmarks.accuracy.report import CLOSE, grouped

PRESETS = Path(__file__).parents[2] / "tilesim" / "chip" / "presets"
_SMALLEST_GAIN = 0.03  # percentage points; less is noise

Constants = dict[str, float]


class PresetFile:
    """The file that holds a chip's constants. `blackhole_p100` has those of `blackhole`."""

    def __init__(self, chip: str) -> None:
        self.chip = chip
        self._path = PRESETS / f"{chip}.yaml"
        self._text = self._path.read_text(encoding="utf-8")

    def is_fitted(self, constant: str) -> bool:
        return self._find(constant) is not None

    def write(self, constants: Constants) -> None:
        for constant, value in constants.items():
            if found := self._find(constant):
                self._text = f"{self._text[: found.start(1)]}{value:g}{self._text[found.end(1) :]}"
        self._path.write_text(self._text, encoding="utf-8")

    def _find(self, constant: str) -> re.Match[str] | None:
        section, key = constant.split(".")
        return re.search(
            rf"(?m)^{section}:.*\n(?:  .*\n)*?  {key}: \{{value: ([\d.]+), basis: fitted", self._text
        )


def device_with(preset: str, constants: Constants) -> ts.DeviceSpec:
    overrides: dict[str, Any] = {}
    for constant, value in constants.items():
        section, key = constant.split(".")
        overrides.setdefault(section, {})[key] = value
    return ts.load_device(preset, **overrides)


def descend(cases: Sequence[Case], constants: Constants, constant: str) -> Constants:
    """The constants with one of them tuned."""
    least = _loss(cases, constants)
    for step in _steps(constants[constant]):
        start = constants
        while (value := round(constants[constant] + step, 3)) >= 0:
            trial = {**constants, constant: value}
            loss = _loss(cases, trial)
            if loss > least - _SMALLEST_GAIN:
                break
            constants, least = trial, loss
        if constants is not start:
            break
    return constants


def _loss(cases: Sequence[Case], constants: Constants) -> float:
    try:
        rows = compare(cases, lambda preset: device_with(preset, constants))
    except ts.InputError:  # the constant has left its range
        return math.inf
    lines = grouped(rows, lambda row: row.case.target).values()
    errors = ([abs(row.error) for row in line] for line in lines)
    return fmean(fmean(error + max(0, error - CLOSE) for error in line) for line in errors)


def _steps(value: float) -> list[float]:
    size = max(1, value // 12) if isinstance(value, int) else max(0.02, round(value / 12, 2))
    return [size, -size]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy.fit", description=__doc__)
    add_sample_options(parser, every=4, most_packets=20_000)
    parser.add_argument("--write", action="store_true", help="put the results in the presets")
    options = parser.parse_args()
    fitted = [
        case
        for case in chosen_cases(parser, options)
        if case.fitted and case.packets <= case.target.fit_packets
    ]
    for preset in map(PresetFile, ("wormhole", "blackhole")):
        device, constants = ts.load_device(preset.chip).model_dump(), Constants()
        on_chip = [case for case in fitted if case.preset.startswith(preset.chip)]
        named = dict.fromkeys(constant for case in on_chip for constant in case.target.constants)
        for constant in filter(preset.is_fitted, named):
            section, key = constant.split(".")
            constants[constant] = device[section][key]
            cases = [case for case in on_chip if constant in case.target.constants]
            constants = descend(cases, constants, constant)
            print(f"{preset.chip} {constant}: {constants[constant]:g}, on {len(cases)} rows", flush=True)
        if options.write:
            preset.write(constants)


if __name__ == "__main__":
    main()
