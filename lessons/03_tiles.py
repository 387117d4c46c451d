"""Tiles: how an array is cut into 32x32 pages, and what each number format keeps of it."""

import numpy as np

import tilesim as ts
from course import trace_file

# The most that each format may lose, as a share of the largest value.
BOUNDS = {"float32": 2**-24, "bfloat16": 2**-8, "bfloat8_b": 2**-6, "bfloat4_b": 2**-2}


async def peek(k: ts.Dataflow, address: int) -> None:
    for position in (0, 1, 15, 16, 256, 512, 768):
        number = await k.load(address + 4 * position)
        k.print(f"word {position:3} is from row {number // 100:2}, column {number % 100:2}")


with ts.Session("blackhole", trace=trace_file()) as session:
    x = np.random.default_rng(0).uniform(-1, 1, (70, 100))
    print("format     pages  page bytes  worst error")
    for format, bound in BOUNDS.items():
        tensor = session.tensor(x, format, "tile")
        error = np.abs(tensor.read() - x).max()
        assert error <= bound * np.abs(x).max(), f"{format} is off by {error:.2f}"
        print(f"{format:10} {tensor.pages:5} {tensor.page_bytes:11} {error:12.1e}")

    print("\ninside a tile:")
    rows, columns = np.indices((32, 32))
    labels = session.tensor(100 * rows + columns, "uint32", "tile", memory="l1")
    run = session.load(ts.Program("peek", reader=peek))
    run.wait(run.submit("peek", group=[(0, 0)], args=[labels.address]))
