"""Tune the presets' fitted constants on the half of the measurements that is not held out.

Each line of the error table names the constants that it decides. They are moved one at a time, from
the presets' values, for as long as that lowers the line's mean absolute error. The part of an
error that is past the worst aimed for weighs more.
"""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import tilesim as ts
from benchmarks.accuracy.cases import Case, Comparison, compare
from benchmarks.accuracy.options import add_sample_options, chosen_cases

PRESETS = Path(__file__).parents[2] / "tilesim" / "chip" / "presets"
_SMALLEST_GAIN = 0.01  # percentage points; less is noise
_PAST_WORST_WEIGHT = 4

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


def descend(cases: Sequence[Case], constants: Constants, free: Sequence[str]) -> tuple[Constants, float]:
    """The constants with the `free` ones tuned, and the error that is left."""
    errors: dict[tuple[float, ...], float] = {}

    def error_of(trial: Constants) -> float:
        key = tuple(trial.values())
        if key not in errors:
            rows = compare(cases, lambda preset: device_with(preset, trial))
            errors[key] = fmean(map(_loss, rows))
        return errors[key]

    while True:
        before = constants
        for constant in free:
            for step in _steps(constants[constant]):
                while (value := round(constants[constant] + step, 3)) >= 0:
                    trial = {**constants, constant: value}
                    if error_of(trial) > error_of(constants) - _SMALLEST_GAIN:
                        break
                    constants = trial
        if constants is before:
            return constants, error_of(constants)


def _loss(row: Comparison) -> float:
    error, worst = abs(row.error), row.case.target.worst
    return error + (_PAST_WORST_WEIGHT * max(0, error - worst) if worst else 0)


def _steps(value: float) -> list[float]:
    size = max(1, value // 12) if isinstance(value, int) else max(0.02, round(value / 12, 2))
    return [size, -size]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy.fit", description=__doc__)
    add_sample_options(parser, every=2, most_packets=20_000)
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
        for target in sorted({case.target for case in on_chip}):
            if free := [constant for constant in target.constants if preset.is_fitted(constant)]:
                for constant in free:
                    section, key = constant.split(".")
                    constants.setdefault(constant, device[section][key])
                cases = [case for case in on_chip if case.target == target]
                constants, error = descend(cases, constants, free)
                print(f"{preset.chip}, {target.name}: {error:.1f}% on {len(cases)} rows")
                print(
                    "".join(f"  {constant}: {constants[constant]:g}\n" for constant in free),
                    end="",
                    flush=True,
                )
        if options.write:
            preset.write(constants)


if __name__ == "__main__":
    main()
