"""Block-sparse products measured on a Wormhole, run as the schedules of the `sparse_matmul` workload."""

import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tilesim as ts
from benchmarks.accuracy.cases import Case, Target
from tilesim.kernels import sparse_matmul

_TARGET = Target(55, "Block-sparse products, Wormhole", 10, 25)


def measurements(folder: Path) -> list[dict[str, Any]]:
    """The table's rows. The card's random patterns are not published, so each repeat has its own `seed`."""
    with (folder / "sparse_matmul.csv").open(newline="") as file:
        rows: list[dict[str, Any]] = list(csv.DictReader(line for line in file if not line.startswith("#")))
    names = [(row["program"], name_of(row)) for row in rows]
    return [row | {"seed": names[:n].count(names[n])} for n, row in enumerate(rows)]


def name_of(row: dict[str, Any]) -> str:
    return "{operation} {m}x{k}x{n}, {blocks} {pattern} blocks of {block}".format(**row)


def product_of(row: dict[str, Any]) -> dict[str, Any]:
    """The workload's parameters for a row, without its program."""
    m, k, n, block, blocks = (int(row[name]) for name in ("m", "k", "n", "block", "blocks"))
    shape, dense = ([m, n], k) if row["operation"] == "sampled" else ([m, k], n)
    density = blocks * block**2 / (shape[0] * shape[1])
    return {
        "mode": row["operation"],
        "sparse": {"pattern": row["pattern"], "shape": shape, "density": density, "block": block},
        "dense": dense,
        "block": block,
        "format": row["dtype"],
        "math_fidelity": row["fidelity"],
    }


def cases(folder: Path) -> Iterator[Case]:
    for row in measurements(folder):
        preset = row["arch"].removesuffix("_b0")
        yield Case(
            _TARGET,
            f"sparse_matmul {row['program']}",
            f"{name_of(row)}, seed {row['seed']}",
            preset,
            float(row["time_us"]) * 1000 * ts.load_device(preset).clock_ghz,
            partial(predict, product_of(row) | {"schedule": row["program"]}, row["seed"]),
            checks_only=True,
            tuned_on=True,
        )


def predict(params: dict[str, Any], seed: int, device: ts.DeviceSpec) -> float:
    with ts.Session(device, values=False, checks=False) as session:
        sparse_matmul.run(session, sparse_matmul.Params(**params), np.random.default_rng(seed))
        return session.summary().cycles
