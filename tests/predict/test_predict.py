import csv
import json
from statistics import fmean

import pytest

import tilesim as ts
from benchmarks.accuracy.cases import compare
from benchmarks.accuracy.datasets import model_operations
from tilesim import cli

TIME = "DEVICE KERNEL DURATION [ns]"
COMPUTE = (
    "'compute_kernel_config': 'ComputeKernelConfig(math_fidelity=HiFi2;fp32_dest_acc_en=0;packer_l1_acc=1)'"
)
SILU = "UnaryWithParam(op_type=UnaryOpType::SILU;param={})"
WIDTH, HEIGHT = "L1_WIDTH_SHARDED", "L1_HEIGHT_SHARDED"
WIDE, NEAR = {"link_bytes": 64}, {"noc": {"hop_cycles": 1}, "dram": {"read_cycles": 0}}


def tensor(*shape, format="BFLOAT16", layout="TILE", memory="DRAM_INTERLEAVED"):
    return (*[1] * (4 - len(shape)), *shape), layout, format, f"DEV_0_{memory}"


def row(op, inputs, outputs, attributes="", time="", suffix="_PAD[LOGICAL]", **cells):
    cells = {"OP CODE": op, "OP TYPE": "tt_dnn_device", "ATTRIBUTES": f"{{{attributes}}}", TIME: time} | cells
    for side, tensors in (("INPUT", inputs), ("OUTPUT", outputs)):
        for number, (shape, layout, format, memory) in enumerate(tensors):
            name = f"{side}_{number}"
            for axis, size in zip("WZYX", shape, strict=True):
                padded = size + -size % 32 * (layout == "TILE" and axis in "YX")
                cells[f"{name}_{axis}{suffix}"] = f"{padded}[{size}]" if suffix else padded
            cells |= {f"{name}_LAYOUT": layout, f"{name}_DATATYPE": format, f"{name}_MEMORY": memory}
    return cells


def add(op="BinaryNgDeviceOperation", size=256, **others):
    x = tensor(size, size)
    return row(op, [x, x], [x], "'binary_op_type': 'BinaryOpType::ADD'", **others)


def product(config, m=32, k=256, n=384, a="DRAM_INTERLEAVED", b="DRAM_INTERLEAVED", batch=1):
    inputs = [tensor(batch, m, k, memory=a), tensor(batch, k, n, format="BFLOAT8_B", memory=b)]
    return row("Matmul", inputs, [tensor(batch, m, n, memory=a)], f"{COMPUTE}; 'program_config': '{config}'")


@pytest.fixture
def saved(tmp_path):
    def saved(*rows, delimiter=",", title="", encoding="utf-8"):
        with (tmp_path / "ops.csv").open("w", newline="", encoding=encoding) as file:
            file.write(title)
            names = list(dict.fromkeys(name for each in rows for name in each))
            writer = csv.DictWriter(file, names, delimiter=delimiter)
            writer.writeheader()
            writer.writerows(rows)
        return tmp_path / "ops.csv"

    return saved


def predict(path, device="wormhole", **options):
    return ts.predict_profile(path, device, **{"workers": 1} | options)


def test_json_has_every_row_and_never_uses_its_time(saved, capsys):
    signpost = {"OP CODE": "start", "OP TYPE": "signpost"}
    path = saved(signpost, add(time=1000), add(time="9,000"), add("Conv2d", time=500), add())
    assert not cli.main(["predict", str(path), "--device", "wormhole", "--json"])
    report = json.loads(capsys.readouterr().out)
    assert [(op["row"], op["measured_ns"]) for op in report["ops"]] == list(
        enumerate([None, 1000, 9000, 500, None])
    )
    label, first, second, convolution, blank = report["ops"]
    assert first["predicted_ns"] == second["predicted_ns"] == blank["predicted_ns"] > 3 * 256 * 256 * 2 / 288
    assert label["predicted_ns"] is convolution["predicted_ns"] is None
    assert "signpost" in label["reason"] and "no workload" in convolution["reason"]
    assert (report["simulations"], report["total"]["calls"], report["total"]["left_out_ns"]) == (1, 4, 500)
    assert report["kinds"][0]["predicted_ns"] == 3 * first["predicted_ns"]
    assert "Not simulated" in str(predict(path))


def test_other_spellings_and_ways_of_saving_give_the_same(saved):
    [usual] = predict(saved(add(size=64))).ops
    older = add("ttnn::operations::binary::BinaryDeviceOperation", size=64, suffix="")
    lower = {name.lower(): cell for name, cell in older.items()}
    [other] = predict(saved({}, lower, delimiter=";", title="My model\n\n", encoding="utf-8-sig")).ops
    assert (other["row"], other["predicted_ns"]) == (0, usual["predicted_ns"])


def test_what_if(saved):
    path = saved(add(size=768))
    [usual] = predict(path).ops
    assert usual["limit"] == "DRAM"
    assert predict(path, format="bfp8").total["predicted_ns"] < 0.75 * usual["predicted_ns"]
    slower = predict(path, overrides={"dram": {"bytes_per_cycle": 5, "mixed_efficiency": 1}}).total[
        "predicted_ns"
    ]
    assert slower == pytest.approx(3 * 768 * 768 * 2 / (12 * 5), rel=0.15)


def test_a_what_if_is_compared_with_the_unchanged_prediction(saved):
    path = saved(add(time=9000, **{"DEVICE ARCH": "wormhole_b0"}))
    usual = ts.predict_profile(path, workers=1)
    assert "off by" in repr(usual) and usual.total["baseline_ns"] is None
    for changes in ({"device": "blackhole"}, {"format": "bfloat8_b"}, {"overrides": {"clock_ghz": 2}}):
        changed = ts.predict_profile(path, workers=1, **changes)
        assert changed.total["baseline_ns"] == usual.total["predicted_ns"]
        assert "off by" not in repr(changed) and "Difference" not in repr(changed)
    assert "-50%" in repr(changed)


@pytest.mark.parametrize(
    ("operation", "limit", "relief", "no_relief"),
    [
        (
            row("MinimalMatmulOp", [tensor(32, 1280), tensor(1280, 1280)], [tensor(32, 1280)]),
            "NoC links",
            WIDE,
            NEAR,
        ),
        (row("Reshape", [tensor(19, 1280)], [tensor(19, 20, 64)]), "latency", NEAR, WIDE),
    ],
)
def test_the_limit_is_what_it_pays_to_relieve(saved, operation, limit, relief, no_relief):
    path = saved(operation)
    assert predict(path).total["limit"] == limit
    relieved, other = (predict(path, overrides=each).total for each in (relief, no_relief))
    assert relieved["predicted_ns"] < 0.85 * other["predicted_ns"]


def test_only_the_recording_card_keeps_cores_back(saved):
    cells = {"DEVICE ARCH": "wormhole_b0", "AVAILABLE WORKER CORE COUNT": 56}
    path = saved(product("std::nullopt", n=2048, k=32) | cells)
    assert predict(path, None).ops[0]["params"]["grid"] == [8, 7]
    assert predict(path, "blackhole").ops[0]["params"]["grid"] == [13, 10]


def test_a_program_for_a_larger_chip_is_cut_again(saved):
    config = (
        "MatmulMultiCoreReuseMultiCastProgramConfig(compute_with_storage_grid_size=(x=4;y=4);in0_block_w=2;"
        "out_subblock_h=1;out_subblock_w=1;per_core_M=1;per_core_N=3;transpose_mcast=0;fused_activation=std::nullopt)"
    )
    path = saved(product(config, m=128))
    assert predict(path).ops[0]["params"]["per_core"] == [1, 3]
    [small] = predict(path, overrides={"grid": [2, 2]}).ops
    assert small["predicted_ns"] and "per_core" not in small["params"]


def decoder():
    x, wide = tensor(32, 256, memory=WIDTH), tensor(64, 384)
    heads, gamma = tensor(1, 8, 4, 64, memory=HEIGHT), tensor(8, 32, layout="ROW_MAJOR")
    in_banks = f"MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig(in0_block_w=2;fused_activation={SILU})"
    reuse = (
        "MatmulMultiCoreReuseProgramConfig(in0_block_w=2;out_subblock_h=1;out_subblock_w=1;"
        "per_core_M=1;per_core_N=2)"
    )
    tokens = tensor(1, 32, format="UINT32", layout="ROW_MAJOR")
    return [
        (product(in_banks, a=WIDTH, b="DRAM_WIDTH_SHARDED"), {"strategy": "dram_sharded", "in0": "l1"}),
        (product(reuse, k=64, n=64, batch=4), {"strategy": "batched", "batch": 4}),
        (
            row("LayerNorm", [x, gamma], [x], "'norm_type': 'LayerNormType::RMSNORM'"),
            {"rms": True, "beta": False},
        ),
        (row("SoftmaxDeviceOperation", [wide], [], "'scale': '0.1'"), {"shape": [1, 1, 64, 384]}),
        (
            row("Embeddings", [tokens, tensor(50_000, 256, layout="ROW_MAJOR")], [tensor(32, 256)]),
            {"op": "embedding"},
        ),
        (
            row(
                "BinaryDeviceOperation",
                [x, x],
                [x],
                f"'binary_op_type': 'BinaryOpType::MUL'; 'input_tensor_a_activation': '{SILU}'",
            ),
            {"op": "mul", "a_functions": [{"name": "silu", "scalars": []}]},
        ),
        (row("NlpCreateHeadsDeviceOperation", [wide], [tensor(n, 64, 64) for n in (4, 1, 1)]), {"heads": 6}),
        (row("NLPConcatHeadsDeviceOperation", [tensor(6, 64, 64)], [wide]), {"op": "concat_heads"}),
        (
            row("NLPCreateQKVHeadsDecodeDeviceOperation", [tensor(8, 384, memory=WIDTH)], [heads]),
            {"shape": [8, 6, 64]},
        ),
        (row("NLPConcatHeadsDecodeDeviceOperation", [heads], [x]), {"shape": [8, 256]}),
        (row("ShardedToInterleavedDeviceOperation", [x], [tensor(32, 256)]), {"op": "copy"}),
    ]


def test_a_decoders_operations_become_the_right_workloads(saved):
    rows, settings = zip(*decoder(), strict=True)
    for op, wanted in zip(predict(saved(*rows), workers=2).ops, settings, strict=True):
        assert op["predicted_ns"], (op["op"], op["reason"])
        assert {name: op["params"][name] for name in wanted} == wanted


def test_attention_needs_the_position_only_to_decode(saved):
    config = "'program_config': 'SDPAProgramConfig(q_chunk_size=64;k_chunk_size=64;exp_approx_mode=0)'"
    queries, keys, cache = tensor(4, 128, 64), tensor(2, 128, 64), tensor(100, 2, 32, 64)
    step, positions = tensor(1, 2, 4, 64), tensor(1, 2, format="INT32", layout="ROW_MAJOR")
    path = saved(
        row("ScaledDotProductAttention", [queries, keys, keys], [queries], f"'is_causal': 'true'; {config}"),
        row(
            "SdpaDecodeDeviceOperation", [step, cache, cache, positions], [step], "'paged_attention': 'true'"
        ),
    )
    prefill, decode = predict(path).ops
    assert prefill["predicted_ns"] and prefill["params"].items() >= {"kv_heads": 2, "q_chunk": 64}.items()
    assert decode["predicted_ns"] is None and "--context" in decode["reason"]
    decode = predict(path, context=100).ops[1]
    assert decode["params"].items() >= {"batch": 2, "heads": 4, "sequence": 100}.items()


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"INPUT_0_DATATYPE": "FP8_E4M3"}, "fp8_e4m3"),
        ({"INPUT_1_Y_PAD[LOGICAL]": ""}, "shape of input 1"),
        ({"INPUT_0_LAYOUT": "INVALID"}, "layout of input 0"),
        ({"ATTRIBUTES": ""}, "no ATTRIBUTES"),
        ({"INPUT_0_MEMORY": "HOST"}, "memory of input 0"),
        ({"ATTRIBUTES": "{'binary_op_type': 'BinaryOpType::GCD'}"}, "gcd"),
    ],
)
def test_a_row_that_cannot_be_simulated_has_a_reason(saved, cells, cause):
    [op] = predict(saved(add() | cells)).ops
    assert op["predicted_ns"] is None and cause in op["reason"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"name": "x"}], "no OP CODE column"),
        ([{"OP CODE": "x"}], "INPUT_0_X"),
        ([add(time="soon")], "csv:2: the duration 'soon'"),
    ],
)
def test_a_bad_file_is_refused(saved, rows, cause):
    with pytest.raises(ts.InputError, match=cause):
        predict(saved(*rows))


def test_clip_is_predicted_within_15_percent(shared_data):
    cases = [case for case in model_operations.cases(shared_data / "silicon") if case.preset == "wormhole"]
    assert len(cases) == 22
    assert fmean(abs(each.error) for each in compare(cases)) < 15


def to_shards(op, source, width):
    spec = f"'output_mem_config': 'MemoryConfig(shard_spec=ShardSpec(shape={{32; {width}}}))'"
    return row(op, [tensor(32, 4096, memory=source)], [tensor(32, 4096, memory=WIDTH)], spec)


def test_an_input_has_the_shards_of_the_row_that_made_it(saved):
    reshard = to_shards("ReshardDeviceOperation", WIDTH, 128)
    gather = row("ShardedToInterleaved", [tensor(32, 4096, memory=WIDTH)], [tensor(32, 4096)])
    path = saved(reshard, to_shards("InterleavedToSharded", "DRAM_INTERLEAVED", 1024), reshard, gather)
    unknown, _, known, gathered = predict(path).ops
    assert unknown["predicted_ns"] is None and "No earlier row" in unknown["reason"]
    assert known["params"]["input"]["shard_shape"] == [32, 1024]
    assert known["predicted_ns"] > 32 * 2048 / 32 / 2  # each of four cores sends its 32 tiles, on two NoCs
    assert gathered["params"]["input"]["shard_shape"] == [32, 128]


@pytest.mark.parametrize(("grid", "is_fused"), [("std::nullopt", False), ("(x=4;y=4)", True)])
def test_the_callers_activation_is_fused_only_with_a_grid(saved, grid, is_fused):
    settings = f"'user_fused_activation': '{SILU}'; 'user_core_coord': '{grid}'"
    [op] = predict(saved(row("Matmul", [tensor(64, 64)] * 2, [tensor(64, 64)], settings))).ops
    assert ("activation" in op["params"]) == is_fused


def test_a_profile_of_several_chips_says_what_the_busiest_takes(saved):
    report = predict(saved(*(add(size=64) | {"DEVICE ID": chip} for chip in (0, 1, 2, 1))))
    assert (report.chips, report.simulations) == (3, 1)
    assert report.busiest_chip_ns == 2 * report.ops[0]["predicted_ns"]
    assert "the totals cover 3" in repr(report)


@pytest.mark.parametrize(
    ("settings", "keys"), [("", 448), ("'cur_pos': '{10}'", 11), ("'sliding_window_size': '128'", 128)]
)
def test_decoding_sees_no_more_than_its_cache_position_and_window(saved, settings, keys):
    step, cache = tensor(1, 1, 4, 64), tensor(1, 2, 448, 64)
    [op] = predict(saved(row("SdpaDecode", [step, cache, cache], [step], settings)), context=1024).ops
    assert op["params"]["sequence"] == keys


def test_sharded_attention_scores_and_transposed_keys_are_simulated(saved):
    config = (
        "MatmulMultiCoreReuseProgramConfig(in0_block_w=2;out_subblock_h=1;out_subblock_w=2;"
        "per_core_M=4;per_core_N=2)"
    )
    heads = [tensor(4, 128, 64), tensor(2, 64, 128), tensor(2, 128, 64)]
    scores, split = predict(
        saved(
            product(config, m=64, k=64, n=64, a=HEIGHT, b=HEIGHT, batch=6),
            row("NlpCreateHeads", [tensor(128, 256), tensor(128, 256)], heads),
        )
    ).ops
    assert scores["params"]["in1"] == "l1" and split["params"]["heads"] == 8
