"""The time of a command that does nothing: TT-Metalium's dispatch benchmark, and Komorebi's lesson 5."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import tilesim as ts
from benchmarks.accuracy.cases import Case, Target, read_table

LAUNCH = Target(80, "Launch of kernels up to 1 KiB")

_ALL = ("reader", "compute", "writer")
_KERNELS = {"brisc": ("writer",), "trisc": ("compute",), "brisc+trisc": ("compute", "writer"), "all": _ALL}
_SMALL_BYTES = 1024  # a Python kernel has no size, so the time to load a larger one is not modelled


def cases(folder: Path) -> Iterator[Case]:
    for row in read_table(folder / "launch_overhead.csv"):
        if int(row["kernel_bytes"]) <= _SMALL_BYTES:
            point, predict = (
                f"{row['processors']}, {row['kernel_bytes']} B",
                partial(launch, _KERNELS[row["processors"]], 2),
            )
            preset = row["arch"].removesuffix("_b0")
            yield Case(LAUNCH, "dispatch", point, preset, _cycles(row, preset), predict)
    for row in read_table(folder / "komorebi_lessons.csv"):
        if row["lesson"] == "5":
            predict = partial(launch, _ALL, int(row["variant"].removeprefix("command_")))
            yield Case(LAUNCH, "lesson 5", row["variant"], "blackhole", _cycles(row, "blackhole"), predict)


def launch(roles: tuple[str, ...], commands: int, device: ts.DeviceSpec) -> float:
    """The cycles of the last of that many commands, one after another on one core."""

    async def nothing(k: ts.Dataflow | ts.Compute) -> None:
        pass

    with ts.Session(device) as session:
        run = session.load(ts.Program("nothing", **dict.fromkeys(roles, nothing)))
        return [run.wait(run.submit("nothing", group=(0, 1))).cycles for _ in range(commands)][-1]


def _cycles(row: dict[str, str], preset: str) -> float:
    return 1000 * float(row["time_us"]) * ts.load_device(preset).clock_ghz
