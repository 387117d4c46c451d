import numpy as np
import pytest
from pydantic import ValidationError
from scipy import special

from tilesim import paged
from tilesim.kernels import eltwise, layout

X = {"shape": (2, 40, 70)}
SHARDED = {"shape": (128, 128), "shard_shape": (64, 64)}


@pytest.mark.parametrize(
    "params",
    [
        {"a": X, "functions": ["exp", "log"]},
        {"a": X, "functions": [{"name": "gelu", "approx": True}], "fp32_dest_acc_en": True},
        {"a": X, "b": X, "functions": ["relu"], "out": {"format": "bfloat8_b"}},
        {"a": X, "b": {"shape": (1, 70)}, "op": "mul"},
        {"a": X, "b": {"shape": (2, 40, 1)}, "op": "div"},
        {"a": {"shape": (40, 1)}, "b": {"shape": (3, 1, 70)}, "op": "sub"},
        {"a": X, "b": {"shape": (1, 1), "memory": "l1"}, "op": "maximum"},
        {"a": X, "scalar": 0.3, "op": "mul", "b_functions": ["exp"]},
        {"a": X | {"format": "float32"}, "scalar": 0.3, "op": "rsub"},
        {"a": SHARDED, "b": SHARDED, "op": "mul", "a_functions": ["silu"], "unit": "vector"},
        {"a": SHARDED, "b": {"shape": (128, 128), "format": "bfloat8_b"}, "out": {"memory": "dram"}},
        {"a": SHARDED, "scalar": 2},
        {"a": X | {"format": "int32"}, "b": X | {"format": "int32"}, "op": "sub"},
        {"a": X, "out": {"format": "bfloat8_b"}},
        {"a": X | {"format": "float32"}, "out": {"format": "bfloat16"}},
        {"a": X, "out": {"format": "uint32"}},
        {"a": X | {"format": "int32"}, "out": {"format": "float32"}},
    ],
)
def test_element_wise_work_gives_numpys_result(verified, params):
    assert verified(eltwise, **params).relative_error < 0.02


def test_functions_are_the_usual_ones():
    x = np.linspace(-3, 3, 13)
    assert paged.Function(name="SiLU").exact(x) == pytest.approx(x * special.expit(x))
    assert paged.Function(name="power", scalars=[3]).exact(x) == pytest.approx(x**3)


ROWS = {"layout": "row_major"}


@pytest.mark.parametrize(
    "params",
    [
        {"input": X},
        {"input": X | {"format": "float32"}},
        {"input": SHARDED | {"format": "bfloat8_b"}},
        {"input": {"shape": (2, 3, 40, 40)}, "axes": (1, 0, 3, 2)},
        {"input": {"shape": (2, 5, 34, 40)}, "axes": (0, 2, 1, 3)},
        {"input": {"shape": (19, 3, 32)}, "axes": (1, 0, 2)},
        {"op": "copy", "input": SHARDED, "out": {"memory": "dram"}},
        {"op": "copy", "input": X, "out": {"shard_shape": (32, 96)}},
        {"op": "copy", "input": {"shape": (20, 10), **ROWS}, "out": {"shard_shape": (5, 10)}},
        {"op": "copy", "input": SHARDED, "out": {"shard_shape": (32, 128)}},
        {
            "op": "copy",
            "input": {"shape": (20, 10), "shard_shape": (7, 10), **ROWS},
            "out": {"shard_shape": (5, 10)},
        },
        {"op": "slice", "input": X, "start": (1, 32, 32), "stop": (2, 40, 64)},
        {"op": "slice", "input": X, "start": (0, 3, 5), "stop": (1, 9, 50)},
        {"op": "concat", "input": {"shape": (40, 64)}, "others": [{"shape": (40, 33)}]},
        {"op": "concat", "input": {"shape": (3, 8), **ROWS}, "others": [{"shape": (3, 5), **ROWS}]},
        {"op": "reshape", "input": {"shape": (3, 128)}, "shape": (3, 2, 64)},
        {
            "op": "reshape",
            "input": {"shape": (4, 96), "memory": "l1"},
            "shape": (4, 3, 32),
            "out": {"shard_shape": (32, 32)},
        },
        {"op": "split_heads", "input": {"shape": (40, 96)}, "heads": 3},
        {"op": "concat_heads", "input": {"shape": (3, 40, 32)}},
        {"op": "concat_heads", "input": {"shape": (1, 3, 64), **ROWS}},
        {"op": "tilize", "input": X, "out": {"format": "bfloat8_b"}},
        {"op": "tilize", "input": {"shape": (3, 1100), "format": "int32"}},
        {"op": "untilize", "input": X | {"format": "bfloat8_b"}},
        {"op": "untilize", "input": {"shape": (32, 64), "format": "float32"}},
        {"op": "embedding", "input": {"shape": (50, 40)}, "indices": {"shape": (2, 19)}},
        {
            "op": "embedding",
            "input": {"shape": (50, 64)},
            "indices": {"shape": (1, 40), **ROWS},
            "out": {"layout": "tile"},
        },
    ],
)
def test_changes_of_layout_give_numpys_result(verified, params):
    assert verified(layout, "blackhole", **params).relative_error < 0.02


@pytest.mark.parametrize(
    ("workload", "params", "cause"),
    [
        (eltwise, {"functions": ["gleu"]}, "Did you mean 'gelu'"),
        (eltwise, {"b": {"shape": (3, 3)}}, "broadcast"),
        (layout, {"op": "reshape", "shape": (3, 3)}, "131,072 elements"),
        (eltwise, {"a": X | {"format": "bfloat8_b"}, "functions": ["log"]}, "multiple of 16"),
        (layout, {"op": "slice"}, "needs `stop`"),
    ],
)
def test_what_cannot_run_is_refused(workload, params, cause):
    with pytest.raises(ValidationError, match=cause):
        workload.Params(**params)


@pytest.mark.parametrize("preset", ["wormhole", "blackhole"])
@pytest.mark.parametrize("memory", ["dram", "l1"])
@pytest.mark.parametrize("width", [3, 8, 12, 16, 24, 30, 48])
def test_rows_of_any_width_reach_their_shards_several_at_a_time(verified, preset, memory, width):
    rows = {"shape": (250, width), "layout": "row_major", "memory": memory}
    report = verified(layout, preset, op="copy", input=rows, out={"shard_shape": (42, width)})
    assert report.cores[0]["kernels"]["reader"]["reads"] < 42 * 300 / 2  # half of a round trip for each row
