"""More ttnn calls to capture, each with its result in NumPy. This file is also the script that captures them:

cd FOLDER && tilesim capture /path/to/calls.py --python PYTHON_WITH_TTNN
"""

from typing import Any, NamedTuple

import numpy as np

try:
    import ttnn as t
except ImportError:  # the references need only NumPy
    t = None


class In(NamedTuple):
    shape: tuple = (64, 96)
    low: float = -2
    high: float = 2
    format: str = "bfloat16"
    layout: str = "TILE"
    memory: Any = None  # a function that gives its memory config


class Call(NamedTuple):
    make: Any
    reference: Any
    inputs: tuple = (In(),)


def sharded(kind, shard, x, y, order="ROW_MAJOR"):
    return lambda: t.create_sharded_memory_config(
        shard,
        t.CoreGrid(x=x, y=y),
        getattr(t.ShardStrategy, kind),
        getattr(t.ShardOrientation, order),
        use_height_and_width_as_shard_shape=True,
    )


def precise(**more):
    return t.WormholeComputeKernelConfig(math_fidelity=t.MathFidelity.HiFi4, fp32_dest_acc_en=True, **more)


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def normed(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def attention(q, k, v, causal):
    scores = q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])
    return softmax(np.where(np.tri(q.shape[-2]) if causal else 1, scores, -np.inf)) @ v


def silu(x):
    return x / (1 + np.exp(-x))


def heads(x, number):
    return x.reshape(x.shape[0], x.shape[2], number, -1).swapaxes(1, 2)


def blocks_2d(activation=None, transpose=False):
    sizes = {"in0_block_w": 2, "out_subblock_h": 1, "out_subblock_w": 2, "per_core_M": 2, "per_core_N": 2}
    return t.MatmulMultiCoreReuseMultiCastProgramConfig(
        compute_with_storage_grid_size=(2, 2), transpose_mcast=transpose, fused_activation=activation, **sizes
    )


A, POSITIVE, UNIT, ODD = In(), In(low=0.1, high=4), In(low=-0.9, high=0.9), In((2, 3, 45, 70))
CUBE, SQUARE, ROW = In((2, 3, 64, 96)), In((128, 128), -1, 1), In((1, 96))
WHOLE, SMALL, FLOAT = (
    In(low=-99, high=99, format="int32"),
    In(low=1, high=9, format="int32"),
    In(format="float32"),
)
ROWS, ODD_ROWS = In((2, 3, 64, 96), layout="ROW_MAJOR"), In((2, 3, 45, 70), layout="ROW_MAJOR")
BY_HEIGHT, BY_BLOCK = sharded("HEIGHT", (32, 128), 4, 1), sharded("BLOCK", (64, 64), 2, 2)
BY_WIDTH = sharded("WIDTH", (128, 32), 4, 1)
BLOCKS, QKV = SQUARE._replace(memory=BY_BLOCK), (In((1, 2, 128, 64)),) * 3

_UNARY = {
    **dict.fromkeys(("abs", "sin", "tanh", "floor", "sign", "expm1", "sinh", "square"), A),
    **dict.fromkeys(("log", "log2", "sqrt", "reciprocal"), POSITIVE),
    "tan": UNIT,
}
_BINARY = {"subtract": A, "multiply": A, "divide": POSITIVE, "maximum": A, "logaddexp": A, "hypot": A}
CALLS = {
    **{n: Call(lambda a, n=n: getattr(t, n)(a), getattr(np, n), (a,)) for n, a in _UNARY.items()},
    **{n: Call(lambda a, b, n=n: getattr(t, n)(a, b), getattr(np, n), (A, b)) for n, b in _BINARY.items()},
    "silu": Call(lambda a: t.silu(a), silu),
    "sigmoid": Call(lambda a: t.sigmoid(a), lambda a: 1 / (1 + np.exp(-a)), (ODD,)),
    "rsqrt": Call(lambda a: t.rsqrt(a), lambda a: a**-0.5, (POSITIVE,)),
    "mish": Call(lambda a: t.mish(a), lambda a: a * np.tanh(np.log1p(np.exp(a)))),
    "softplus": Call(lambda a: t.softplus(a), lambda a: np.log1p(np.exp(a))),
    "hardswish": Call(lambda a: t.hardswish(a), lambda a: a * np.clip(a + 3, 0, 6) / 6),
    "leaky_relu": Call(lambda a: t.leaky_relu(a, 0.1), lambda a: np.maximum(a, a / 10)),
    "elu": Call(lambda a: t.elu(a, alpha=0.5), lambda a: np.where(a < 0, np.expm1(a) / 2, a)),
    "log_sigmoid": Call(lambda a: t.log_sigmoid(a), lambda a: -np.log1p(np.exp(-a))),
    "clamp": Call(lambda a: t.clamp(a, -0.5, 1.0), lambda a: a.clip(-0.5, 1)),
    "cube": Call(lambda a: t.pow(a, 3), lambda a: a**3),
    "power": Call(lambda a: t.pow(a, 1.5), lambda a: a**1.5, (POSITIVE,)),
    "fmod": Call(lambda a: t.fmod(a, 0.75), lambda a: np.fmod(a, 0.75)),
    "add_scalar": Call(lambda a: t.add(a, 1.5), lambda a: a + 1.5),
    "mul_scalar": Call(lambda a: t.multiply(a, 0.3), lambda a: a * 0.3, (FLOAT,)),
    "add_column": Call(lambda a, b: t.add(a, b), np.add, (A, In((64, 1)))),
    "add_one_value": Call(lambda a, b: t.add(a, b), np.add, (ODD, In((1, 1)))),
    "outer_difference": Call(lambda a, b: t.subtract(a, b), np.subtract, (In((64, 1)), ROW)),
    "add_float32": Call(lambda a, b: t.add(a, b), np.add, (FLOAT, FLOAT)),
    "add_bfloat8": Call(lambda a, b: t.add(a, b), np.add, (In(format="bfloat8_b"), A)),
    "add_int32": Call(lambda a, b: t.add(a, b), np.add, (WHOLE, WHOLE)),
    "add_rows": Call(lambda a, b: t.add(a, b), np.add, (ROWS, ROWS)),
    "add_blocks": Call(lambda a, b: t.add(a, b), np.add, (BLOCKS, BLOCKS)),
    "relu_in_place": Call(lambda a: t.relu(a, output_tensor=a), lambda a: a.clip(0)),
    "add_relu": Call(
        lambda a, b: t.add(a, b, activations=[t.UnaryWithParam(t.UnaryOpType.RELU)]),
        lambda a, b: (a + b).clip(0),
        (A, A),
    ),
    "greater": Call(lambda a, b: t.gt(a, b), np.greater, (A, A)),
    "equal_int32": Call(lambda a, b: t.eq(a, b), np.equal, (SMALL, SMALL)),
    "xor": Call(lambda a, b: t.bitwise_xor(a, b), np.bitwise_xor, (WHOLE, WHOLE)),
    "where": Call(
        lambda a, b, c: t.where(a, b, c), np.where, (In(low=0, high=2, format="int32"), WHOLE, WHOLE)
    ),
    "addcmul": Call(lambda a, b, c: t.addcmul(a, b, c, value=0.5), lambda a, b, c: a + b * c / 2, (A, A, A)),
    "lerp": Call(lambda a, b, c: t.lerp(a, b, c), lambda a, b, c: a + c * (b - a), (A, A, A)),
    "to_float32": Call(lambda a: t.typecast(a, t.float32), lambda a: a),
    "to_int32": Call(lambda a: t.typecast(a, t.int32), np.trunc, (In(low=-99, high=99),)),
    "from_int32": Call(lambda a: t.typecast(a, t.bfloat16), lambda a: a, (WHOLE,)),
    "sum_columns": Call(lambda a: t.sum(a, -2, keepdim=True), lambda a: a.sum(-2), (CUBE,)),
    "sum_batch": Call(lambda a: t.sum(a, 1, keepdim=True), lambda a: a.sum(1), (CUBE,)),
    "sum_float32": Call(lambda a: t.sum(a, -1, keepdim=True), lambda a: a.sum(-1), (FLOAT,)),
    "mean_rows": Call(lambda a: t.mean(a, -1, keepdim=True), lambda a: a.mean(-1), (CUBE,)),
    "max_rows": Call(lambda a: t.max(a, -1, keepdim=True), lambda a: a.max(-1), (CUBE,)),
    "min_rows": Call(lambda a: t.min(a, -1, keepdim=True), lambda a: a.min(-1), (CUBE,)),
    "variance": Call(lambda a: t.var(a, -1, keepdim=True), lambda a: a.var(-1, ddof=1), (CUBE,)),
    "argmax": Call(lambda a: t.argmax(a, -1), lambda a: a.argmax(-1), (In((32, 96), layout="ROW_MAJOR"),)),
    "cumsum": Call(lambda a: t.cumsum(a, 0), lambda a: a.cumsum(0), (CUBE,)),
    "top_k": Call(lambda a: t.topk(a, 32)[0], lambda a: -np.sort(-a)[..., :32], (In((1, 1, 32, 64)),)),
    "softmax_odd": Call(lambda a: t.softmax(a, -1), softmax, (ODD,)),
    "softmax_columns": Call(lambda a: t.softmax(a, -2), lambda a: softmax(a, -2), (CUBE,)),
    "softmax_channels": Call(lambda a: t.softmax(a, 1), lambda a: softmax(a, 1), (CUBE,)),
    "softmax_wide": Call(lambda a: t.softmax(a, -1), softmax, (In((1, 1, 32, 16384)),)),
    "softmax_masked": Call(
        lambda a, b: t.scale_mask_softmax(a, 0.5, b),
        lambda a, b: softmax(a / 2 + b),
        (In((2, 1, 64, 96)), In((2, 1, 1, 96))),
    ),
    "layer_norm_odd": Call(lambda a: t.layer_norm(a, epsilon=1e-5), normed, (ODD,)),
    "layer_norm_residual": Call(
        lambda a, b: t.layer_norm(a, epsilon=1e-5, residual_input_tensor=b),
        lambda a, b: normed(a + b),
        (A, A),
    ),
    "layer_norm_blocks": Call(lambda a: t.layer_norm(a, epsilon=1e-5), normed, (BLOCKS,)),
    "rms_norm_widths": Call(
        lambda a: t.rms_norm(a, epsilon=1e-5),
        lambda a: a / np.sqrt((a * a).mean(-1, keepdims=True)),
        (In((32, 256), memory=sharded("WIDTH", (32, 64), 4, 1)),),
    ),
    "matmul_odd": Call(lambda a, b: t.matmul(a, b), np.matmul, (In((45, 70)), In((70, 100)))),
    "matmul_precise": Call(
        lambda a, b: t.matmul(a, b, compute_kernel_config=precise(packer_l1_acc=True)),
        np.matmul,
        (SQUARE, SQUARE),
    ),
    "matmul_full_sync": Call(
        lambda a, b: t.matmul(a, b, compute_kernel_config=precise(dst_full_sync_en=True)),
        np.matmul,
        (SQUARE, SQUARE),
    ),
    "matmul_transposed": Call(lambda a, b: t.matmul(a, b, transpose_b=True), lambda a, b: a @ b.T, (A, A)),
    "matmul_bfloat4": Call(
        lambda a, b: t.matmul(a, b), np.matmul, (SQUARE, SQUARE._replace(format="bfloat4_b"))
    ),
    "matmul_blocks": Call(
        lambda a, b: t.matmul(a, b, program_config=blocks_2d(), memory_config=BY_BLOCK()),
        np.matmul,
        (BLOCKS, SQUARE),
    ),
    "matmul_heights": Call(
        lambda a, b: t.matmul(a, b), np.matmul, (SQUARE._replace(memory=BY_HEIGHT), SQUARE)
    ),
    "matmul_widths": Call(lambda a, b: t.matmul(a, b), np.matmul, (SQUARE._replace(memory=BY_WIDTH), SQUARE)),
    "matmul_silu": Call(
        lambda a, b: t.matmul(a, b, program_config=blocks_2d(t.UnaryWithParam(t.UnaryOpType.SILU), True)),
        lambda a, b: silu(a @ b),
        (SQUARE, SQUARE),
    ),
    "linear_relu": Call(
        lambda a, b, c: t.linear(
            a, b, bias=c, program_config=blocks_2d(t.UnaryWithParam(t.UnaryOpType.RELU))
        ),
        lambda a, b, c: (a @ b + c).clip(0),
        (SQUARE, SQUARE, In((1, 128))),
    ),
    "linear": Call(lambda a, b, c: t.linear(a, b, bias=c), lambda a, b, c: a @ b + c, (A, In((96, 96)), ROW)),
    "attention": Call(
        lambda *qkv: t.transformer.scaled_dot_product_attention(*qkv, is_causal=False),
        lambda *qkv: attention(*qkv, False),
        QKV,
    ),
    "attention_precise": Call(
        lambda *qkv: t.transformer.scaled_dot_product_attention(*qkv, compute_kernel_config=precise()),
        lambda *qkv: attention(*qkv, True),
        QKV,
    ),
    "attention_decode": Call(
        lambda *qkv: t.transformer.scaled_dot_product_attention_decode(*qkv, cur_pos=[255]),
        lambda q, k, v: attention(q[0, 0], k[0, 0], v[0, 0], False),
        (In((1, 1, 32, 64)), In((1, 1, 256, 64)), In((1, 1, 256, 64))),
    ),
    "split_heads": Call(
        lambda a: t.experimental.nlp_create_qkv_heads(a, num_heads=2, transpose_k_heads=False),
        lambda a: tuple(heads(part, 2) for part in np.split(a, 3, -1)),
        (In((1, 1, 64, 384)),),
    ),
    "join_heads": Call(lambda a: t.experimental.nlp_concat_heads(a), lambda a: a.swapaxes(1, 2), (CUBE,)),
    "rotary": Call(
        lambda a, b, c: t.experimental.rotary_embedding(a, b, c),
        lambda a, b, c: a * b + np.concatenate([-a[..., 32:], a[..., :32]], -1) * c,
        (In((1, 2, 64, 64)), In((1, 1, 64, 64)), In((1, 1, 64, 64))),
    ),
    "swap_channels": Call(lambda a: t.transpose(a, 1, 2), lambda a: a.swapaxes(1, 2), (CUBE,)),
    "swap_batch": Call(lambda a: t.transpose(a, 0, 1), lambda a: a.swapaxes(0, 1), (CUBE,)),
    "transpose_rows": Call(lambda a: t.transpose(a, 2, 3), lambda a: a.swapaxes(2, 3), (ROWS,)),
    "transpose_odd": Call(
        lambda a: t.transpose(a, 2, 3), lambda a: a.swapaxes(2, 3), (ODD._replace(format="float32"),)
    ),
    "permute": Call(lambda a: t.permute(a, (0, 3, 1, 2)), lambda a: a.transpose(0, 3, 1, 2), (ODD,)),
    "permute_rows": Call(
        lambda a: t.permute(a, (2, 0, 3, 1)), lambda a: a.transpose(2, 0, 3, 1), (ODD_ROWS,)
    ),
    "slice": Call(lambda a: a[:, 1:, 32:, :64], lambda a: a[:, 1:, 32:, :64], (CUBE,)),
    "slice_rows": Call(lambda a: a[:, 1:, 5:30, 3:50], lambda a: a[:, 1:, 5:30, 3:50], (ODD_ROWS,)),
    "slice_strided": Call(lambda a: a[:, :, ::2, ::3], lambda a: a[:, :, ::2, ::3], (ROWS,)),
    "pad_rows": Call(
        lambda a: t.pad(a, [(0, 0), (0, 1), (2, 3), (0, 6)], 1.0),
        lambda a: np.pad(a, [(0, 0), (0, 1), (2, 3), (0, 6)], constant_values=1),
        (ODD_ROWS,),
    ),
    "pad": Call(lambda a: t.pad(a, [(0, 32), (0, 32)], 0.0), lambda a: np.pad(a, (0, 32))),
    "concat_rows": Call(lambda a, b: t.concat([a, b], -1), lambda *ab: np.concatenate(ab, -1), (ROWS, ROWS)),
    "repeat": Call(lambda a: t.repeat(a, [2, 1, 1, 1]), lambda a: np.tile(a, (2, 1, 1, 1)), (ROWS,)),
    "reshape_rows": Call(lambda a: t.reshape(a, (6, 70, 45)), lambda a: a, (ODD_ROWS,)),
    "clone": Call(lambda a: t.clone(a), lambda a: a),
    "to_l1": Call(lambda a: t.to_memory_config(a, t.L1_MEMORY_CONFIG), lambda a: a),
    "tilize_odd": Call(lambda a: t.to_layout(a, t.TILE_LAYOUT), lambda a: a, (ODD_ROWS,)),
    "untilize_odd": Call(lambda a: t.to_layout(a, t.ROW_MAJOR_LAYOUT), lambda a: a, (ODD,)),
    "untilize_blocks": Call(lambda a: t.untilize(a), lambda a: a, (BLOCKS,)),
    "unshard": Call(lambda a: t.sharded_to_interleaved(a, t.DRAM_MEMORY_CONFIG), lambda a: a, (BLOCKS,)),
    "reshard": Call(lambda a: t.reshard(a, BY_HEIGHT()), lambda a: a, (BLOCKS,)),
    "shard_unevenly": Call(
        lambda a: t.interleaved_to_sharded(a, sharded("BLOCK", (64, 64), 2, 2, "COL_MAJOR")()),
        lambda a: a,
        (In((96, 96)),),
    ),
    "shard_rows": Call(
        lambda a: t.interleaved_to_sharded(a, BY_WIDTH()), lambda a: a, (SQUARE._replace(layout="ROW_MAJOR"),)
    ),
    "embedding_tiled": Call(
        lambda a, b: t.embedding(a, b, layout=t.TILE_LAYOUT),
        lambda a, b: b[a],
        (In((2, 64), 0, 100, "uint32", "ROW_MAJOR"), In((100, 64), layout="ROW_MAJOR")),
    ),
    "gather": Call(
        lambda a, b: t.gather(a, -1, b),
        lambda a, b: np.take_along_axis(a, b, -1),
        (A, In((64, 32), 0, 96, "uint32")),
    ),
    "upsample": Call(
        lambda a: t.upsample(a, 2),
        lambda a: a.repeat(2, 1).repeat(2, 2),
        (In((1, 8, 8, 32), layout="ROW_MAJOR"),),
    ),
    "fill": Call(lambda a: t.full_like(a, 2.5), lambda a: a * 0 + 2.5),
    "moreh_sum": Call(lambda a: t.moreh_sum(a, 3, keepdim=True), lambda a: a.sum(3), (ODD,)),
    "moreh_softmax": Call(lambda a: t.moreh_softmax(a, 3), softmax, (ODD,)),
}

if __name__ == "__main__":
    from tilesim_capture import capture

    device = t.open_device(device_id=0)
    for name, call in CALLS.items():
        tensors = {}
        for key, each in zip("abc", call.inputs, strict=False):
            kind = getattr(t, each.format), getattr(t, f"{each.layout}_LAYOUT")
            memory = each.memory() if each.memory else t.DRAM_MEMORY_CONFIG
            tensors[key] = t.empty(each.shape, *kind, device, memory), each.low, each.high
        suffix = "_blackhole" if device.arch() == t.device.Arch.BLACKHOLE else ""
        try:
            capture(f"{name}{suffix}.json", call.make, **tensors)
        except Exception as error:
            print(f"{name} was not captured: {str(error)[:300]}")
