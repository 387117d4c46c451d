"""TT-Metalium's published matmul timings, run as the `matmul` workload."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tilesim as ts
from benchmarks.accuracy.cases import Case, Target, read_table
from tilesim.kernels import matmul

_HOST_BOUND_NS = 100_000  # shorter rows of the sweep mostly time the host
# In tile products, of which a second simulates about a million.
_MOST_FITTED, _MOST_UNSAMPLED = 2**20, 2**21
_CONSTANTS = (
    "compute.matmul_phase_cycles",
    "compute.matmul_issue_cycles",
    "compute.unpacker_bytes_per_cycle",
)
_TARGETS = {
    "wormhole": Target(50, "Matmul, Wormhole", 8, 20, _CONSTANTS, fit_packets=_MOST_FITTED // 64),
    "blackhole": Target(51, "Matmul, Blackhole", 8, 20),
}


def cases(folder: Path) -> Iterator[Case]:
    for table in ("gemm_wormhole", "gemm_sweep"):
        for row in read_table(folder / f"{table}.csv"):
            if table == "gemm_wormhole" or float(row["time_ns"]) > _HOST_BOUND_NS:
                yield _case(table, row)


def _case(table: str, row: dict[str, str]) -> Case:
    preset, params = row["arch"].removesuffix("_b0"), _params(row)
    products = params.m * params.k * params.n // 32**3
    return Case(
        _TARGETS[preset],
        f"{table} {row['dtype']} {row['fidelity']}",
        f"{params.m}x{params.k}x{params.n}",
        preset,
        float(row["time_ns"]) * ts.load_device(preset).clock_ghz,
        partial(predict, params),
        sampled=products > _MOST_UNSAMPLED,
        packets=products // 64,
        checks_only=products > _MOST_FITTED,
    )


def _params(row: dict[str, str]) -> matmul.Params:
    blocks: dict[str, Any] = {}
    if row["in0_block_w"]:
        blocks = {name: (row[f"{name}_h"], row[f"{name}_w"]) for name in ("out_block", "subblock")}
        blocks["in0_block_w"] = row["in0_block_w"]
    return matmul.Params.model_validate(
        {name: row[name] for name in "mkn"}
        | {name: "dram" if row[f"{name}_mem"] == "dram" else "l1" for name in ("in0", "out")}
        | {"format": row["dtype"], "math_fidelity": row["fidelity"], **blocks}
    )


def predict(params: matmul.Params, device: ts.DeviceSpec) -> float:
    with ts.Session(device, values=False, checks=False) as session:
        matmul.run(session, params, np.random.default_rng(0))
        return session.summary().cycles
