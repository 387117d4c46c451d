"""Peak bytes and traffic of each placement, against block-group's.

    python benchmarks/placement_memory.py FOLDER

Plans every .mtx and .smtx matrix in the folder that has 500 or more 32x32 blocks, times 256 dense columns,
on 64 and 130 cores. Prints a Markdown table, and exits with status 1 if `partition` misses a target.
"""

import argparse
import sys
import time
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
from sparse_runs import LEAST_BLOCKS, print_head, print_row, readable_matrices

from tilesim.sparse import BlockProduct, place

DENSE_BLOCKS = 256 // 32
CORE_COUNTS = (64, 130)
PEAK_TARGET, TRAFFIC_TARGET = 0.78, 0.65


class Ratios(NamedTuple):
    round_robin_peak: float
    round_robin_traffic: float
    partition_peak: float
    partition_traffic: float
    partition_work: float  # the busiest core's products, over the mean
    partition_seconds: float


def measure(name: str, product: BlockProduct, cores: int) -> Ratios:
    baseline, dealt = place(product, cores), place(product, cores, method="round_robin")
    start = time.process_time()
    cut = place(product, cores, method="partition")
    seconds = time.process_time() - start
    ratios = Ratios(
        dealt.peak_bytes / baseline.peak_bytes,
        dealt.traffic_bytes / baseline.traffic_bytes,
        cut.peak_bytes / baseline.peak_bytes,
        cut.traffic_bytes / baseline.traffic_bytes,
        np.bincount(cut.product_core).max() * cores / product.product_count,
        seconds,
    )
    sizes = f"{baseline.peak_bytes / 2**10:,.0f}", f"{baseline.traffic_bytes / 2**20:.1f}"
    print_row(name, len(product.present), cores, *sizes, *cells(ratios))
    return ratios


def cells(ratios: Ratios) -> list[str]:
    return [f"{ratio:.2f}" for ratio in ratios[:-1]] + [f"{ratios.partition_seconds:.1f}"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    matrices = readable_matrices(parser.parse_args().folder, LEAST_BLOCKS)
    found = [(path.stem, BlockProduct(blocks, DENSE_BLOCKS)) for path, blocks in matrices]
    if not found:
        parser.error(f"the folder has no matrix of {LEAST_BLOCKS} blocks or more")
    header = ["matrix", "blocks", "cores", "block-group peak, KiB", "traffic, MiB", "round-robin peak"]
    header += ["traffic", "partition peak", "traffic", "work", "seconds"]
    print_head(*header)
    rows = [measure(name, product, cores) for name, product in found for cores in CORE_COUNTS]
    means = Ratios(*map(geometric_mean, zip(*rows, strict=True)))
    print_row("geometric mean", "", "", "", "", *cells(means))
    targets = [
        ("mean peak", means.partition_peak, PEAK_TARGET),
        ("mean traffic", means.partition_traffic, TRAFFIC_TARGET),
        ("worst peak", max(row.partition_peak for row in rows), 1.0),
    ]
    print()
    for label, ratio, most in targets:
        print(f"partition's {label}: {ratio:.3f}, at most {most}: {'met' if ratio <= most else 'MISSED'}")
    return int(any(ratio > most for _, ratio, most in targets))


if __name__ == "__main__":
    sys.exit(main())
