"""Runs the cases of kernels/mover.cpp and kernels/compute.cpp."""

import re
from pathlib import Path

import numpy as np

import tilesim as ts

MOVER, COMPUTE = (Path(__file__).parent / "kernels" / name for name in ("mover.cpp", "compute.cpp"))
IN, SECOND, OUT, SCRATCH, FLOATS = range(5)
BUFFERS = [ts.Buffer(index, 2, "float32" if index == FLOATS else "bfloat16") for index in range(5)]
IN_DRAM = [2, 2048]  # the arguments of an accessor


def case_number(source, name):
    return re.findall(r"\w+", source.read_text().partition("cases[])() =")[2]).index(name)


def case(source, name, *args):
    settings = {"defines": {"GREETING": 100}, "compile_time_args": IN_DRAM, "common_runtime_args": [20]}
    return ts.CppKernel(source, runtime_args=lambda: [case_number(source, name), *args], noc=0, **settings)


def writer(*args):
    number = case_number(MOVER, "write_all")
    settings = {"defines": {"GREETING": 100}, "compile_time_args": IN_DRAM}
    return ts.CppKernel(MOVER, runtime_args=lambda: [number, *args], **settings)


def line_of(source, comment):
    [number] = [
        n for n, line in enumerate(source.read_text().splitlines(), 1) if line.endswith(f"// {comment}")
    ]
    return str(source), number


def run(session, cores=1, **kernels):
    loaded = session.load(ts.Program("test", buffers=BUFFERS, semaphores=[0], **kernels))
    result = loaded.wait(loaded.submit("test", group=[(x, 0) for x in range(cores)]))
    loaded.stop()
    return result


def operands(tiles=3):
    """Small whole numbers, so that bfloat16 holds them, and their sums and products, exactly."""
    return np.random.default_rng(0).integers(-2, 3, (2, tiles, 32, 32)).astype(np.float32)


def computed(name, x, y, **options):
    with ts.Session("wormhole", **options) as session:
        out, tiles = session.empty(x.shape), len(x)
        reader = case(MOVER, "read_pairs", session.tensor(x), session.tensor(y), tiles)
        result = run(session, reader=reader, compute=case(COMPUTE, name, tiles), writer=writer(out, tiles))
        return out.read() if session.values else None, result.cycles
