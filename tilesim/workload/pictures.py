"""What `tilesim plot` draws: a run under its device's roofline, and a sparse product against a dense one."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from tilesim.blocked import Rates
from tilesim.errors import InputError
from tilesim.numerics import TILE
from tilesim.reports.chart import Chart, Series
from tilesim.sparse import to_blocks
from tilesim.workload.job import Job
from tilesim.workload.loader import library, opened
from tilesim.workload.operands import SparseOperand
from tilesim.workload.progress import show_progress
from tilesim.workload.running import run_job

Fields = dict[str, Any]


def roofline(job: Job) -> tuple[Fields, Chart, str]:
    """The figures, their chart, and what they mean."""
    run, device, rates = _timed(job), job.device, Rates(job.device)
    memory, size = ("DRAM", run["dram_bytes"]) if run["dram_bytes"] else ("NoC", run["noc_bytes"])
    if not (run["facts"].get("tile_products") and size):
        message = "A roofline needs a run that moves data and reports `tile_products`, as the two matmuls do."
        raise InputError("usage", message)
    operations, per_cycle = 2 * TILE**3 * run["facts"]["tile_products"], device.clock_ghz / 1000
    fidelity = getattr(job.params, "math_fidelity", "HiFi4")
    peak = 2 * TILE**3 * device.core_count / rates.math_cycles(fidelity) * per_cycle
    if memory == "NoC":
        rates = Rates(device.model_copy(update={"dram_banks": 0}))
    slope = per_cycle / rates.peak_memory_cycles(1)
    intensity, speed, useful = (
        operations / size,
        operations / run["cycles"] * per_cycle,
        1 - run["facts"].get("padding", 0),
    )
    ridge, roof = peak / slope, min(peak, slope * intensity)

    ends = min(ridge, useful * intensity) / 3, ridge, 3 * max(ridge, intensity)
    series = [
        Series(
            f"the roof: {1000 * slope:,.0f} GB/s of {memory}, {peak:,.1f} TFLOP/s at {fidelity}",
            [(x, min(peak, slope * x)) for x in ends],
        ),
        Series("this run", [(intensity, speed)], "o", is_joined=False),
    ]
    if useful < 0.99:
        series.append(
            Series("without its padding", [(useful * intensity, useful * speed)], "x", is_joined=False)
        )
    fields = {
        "cycles": run["cycles"],
        "memory": memory,
        "flops_per_byte": intensity,
        "tflops": speed,
        "useful_tflops": useful * speed,
        "roof_tflops": roof,
        "peak_tflops": peak,
    }
    chart = Chart(
        f"{run['workload']} on {device.name}", f"FLOP for each byte of {memory} traffic", "TFLOP/s", series
    )
    limit = memory if intensity < ridge else "the matrix units"
    return (
        fields,
        chart,
        f"The run makes {speed:,.3g} TFLOP/s, which is {speed / roof:.0%} of what {limit} would allow.",
    )


def density_sweep(job: Job, densities: Sequence[float]) -> tuple[Fields, Chart, str]:
    """A pattern is generated at each density, and a file is pruned to it."""
    params: Any = job.params
    if not (isinstance(getattr(params, "sparse", None), SparseOperand) and hasattr(params, "placement")):
        raise InputError("usage", "A density sweep needs the sparse_matmul workload, or a copy of it.")
    most = _own_density(params) if params.sparse.file else 1
    points, densities = [], sorted({min(density, most) for density in densities})
    for done, density in enumerate(densities):
        show_progress("Densities", done, len(densities))
        pruned = params.sparse.model_copy(update={"density": density})
        run = _timed(replace(job, params=params.model_copy(update={"sparse": pruned, "compare": ()})))
        points.append({"density": density, "cycles": run["cycles"], "placement": run["facts"]["placement"]})
    m, k, _, n = map(int, re.findall(r"\d+", run["facts"]["product"]))
    rivals = _dense_cycles(job, m, k, n)
    name, dense = min(rivals.items(), key=lambda rival: rival[1])

    crossover = None
    for before, after in pairwise(points):
        if before["cycles"] < dense <= after["cycles"]:
            share = math.log(dense / before["cycles"], after["cycles"] / before["cycles"])
            crossover = before["density"] * (after["density"] / before["density"]) ** share
    span = points[0]["density"], points[-1]["density"]
    series = [
        Series(f"dense: {rival}", [(density, cycles) for density in span])
        for rival, cycles in sorted(rivals.items(), key=lambda rival: -rival[1])
    ]
    series.append(Series("sparse", [(point["density"], point["cycles"]) for point in points], "o"))
    chart = Chart(
        f"{run['facts']['product']} on {job.device.name}", "share of blocks present", "cycles", series
    )
    wins = [point["density"] for point in points if point["cycles"] < dense]
    if wins and wins == [point["density"] for point in points if point["density"] < 1]:
        verdict = "Sparse is faster at every one of these densities that leaves a block out."
    elif crossover and wins[-1] < crossover:
        verdict = f"Sparse is faster up to a density of about {crossover:.2g}."
    else:
        verdict = f"Sparse is faster at {len(wins)} of these {len(points)} densities."
    if densities[-1] == most < 1:
        verdict += f" The matrix itself has a density of {most:.2g}, so none above that was tried."
    return {"points": points, "dense": name, "dense_cycles": dense, "crossover": crossover}, chart, verdict


def _own_density(params: Any) -> float:
    """The share of a file's blocks that are present. Pruning cannot raise it."""
    whole, block = params.sparse.model_copy(update={"density": None}), params.sparse.block or params.block
    blocks = to_blocks(whole.load(np.random.default_rng(), block=block), block)
    return max(len(blocks.rows), 1) / math.prod(blocks.grid)


def _dense_cycles(job: Job, m: int, k: int, n: int) -> dict[str, int]:
    """Of the `matmul` workload and of this one with every block present, as either can be the faster."""
    params: Any = job.params
    shape = {"sparse_x_dense": (m, k), "dense_x_sparse": (k, n), "sampled": (m, n)}[params.mode]
    full = {
        "sparse": SparseOperand(shape=shape, density=1),
        "placement": "auto",
        "schedule": "none",
        "compare": (),
    }
    times, failure = {}, None
    with opened(library()["matmul"]) as matmul:
        options = {"m": m, "k": k, "n": n, "format": params.format, "math_fidelity": params.math_fidelity}
        for name, dense in (
            ("matmul", replace(job, workload=matmul, params=matmul.params(**options))),
            ("every block present", replace(job, params=params.model_copy(update=full))),
        ):
            try:
                times[name] = _timed(dense)["cycles"]
            except InputError as error:  # such as a chip with no DRAM
                failure = error
    if failure and not times:
        raise InputError(failure.code, f"No dense product of this shape runs. {failure.message}")
    return times


def _timed(job: Job) -> Fields:
    return dict(run_job(job, values=False, checks=False)[0])
