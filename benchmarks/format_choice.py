"""Run spmv in every storage format, and hold `auto` against the fastest.

    python benchmarks/format_choice.py [--device NAME] [--verify] [MATRIX ...]

Prints a Markdown table of cycles. With no files it uses generated matrices only.
`--verify` also moves the values, with checks on.
Exits with 1 if a product does not verify, or if `auto` is more than 10% behind.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np

import tilesim as ts
from tilesim.kernels import spmv
from tilesim.kernels.spmv.choice import FORMATS

MOST_BEHIND = 1.10

GENERATED = {
    "32x32 blocks": {"pattern": "uniform", "shape": [2048, 2048], "density": 0.03, "block": 32},
    "band of blocks": {"pattern": "banded", "shape": [2048, 2048], "density": 0.045, "block": 32},
}


def cycles_of(sparse: Any, storage: str, device: str, values: bool) -> int | None:
    """None if the format cannot hold the matrix."""
    with ts.Session(device, values=values, checks=values) as session:
        try:
            outcome = spmv.run(session, spmv.Params(sparse=sparse, storage=storage), np.random.default_rng(0))
        except ts.InputError as error:
            if error.code != "padding_explodes":
                raise
            return None
        if values and not outcome.verified():
            sys.exit(f"{sparse} as {storage} does not verify")
        return session.summary().cycles


def table_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("matrices", nargs="*", type=Path)
    parser.add_argument("--device", default="blackhole")
    parser.add_argument("--verify", action="store_true")
    options = parser.parse_args()

    table = [table_row("matrix", *FORMATS, "auto"), "|---|" + "--:|" * (len(FORMATS) + 1)]
    print(*table, sep="\n")
    worst = 1.0
    for name, sparse in ({path.stem: path for path in options.matrices} | GENERATED).items():
        try:
            found = [cycles_of(sparse, storage, options.device, options.verify) for storage in FORMATS]
        except ts.InputError as error:
            print(f"skipped: {error}", file=sys.stderr)
            continue
        least = min(cycles for cycles in found if cycles is not None)
        auto = cycles_of(sparse, "auto", options.device, values=False)
        cells = [
            "-" if cycles is None else f"**{cycles:,}**" if cycles == least else f"{cycles:,}"
            for cycles in found
        ]
        table.append(table_row(name, *cells, f"{auto:,}"))
        print(table[-1], flush=True)
        worst = max(worst, auto / least)
    print(f"\nauto takes at most {worst:.2f}x the cycles of the fastest format (target {MOST_BEHIND:.2f}x)")
    return int(worst > MOST_BEHIND)


if __name__ == "__main__":
    sys.exit(main())
