"""Times one sweep with one local worker and with two, and checks that their rows are identical.

It needs two idle cores, and exits with status 1 if two workers are less than 1.7 times as fast.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

TARGET = 1.7
SWEEP = """
device: wormhole
workload: matmul
params: {m: 512, k: 512, n: 512, strategy: naive}
"""


def timed_sweep(file: Path, points: int, workers: int) -> tuple[float, list[dict[str, Any]]]:
    command = [sys.executable, "-m", "tilesim", "sweep", str(file), "--json", f"--workers={workers}"]
    command += [f"--vary=seed={{from: 1, to: {points}}}", f"--results={file}.{workers}.jsonl"]
    start, before = time.perf_counter(), os.times()
    ended = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    seconds, after = time.perf_counter() - start, os.times()
    # If the CPU time stays the same and fewer than two cores were busy, something else was running.
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    print(f"--workers {workers}: {seconds:.1f} s, {cpu:.1f} s of CPU, {cpu / seconds:.2f} cores busy")
    return seconds, json.loads(ended.stdout)["rows"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=48)
    points = parser.parse_args().points
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "sweep.yaml")
        file.write_text(SWEEP)
        serial, serial_rows = timed_sweep(file, points, workers=1)
        parallel, parallel_rows = timed_sweep(file, points, workers=2)
    agree = serial_rows == parallel_rows and all(row.get("verified") for row in serial_rows)
    print(f"speed-up {serial / parallel:.2f}x (target {TARGET}x); rows identical and verified: {agree}")
    return 0 if agree and serial / parallel >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
