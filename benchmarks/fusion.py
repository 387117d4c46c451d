"""What fusing matrix expressions saves, in simulated cycles. Exits with status 1 if a target is missed."""

import argparse
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

import tilesim as ts
from tilesim.kernels import expression, matmul

Check = tuple[str, bool]


def simulate(device: str, workload: Any, verify: bool = False, **params: Any) -> tuple[ts.Result, Any, bool]:
    """The session's figures, the workload's facts and, if asked for, whether the result is right."""
    with ts.Session(device, values=verify, checks=verify) as session:
        outcome = workload.run(session, workload.Params(**params), np.random.default_rng(0))
        right = verify and outcome.verified()
        return session.summary(), outcome.facts, right and not outcome.advice


def against_unfused(summary: ts.Result, facts: Any) -> str:
    return f"{summary.cycles:,} cycles, unfused {facts['unfused_cycles']:,}: {facts['fusion_speedup']:.2f}x"


def checks(device: str, size: int) -> Iterator[Check]:
    square = {"shape": [size, size]}

    chain, facts, _ = simulate(
        device, expression, expr="relu(a * b + c)", inputs=dict.fromkeys("abc", square)
    )
    yield (
        f"relu(a * b + c): {against_unfused(chain, facts)} (at least 1.7)",
        facts["unfused_cycles"] >= 1.7 * chain.cycles,
    )
    matrices = chain.dram_bytes / (2 * size * size)
    yield f"  its DRAM traffic is that of {matrices:g} matrices (three in, one out)", matrices == 4

    rows, facts, _ = simulate(device, expression, expr="softmax(a)", inputs={"a": square})
    yield (
        f"softmax(a): {against_unfused(rows, facts)} (at least 2)",
        facts["unfused_cycles"] >= 2 * rows.cycles,
    )

    for side in (size // 4, size // 2, size):
        inputs = dict.fromkeys("ab", (side, side))
        own = simulate(device, expression, expr="a @ b", inputs=inputs, compare=False)[0].cycles
        library = simulate(device, matmul, m=side, k=side, n=side)[0].cycles
        line = f"a @ b at {side}: {own:,} cycles, matmul {library:,}: {own / library:.3f} (at most 1.1)"
        yield line, own <= 1.1 * library

    networks = {
        "relu(x @ w1 + b1) @ w2 + b2": {
            "x": [512, 784],
            "w1": [784, 512],
            "b1": [1, 512],
            "w2": [512, 10],
            "b2": [1, 10],
        },
        "softmax(q @ k.T / 8) @ v": {name: [512, 64] for name in "qkv"},
    }
    for text, shapes in networks.items():
        summary, facts, right = simulate(device, expression, verify=True, expr=text, inputs=shapes)
        yield f"{text}: {against_unfused(summary, facts)}; verified with checks on: {right}", right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", action="append", help="[default: blackhole and wormhole]")
    parser.add_argument("--size", type=int, default=2048)
    options, missed = parser.parse_args(), 0
    for device in options.device or ["blackhole", "wormhole"]:
        print(f"{device}, bfloat16, {options.size}x{options.size}")
        for line, met in checks(device, options.size):
            print(f"  {'ok    ' if met else 'MISSED'} {line}", flush=True)
            missed += not met
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
