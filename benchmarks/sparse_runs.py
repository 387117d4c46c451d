"""What the sparse product's benchmarks share: runs through the command line, and Markdown tables."""

import io
import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from tilesim import InputError, cli
from tilesim.sparse import Blocks, read_matrix, to_blocks

DEVICES = ("wormhole", "blackhole")
LEAST_BLOCKS = 500  # for a matrix to be worth comparing plans on


def simulate(workload: str, device: str, *flags: str, **params: Any) -> dict[str, Any]:
    """What `tilesim run --json` prints. A run that has no result ends the benchmark."""
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()) as printed:
        file = Path(folder, "workload.yaml")
        file.write_text(json.dumps({"workload": workload, "device": device, "params": params}))
        cli.main(["run", str(file), "--json", *flags])
    run = json.loads(printed.getvalue())
    if "cycles" not in run:
        sys.exit(run["error"]["message"])
    return run


def readable_matrices(folder: Path, least_blocks: int = 0) -> Iterator[tuple[Path, Blocks]]:
    """Each real-valued .mtx and .smtx file that has that many 32x32 blocks, with their positions."""
    for path in sorted(folder.resolve().glob("*.*mtx"), key=lambda path: path.name.lower()):
        try:
            blocks = to_blocks(read_matrix(path), values=False)
        except InputError as error:
            print(f"skipped: {error}", file=sys.stderr)
            continue
        if len(blocks.rows) >= least_blocks:
            yield path, blocks


def print_head(*names: str) -> None:
    print_row(*names)
    print_row("---", *["--:"] * (len(names) - 1))


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{c:,}" if isinstance(c, int) else str(c) for c in cells), "|", flush=True)
