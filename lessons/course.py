"""What the lessons share: the options `--trace FILE` and `--view`, and a check of a workload's result."""

import argparse
import atexit
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import tilesim as ts


def trace_file() -> Path | None:
    """Where the command line asks for the run to be recorded, if it does."""
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("--trace", type=Path, metavar="FILE", help="record the run in this file")
    parser.add_argument("--view", action="store_true", help="open the run in the viewer when it ends")
    options = parser.parse_args()
    path: Path | None = options.trace
    if options.view:
        if path is None:
            path = Path(tempfile.mkdtemp()) / f"{Path(sys.argv[0]).stem}.trace"
            atexit.register(shutil.rmtree, path.parent)
        atexit.register(_view, path)  # at exit, so that a run that ends in a fault is shown too
    return path


def _view(path: Path) -> None:
    if path.exists():
        sys.stdout.flush()
        subprocess.run([sys.executable, "-m", "tilesim", "view", path], check=False)


def matches_numpy(outcome: ts.Outcome) -> bool:
    """Whether a workload's result is within its tolerance of its reference, as `tilesim run` would say."""
    parts = outcome.result, outcome.reference, outcome.tolerance
    result, reference, tolerance = (np.asarray(part() if callable(part) else part) for part in parts)
    return result.shape == reference.shape and bool((np.abs(result - reference) <= tolerance).all())
