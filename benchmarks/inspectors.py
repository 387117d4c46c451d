"""Time the generated inspectors beside SciPy's conversions, and at ten times the non-zeros.

    python benchmarks/inspectors.py [MATRIX ...]

With no files it uses generated matrices only. Exits with 1 if a target is missed.
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import scipy.sparse as sp

from tilesim.errors import InputError
from tilesim.sparse import convert, read_matrix

MOST_RATIO = 2.0
MOST_GROWTH = 11.0  # for ten times the non-zeros

SCIPY: dict[str, Callable[[sp.csr_array], object]] = {
    "coo": lambda matrix: matrix.tocoo(),
    "dia": lambda matrix: matrix.todia(),
    "bcsr(4)": lambda matrix: matrix.tobsr((4, 4)),
    "bcsr(32)": lambda matrix: matrix.tobsr((32, 32)),
}


def best_times(*actions: Callable[[], object]) -> list[float]:
    """Each action's least CPU time, taking turns for at least five rounds and a tenth of a second."""
    times: list[list[float]] = [[] for _ in actions]
    while len(times[0]) < 5 or sum(map(sum, times)) < 0.1:
        for action, taken in zip(actions, times, strict=True):
            start = time.process_time()
            action()
            taken.append(time.process_time() - start)
    return [min(taken) for taken in times]


def stencil(rows: int) -> sp.csr_array:
    """A nine-point stencil on a grid 256 wide."""
    offsets = [dy * 256 + dx for dy in (-1, 0, 1) for dx in (-1, 0, 1)]
    return sp.diags_array([1.0] * 9, offsets=offsets, shape=(rows, rows), format="csr")


def scattered(rows: int) -> sp.csr_array:
    """Eight entries a row, in any columns."""
    columns = np.random.default_rng(0).integers(rows, size=8 * rows)
    return sp.csr_array((np.ones(8 * rows), (np.arange(rows).repeat(8), columns)), shape=(rows, rows))


def compare_with_scipy(matrices: dict[str, sp.csr_array]) -> float:
    ratios: dict[str, list[float]] = {storage: [] for storage in SCIPY}
    print(f"{'time / SciPy time':28}{'non-zeros':>10}", *(f"{storage:>9}" for storage in SCIPY))
    for name, matrix in matrices.items():
        matrix.resize([size + -size % 32 for size in matrix.shape])  # tobsr takes whole blocks only
        cells = []
        for storage, theirs in SCIPY.items():
            try:
                ours, scipys = best_times(partial(convert, matrix, storage), partial(theirs, matrix))
            except InputError:
                cells.append(f"{'refused':>9}")
                continue
            ratios[storage].append(ours / scipys)
            cells.append(f"{ours / scipys:9.2f}")
        print(f"{name:28}{matrix.nnz:10,}", *cells)
    print(f"{'geometric mean':38}", *(f"{geometric_mean(column):9.2f}" for column in ratios.values()))
    return geometric_mean([ratio for column in ratios.values() for ratio in column])


def growth() -> list[float]:
    print("\ntime at 10x the non-zeros (from about 250,000), with SciPy's in brackets")
    factors = []
    for generate, formats in [
        (stencil, [*SCIPY, "ell", "sliced_ell"]),
        (scattered, ["coo", "bcsr(4)", "ell"]),
    ]:
        small, large = generate(30_016), generate(300_160)
        for storage in formats:
            before, after = best_times(partial(convert, small, storage), partial(convert, large, storage))
            line = f"{generate.__name__:10}{storage:12}{after / before:5.1f}x"
            if storage in SCIPY:
                first, second = best_times(partial(SCIPY[storage], small), partial(SCIPY[storage], large))
                line += f" ({second / first:.1f}x)"
            print(line)
            factors.append(after / before)
    return factors


def main() -> int:
    warnings.simplefilter("ignore", sp.SparseEfficiencyWarning)
    matrices = {"stencil": stencil(100_000), "scattered": scattered(100_000)}
    for path in map(Path, sys.argv[1:]):
        try:
            matrices[path.stem] = read_matrix(path)
        except InputError as error:
            print(f"skipped: {error}")
    ratio, factor = compare_with_scipy(matrices), geometric_mean(growth())
    print(f"\nin geometric mean, {ratio:.2f}x SciPy's time (target {MOST_RATIO}x)")
    print(f"and {factor:.1f}x the time at 10x the non-zeros (target {MOST_GROWTH}x)")
    return int(ratio > MOST_RATIO or factor > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
