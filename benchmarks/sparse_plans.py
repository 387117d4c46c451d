"""The cycles of `placement: auto`, against block-group's and against the best dense product.

    python benchmarks/sparse_plans.py [FOLDER]

Takes every matrix in the folder that has 500 or more 32x32 blocks, times 256 dense columns, on both chips.
Each plan that `auto` chooses runs with values and checks. Exits with status 1 if a target is missed.
"""

import argparse
import sys
import time
from pathlib import Path
from statistics import geometric_mean

from sparse_runs import DEVICES, LEAST_BLOCKS, print_head, print_row, readable_matrices, simulate

SHARE_TARGET, SPEEDUP_TARGET = 0.5, 2.5
SIDE, COLUMNS, DENSITY = 4096, 1024, 0.1


def against_block_group(folder: Path) -> bool:
    print_head("matrix", "blocks", "device", "block-group", "auto", "share", "plan", "passes", "seconds")
    shares, verified = [], True
    for path, blocks in readable_matrices(folder, LEAST_BLOCKS):
        for device in DEVICES:
            start = time.process_time()
            run = simulate("sparse_matmul", device, sparse=str(path), placement="auto")
            seconds = time.process_time() - start
            baseline = run["tables"]["plans_compared"][0]["cycles"]
            shares.append(run["cycles"] / baseline)
            verified &= run["verified"]
            cycles = run["cycles"] if run["verified"] else "WRONG"
            plan = run["facts"]["placement"], run["facts"]["passes"]
            print_row(
                path.stem,
                len(blocks.rows),
                device,
                baseline,
                cycles,
                f"{shares[-1]:.2f}",
                *plan,
                round(seconds),
            )
    if not shares:
        print(f"{folder} has no matrix of {LEAST_BLOCKS} blocks.")
        return False
    mean = geometric_mean(shares)
    print(f"\nGeometric mean {mean:.2f} (target: at most {SHARE_TARGET}), and at worst {max(shares):.2f}.\n")
    return verified and mean <= SHARE_TARGET and max(shares) <= 1


def against_dense() -> bool:
    print_head("fidelity", "dense, reuse", "dense, multicast", "block-group", "auto", "speed-up")
    pattern, met = {"pattern": "uniform", "shape": [SIDE, SIDE], "density": DENSITY}, True
    for fidelity in ("HiFi4", "HiFi2", "LoFi"):
        shape = {"m": SIDE, "k": SIDE, "n": COLUMNS, "math_fidelity": fidelity}
        dense = [
            simulate("matmul", "wormhole", "--timing-only", "--no-checks", strategy=name, **shape)["cycles"]
            for name in ("reuse", "multicast")
        ]
        run = simulate(
            "sparse_matmul",
            "wormhole",
            sparse=pattern,
            dense=COLUMNS,
            placement="auto",
            math_fidelity=fidelity,
        )
        baseline, speedup = run["tables"]["plans_compared"][0]["cycles"], min(dense) / run["cycles"]
        print_row(fidelity, *dense, baseline, run["cycles"] if run["verified"] else "WRONG", f"{speedup:.2f}")
        met &= run["verified"] and speedup >= SPEEDUP_TARGET
    print(f"\nTarget: at least {SPEEDUP_TARGET} times as fast as the best dense product.")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?", help="without it, only the dense comparison runs")
    folder = parser.parse_args().folder
    met = against_block_group(folder) if folder else True
    return 0 if against_dense() and met else 1


if __name__ == "__main__":
    sys.exit(main())
