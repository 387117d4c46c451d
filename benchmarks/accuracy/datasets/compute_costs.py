"""Komorebi's timings of one Blackhole core's compute loops, with their inputs already in L1.

Rows that no kernel can time are not cases: a unit's busy counter, an SFPU function's body (the presets
take those as they are), a reconfiguration to the same format, and functions that the API lacks.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import tilesim as ts
from benchmarks.accuracy.cases import Case, Target, read_table

COMPUTE_COSTS = Target(
    60,
    "Blackhole compute costs",
    10,
    20,
    (
        "compute.math_copy_cycles",
        "compute.matmul_issue_cycles",
        "compute.pack_tile_cycles",
    ),
)

LEFT, RIGHT, OUT = 0, 1, 16
_INPUT_TILES, _OUT_PAGES = 8, 16
_TURNS = 16
_UNARY = {
    name: f"{name}_tile" for name in ("square", "exp", "rsqrt", "sqrt", "tanh", "sigmoid", "silu", "erf")
}
_UNARY["reciprocal"] = "recip_tile"
_BINARY = {"add": "add_binary_tile", "mul": "mul_binary_tile", "maximum": "binary_max_tile"}

Work = Callable[[ts.Compute], None]


@dataclass(frozen=True)
class Loop:
    """Turns of Dst, each of which does `work` and packs `packed` tiles. A turn counts as `units`."""

    work: Work
    packed: int
    units: int
    formats: tuple[str, str] = ("bf16", "bf16")
    fidelity: str = "HiFi4"
    publishes: bool = False  # it pushes what it packs, and does not overwrite one page

    def __call__(self, device: ts.DeviceSpec) -> float:
        return _cycles_a_turn(partial(self._time, device)) / self.units

    def _time(self, device: ts.DeviceSpec, turns: int) -> int:
        names = [name.removesuffix("_to_dst") for name in self.formats]
        whole, wide = self.formats[0].endswith("_to_dst"), names[0] == "fp32"
        with ts.Session(device, values=False, checks=False) as session:
            buffers = [ts.Buffer(OUT, _OUT_PAGES, names[0])]
            for cb, name in zip((LEFT, RIGHT), names, strict=True):
                tiles = session.tensor(
                    np.ones((_INPUT_TILES, 32, 32)), name, shards={(0, 0): range(_INPUT_TILES)}
                )
                buffers.append(ts.Buffer(cb, tensor=tiles, unpack_to_dest=whole))
            program = ts.Program(
                "loop",
                reader=self._reader,
                compute=self._compute,
                writer=self._writer,
                buffers=buffers,
                math_fidelity=self.fidelity,
                fp32_dest_acc_en=wide,
            )
            run = session.load(program)
            return run.wait(run.submit("loop", group=(0, 1), args=[turns])).cycles

    async def _reader(self, k: ts.Dataflow, turns: int) -> None:
        for cb in (LEFT, RIGHT):
            await k.cb_reserve_back(cb, _INPUT_TILES)
            k.cb_push_back(cb, _INPUT_TILES)

    async def _compute(self, k: ts.Compute, turns: int) -> None:
        for cb in (LEFT, RIGHT):
            await k.cb_wait_front(cb, _INPUT_TILES)
        await k.cb_reserve_back(OUT, _OUT_PAGES)
        for _ in range(turns):
            await k.tile_regs_acquire()
            self.work(k)
            k.tile_regs_commit()
            if self.publishes:
                await k.cb_reserve_back(OUT, self.packed)
            await k.tile_regs_wait()
            for tile in range(self.packed):
                k.pack_tile(tile, OUT, tile)
            k.tile_regs_release()
            if self.publishes:
                k.cb_push_back(OUT, self.packed)
        for cb in (LEFT, RIGHT):
            k.cb_pop_front(cb, _INPUT_TILES)

    async def _writer(self, k: ts.Dataflow, turns: int) -> None:
        for _ in range(turns if self.publishes else 0):
            await k.cb_wait_front(OUT, self.packed)
            k.cb_pop_front(OUT, self.packed)


@dataclass(frozen=True)
class PageTurns:
    """Compute copies the front of a buffer to its back, with `in_flight` pages going round."""

    in_flight: int
    format: str

    def __call__(self, device: ts.DeviceSpec) -> float:
        return _cycles_a_turn(partial(self._time, device)) / self.in_flight

    def _time(self, device: ts.DeviceSpec, turns: int) -> int:
        with ts.Session(device, values=False, checks=False) as session:
            buffers = [ts.Buffer(OUT, _OUT_PAGES, self.format)]
            run = session.load(ts.Program("turns", compute=self._compute, buffers=buffers))
            return run.wait(run.submit("turns", group=(0, 1), args=[turns * self.in_flight])).cycles

    async def _compute(self, k: ts.Compute, copies: int) -> None:
        for page in range(self.in_flight + copies):
            await k.tile_regs_acquire()
            if page >= self.in_flight:
                await k.cb_wait_front(OUT, 1)
                k.copy_tile(OUT, 0, 0)
                k.cb_pop_front(OUT, 1)
            k.tile_regs_commit()
            await k.cb_reserve_back(OUT, 1)
            await k.tile_regs_wait()
            k.pack_tile(0, OUT)
            k.tile_regs_release()
            k.cb_push_back(OUT, 1)
        await k.cb_wait_front(OUT, self.in_flight)
        k.cb_pop_front(OUT, self.in_flight)


def _cycles_a_turn(time: Callable[[int], int]) -> float:
    """The difference between two lengths of loop, in which launch and filling the pipeline cancel."""
    return (time(2 * _TURNS) - time(_TURNS)) / _TURNS


def cases(folder: Path) -> Iterator[Case]:
    for row in read_table(folder / "compute_bh.csv"):
        if loop := loop_for(row["group"], row["case"], row["format"] or "bf16"):
            point = f"{row['case']} {row['format']}".strip()
            yield Case(
                COMPUTE_COSTS, f"compute {row['group']}", point, "blackhole", float(row["cycles"]), loop
            )


def loop_for(group: str, case: str, format: str) -> Loop | PageTurns | None:
    left, _, right = format.partition("*")
    formats = left, right or left
    if group == "matmul":
        fidelity, shape = case.split("_")
        rows, columns, depth = map(int, shape.split("x"))
        work = partial(_multiply, rows, columns, depth)
        return Loop(work, rows * columns, rows * columns * depth, formats, fidelity, publishes=True)
    if group == "sfpu_loop" and case in _UNARY:
        return Loop(partial(_map, _UNARY[case], 4), 4, 4, formats)
    if group == "sfpu_loop" and case in _BINARY:
        return Loop(partial(_combine, _BINARY[case], 2), 2, 2, formats)
    if case.startswith("page_turn"):
        return PageTurns(int(case.split("_")[2]), format)
    return {
        "unpack_only": Loop(partial(_copy, 4), 0, 4, formats),
        "copy_and_pack": Loop(partial(_copy, 4), 4, 4, formats),
        "copy_and_pack_1_per_acquire": Loop(partial(_copy, 1), 1, 1, formats),
        "pack_only": Loop(partial(_copy, 0), 4, 4, formats),
        "empty_dst_cycle": Loop(partial(_copy, 0), 0, 1),
        "baseline_loop": Loop(partial(_copy, 1), 1, 1, publishes=True),
    }.get(case)


def _copy(tiles: int, k: ts.Compute) -> None:
    for tile in range(tiles):
        k.copy_tile(LEFT, tile, tile)


def _map(function: str, tiles: int, k: ts.Compute) -> None:
    for tile in range(tiles):
        k.copy_tile(LEFT, tile, tile)
        getattr(k, function)(tile)


def _combine(function: str, tiles: int, k: ts.Compute) -> None:
    for tile in range(tiles):
        k.copy_tile(LEFT, tile, tile)
        k.copy_tile(RIGHT, tile, tiles)
        getattr(k, function)(tile, tiles, tile)


def _multiply(rows: int, columns: int, depth: int, k: ts.Compute) -> None:
    for inner in range(depth):
        k.matmul_block(LEFT, RIGHT, inner, inner * columns, 0, False, columns, rows, depth)
