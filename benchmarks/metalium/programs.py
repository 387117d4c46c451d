"""Captured programs against NumPy, and against the card's time where the file has one.

    python -m benchmarks.metalium.programs FILE.json ...

A file is known by its name: one of those below, or of calls.py. It matches if its relative error is under 4%.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from scipy.special import ndtr

import tilesim as ts
from benchmarks.metalium.calls import CALLS, normed, softmax
from tilesim.metalium.captured.running import run_program


def causal_attention(q, k, v):
    scores = q @ k.swapaxes(-2, -1) / np.sqrt(q.shape[-1])
    return softmax(np.where(np.tri(scores.shape[-1]), scores, -np.inf)) @ v


BY_FIRST_WORDS = {
    "add": np.add,
    "concat": lambda a, b: np.concatenate([a, b], -1),
    "embedding": lambda rows, table: table[rows],
    "exp": np.exp,
    "gelu": lambda a: a * ndtr(a),
    "layer_norm": lambda a, gain, bias: normed(a) * gain + bias,
    "matmul": np.matmul,
    "max_columns": lambda a: a.max(-2),
    "minimal_matmul": lambda a, b, bias: a @ b + bias,
    "mul": np.multiply,
    "relu": lambda a: a.clip(0),
    "rms_norm": lambda a, gain: a / np.sqrt((a * a).mean(-1, keepdims=True) + 1e-5) * gain,
    "sdpa_causal": causal_attention,
    "softmax": softmax,
    "sum_rows": lambda a: a.sum(-1),
    "transpose": lambda a: a.swapaxes(-2, -1),
    **dict.fromkeys(("interleaved_to_sharded", "tilize", "typecast", "untilize"), lambda a: a),
}


def relative_error(name, file, arrays):
    if "call" in file:
        [reference] = [
            f for words, f in BY_FIRST_WORDS.items() if name.removeprefix("clip_").startswith(words)
        ]
    else:
        reference = CALLS[name.removesuffix("_blackhole")].reference
    inputs, outputs = (
        [arrays[t["name"]] for t in file["tensors"] if t["role"] == role] for role in ("input", "output")
    )
    expected = reference(*(each.astype(float if each.dtype.kind == "f" else int) for each in inputs))
    pairs = zip(outputs, expected if isinstance(expected, tuple) else [expected], strict=True)
    return max(np.linalg.norm(got.ravel() - np.ravel(want)) / np.linalg.norm(want) for got, want in pairs)


def main(paths):
    matched, misses = 0, []
    for path in paths:
        file, began = json.loads(path.read_text()), time.process_time()
        try:
            report, arrays = run_program(path)
        except ts.TilesimError as error:
            print(f"{path.stem:28} {error.code}: {error.message.splitlines()[0]}", flush=True)
            continue
        error, warnings = (
            relative_error(path.stem, file, arrays),
            [each["code"] for each in report["warnings"]],
        )
        matched += error < 0.04 and not warnings
        line = f"{path.stem:28} error {error:.4f} {report['facts']['kernel_cycles']:>9,} cycles"
        if "measured_ns" in file:
            misses.append(report["facts"]["kernel_microseconds"] * 1000 / file["measured_ns"] - 1)
            line += f", {misses[-1]:+.1%} from the card"
        print(
            line,
            f"({time.process_time() - began:.1f} s)",
            *warnings,
            *["WRONG"] * (not error < 0.04),
            flush=True,
        )
    print(f"{matched} of {len(paths)} match NumPy with no warning.")
    if misses:
        print(f"{len(misses)} are off the card's time by {np.abs(misses).mean():.1%} on average.")


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))
