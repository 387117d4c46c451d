"""The sparse product's default plan: its cycles against other plans, and its cost to the host.

    python -m benchmarks.sparse_plans matrices FOLDER   against block-group, on every matrix in the folder
    python -m benchmarks.sparse_plans card FOLDER       against the three schedules, on the card's products
    python -m benchmarks.sparse_plans host FOLDER       time and memory for the largest of those
    python -m benchmarks.sparse_plans blocks            small blocks, against the tiles that cover them

Each prints a Markdown table, and exits with status 1 if a target is missed. Seconds are CPU time.
"""

import argparse
import resource
import sys
import time
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any
from unittest import mock

from benchmarks.accuracy.datasets.sparse_matmul import measurements, name_of, product_of
from benchmarks.sparse_runs import DEVICES, LEAST_BLOCKS, print_head, print_row, readable_matrices, simulate
from tilesim.kernels.sparse_matmul import choice
from tilesim.kernels.sparse_matmul.params import SCHEDULES

TIMING_ONLY = "--timing-only", "--no-checks"
SHARE_TARGET, HOST_TARGET, MEMORY_TARGET = 0.3, 2, 8 * 2**30


def timed(workload: str, device: str, *flags: str, **params: Any) -> tuple[dict[str, Any], float, float]:
    """A run's report, its seconds, and those of them that went into choosing its plan."""
    planning = 0.0

    def choose_plan(*args: Any, choose: Any = choice.choose_plan) -> Any:
        nonlocal planning
        start = time.process_time()
        chosen = choose(*args)
        planning += time.process_time() - start
        return chosen

    with mock.patch.object(choice, "choose_plan", choose_plan):
        start = time.process_time()
        run = simulate(workload, device, *flags, **params)
    return run, time.process_time() - start, planning


def matrices(folder: Path) -> bool:
    print_head("matrix", "blocks", "device", "block-group", "its estimate", "default", "share", "planning")
    shares, large, errors, planned, verified = [], [], [], [], True
    for path, blocks in readable_matrices(folder):
        for device in DEVICES:
            baseline, run = (
                simulate("sparse_matmul", device, sparse=str(path), placement=name)
                for name in ("block_group", "auto")
            )
            _, seconds, planning = timed("sparse_matmul", device, *TIMING_ONLY, sparse=str(path))
            estimate = run["tables"]["plans_compared"][0]["estimated_cycles"]
            verified &= run["verified"] and baseline["verified"]
            shares.append(run["cycles"] / baseline["cycles"])
            large += shares[-1:] * (len(blocks.rows) >= LEAST_BLOCKS)
            errors.append(abs(estimate / baseline["cycles"] - 1))
            planned.append(planning / seconds)
            cycles = baseline["cycles"], estimate, run["cycles"]
            print_row(path.stem, len(blocks.rows), device, *cycles, f"{shares[-1]:.2f}", f"{planned[-1]:.0%}")
    print(f"\nGeometric mean {geometric_mean(shares):.3f}, and at worst {max(shares):.2f}.")
    print(f"With {LEAST_BLOCKS} blocks or more, {geometric_mean(large):.3f} (target {SHARE_TARGET}).")
    print(f"Block-group's estimate is off by {mean(errors):.0%} on average, and {max(errors):.0%} at worst.")
    print(f"Planning takes at most {max(planned):.0%} of a timing-only run. All verified: {verified}.")
    return verified and geometric_mean(large) <= SHARE_TARGET and max(planned) <= 1 / HOST_TARGET


def card(folder: Path) -> bool:
    print_head("product", *SCHEDULES, "default, at worst of three blocks", "share")
    shares = []
    for row in {name_of(row): row for row in measurements(folder)}.values():
        product = product_of(row)

        def cycles(product: dict[str, Any] = product, **changes: Any) -> int:
            return simulate("sparse_matmul", "wormhole", *TIMING_ONLY, **product | changes)["cycles"]

        schedules = [cycles(schedule=name) for name in SCHEDULES]
        default = max(cycles(block=side) for side in (16, 32, product["block"]))
        shares.append(default / min(schedules))
        print_row(name_of(row), *schedules, default, f"{shares[-1]:.2f}")
    return max(shares) <= 1


def host(folder: Path) -> bool:
    row = max(
        measurements(folder),
        key=lambda row: int(row["blocks"]) * int(row["block"]) ** 2 * product_of(row)["dense"],
    )
    _, dense, _ = timed("matmul", "wormhole", *TIMING_ONLY, **{side: int(row[side]) for side in "mkn"})
    _, sparse, planning = timed("sparse_matmul", "wormhole", *TIMING_ONLY, **product_of(row))
    print(f"{name_of(row)}: {sparse:.1f} s timing only, of which {planning:.1f} s is planning.")
    print(
        f"The dense product takes {dense:.1f} s: a ratio of {sparse / dense:.2f} (target {HOST_TARGET}).",
        flush=True,
    )
    run, seconds, _ = timed("sparse_matmul", "wormhole", **product_of(row))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"With values and checks: {seconds:.0f} s, {peak / 2**30:.1f} GiB, verified: {run['verified']}.")
    return run["verified"] and sparse <= HOST_TARGET * dense and peak <= MEMORY_TARGET


def blocks(_: None) -> bool:
    print_head("block", "density", "padding if covered", "padding", "cycles", "dense")
    dense = simulate("matmul", "wormhole", *TIMING_ONLY, m=2048, k=2048, n=512)["cycles"]
    verified = True
    for side, density in ((32, 0.05), (16, 0.05), (8, 0.02), (4, 0.01), (1, 0.001)):
        product = {"sparse": {"shape": [2048, 2048], "density": density}, "dense": 512, "block": side}
        covered = simulate("sparse_matmul", "wormhole", *TIMING_ONLY, **product, placement="round_robin")
        run = simulate("sparse_matmul", "wormhole", **product)
        verified &= run["verified"]
        print_row(
            side,
            density,
            *(f"{each['facts']['padding']:.0%}" for each in (covered, run)),
            run["cycles"],
            dense,
        )
    return verified


def main() -> int:
    parts = {part.__name__: part for part in (matrices, card, host, blocks)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path, nargs="?")
    args = parser.parse_args()
    if args.part != "blocks" and not args.folder:
        parser.error(f"{args.part} needs a folder.")
    return 0 if parts[args.part](args.folder) else 1


if __name__ == "__main__":
    sys.exit(main())
