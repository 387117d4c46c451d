"""A seeded walk through the parameters of every library workload, in which the checker must find nothing.

Values are drawn by each parameter's type, so a new workload needs nothing here.
"""

import importlib
import os
import random
from typing import get_args, get_origin

import numpy as np
import pytest
from pydantic import ValidationError

import tilesim as ts
from tilesim.documents.spelling import alternatives, choices
from tilesim.workload.loader import library
from tilesim.workload.outcome import judge
from tilesim.workload.verification import UNVERIFIABLE

RUNS = int(os.environ.get("TILESIM_SWEEP_RUNS", 6))
DEVICES = [
    {"preset": "wormhole", "grid": [3, 2]},
    {"preset": "wormhole", "grid": [1, 3]},
    {"preset": "blackhole", "grid": [4, 4]},
    {"preset": "blackhole", "grid": [1, 1]},
    {"preset": "blackhole", "grid": [2, 2], "l1_bytes": 400_000},
]
COUNTS, SIZES = [1, 2, 3, 4], [1, 19, 32, 33, 64, 96, 100, 128, 150]
EXPRESSIONS = [
    "relu((a + b) @ c + row)",
    "softmax(a * 0.5 + row, axis=1) @ c",
    "(a - mean(a, axis=1, keepdims=True)) * rsqrt(sum(b * b, axis=1, keepdims=True) + 1)",
    "max(exp(a) + b, axis=0, keepdims=True) - sum(a)",
    "sigmoid(a).T @ (b + 1) / 8",
    "min(a @ c + 2) * maximum(b, row)",
]


def expression(rng):
    rows, columns = rng.choices(SIZES, k=2)
    shapes = {"a": [rows, columns], "b": [rows, columns], "c": [columns, columns], "row": [1, columns]}
    layouts = [{}, {"layout": "row_major"}, {"layout": "column_major"}, {"pad": 3}]
    inputs = {name: {"shape": shape, **rng.choice(layouts)} for name, shape in shapes.items()}
    return {"expr": rng.choice(EXPRESSIONS), "inputs": inputs, "compare": False}


def spmv(rng):
    return {"storage": rng.choice(["csr", "coo", "ell", "dia", "bcsr", "auto"]), "dense": 1}


# Parameters whose types do not say what they can be.
BY_HAND = {"expression": expression, "spmv": spmv}


def draw(annotation, default, rng):
    """Another value of this type, or the default if the type has no obvious values."""
    kind = rng.choice([*alternatives(annotation)])
    if kind is bool:
        return rng.random() < 0.5
    if options := choices(kind):
        return rng.choice(options)
    if kind is int:
        is_count = default < 32 if isinstance(default, int) else rng.random() < 0.5
        return rng.choice(COUNTS if is_count else SIZES)
    if kind is float:
        return rng.choice([0.25, 0.5, 1])
    if kind is ts.DenseOperand:
        return rng.choice(SIZES)
    if kind is ts.SparseOperand:
        pattern = rng.choice(["uniform", "banded", "power_law", "row"])
        return {"pattern": pattern, "shape": rng.choices(SIZES[1:], k=2), "density": rng.choice([0.2, 0.6])}
    if get_origin(kind) is tuple and [*alternatives(get_args(kind)[0])] == [int]:
        if get_args(kind)[-1] is not ...:
            return [draw(int, each, rng) for each in default or [None] * len(get_args(kind))]
        return [*rng.choices(COUNTS[:2], k=rng.randrange(3)), *rng.choices(SIZES, k=2)]
    return default


def is_large(value):
    if isinstance(value, ts.DenseOperand):
        return is_large(value.size)
    return any(map(is_large, value)) if isinstance(value, tuple) else isinstance(value, int) and value > 150


@pytest.mark.parametrize("name", library())
def test_no_run_raises_a_warning_or_is_wrong(name):
    workload, rng = importlib.import_module(f"tilesim.kernels.{name}"), random.Random(name)
    fields = {field.alias or key: field for key, field in workload.Params.model_fields.items()}
    defaults = {key: None if field.is_required() else field.default for key, field in fields.items()}
    sizes = [key for key, field in fields.items() if field.is_required() or is_large(field.default)]
    accepted, runs = {}, 0
    for _ in range(100 * RUNS):
        changed = [key for key in fields if key in sizes or rng.random() < 0.3]
        drawn = {key: draw(fields[key].annotation, defaults[key], rng) for key in changed}
        written = {key: value for key, value in (accepted | drawn).items() if value is not defaults[key]}
        written |= BY_HAND.get(name, lambda _: {})(rng)
        device = rng.choice(DEVICES)
        try:
            params = workload.Params(
                **{key: written[key] for key in written if key in drawn or rng.random() < 0.8}
            )
            with ts.Session(device) as session:
                print(device, repr(params))
                outcome = workload.run(session, params, np.random.default_rng(runs))
        except (ValidationError, ts.InputError):
            continue
        verdict = judge(outcome)[1]
        assert not session.warnings
        assert not verdict.problem or verdict.code == UNVERIFIABLE, verdict.problem
        accepted, runs = written, runs + 1
        if runs == RUNS:
            return
    pytest.fail(f"Only {runs} sets of parameters were accepted. Give {name} a function in BY_HAND.")
