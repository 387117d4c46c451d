"""Every real-valued matrix in a folder, times 256 dense columns, on both chips and in both reduce forms.

    python benchmarks/sparse_matrices.py FOLDER [--placement METHOD]

Each run has values and checks. Prints a Markdown table of cycles, and exits with status 1 unless all verify.
"""

import argparse
import sys
from pathlib import Path

from sparse_runs import DEVICES, print_head, print_row, readable_matrices, simulate

FORMS = ("owner", "tree")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--placement", default="block_group")
    args = parser.parse_args()

    cases = [(device, form) for device in DEVICES for form in FORMS]
    print_head("matrix", "blocks", *(f"{device}, {form}" for device, form in cases), "relative error")
    verdicts = []
    for path, blocks in readable_matrices(args.folder):
        runs = [
            simulate("sparse_matmul", device, sparse=str(path), reduce=form, placement=args.placement)
            for device, form in cases
        ]
        verdicts += [run["verified"] for run in runs]
        cycles = (run["cycles"] if run["verified"] else "WRONG" for run in runs)
        print_row(
            path.stem, len(blocks.rows), *cycles, f"{max(run['facts']['relative_error'] for run in runs):.1e}"
        )
    print(f"\n{sum(verdicts)} of {len(verdicts)} runs verified.")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
