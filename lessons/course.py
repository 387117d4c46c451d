"""The two options that every lesson takes: `--trace FILE` and `--view`."""

import argparse
import atexit
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


def trace_file() -> Path | None:
    """Where the command line asks for the run to be recorded, if it does."""
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("--trace", type=Path, metavar="FILE", help="record the run in this file")
    parser.add_argument("--view", action="store_true", help="open the run in the viewer when it ends")
    options = parser.parse_args()
    path: Path | None = options.trace
    if path and (path.is_dir() or not path.parent.is_dir()):
        parser.error(f"--trace needs a file in a folder that exists, not {path}")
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
