"""Matrix products: the program that a row names or, if it names none, the one that TT-NN would choose."""

from itertools import product
from math import prod

from tilesim.numerics import TILE, format_named
from tilesim.predict.attributes import Attributes, UnsupportedError
from tilesim.predict.calls import Call, Job, Settings, functions

Shape = tuple[int, int]

_BLOCKS = "grid", "per_core", "in0_block_w", "out_block", "subblock"
_SUBBLOCKS = (  # in TT-NN's order of preference
    *((4, 2), (2, 4), (8, 1), (1, 8), (7, 1), (1, 7), (3, 2), (2, 3), (6, 1), (1, 6)),
    *((5, 1), (1, 5), (2, 2), (4, 1), (1, 4), (3, 1), (1, 3), (2, 1), (1, 2), (1, 1)),
)
_NARROW = 8  # an output whose sides differ by more than this factor gets a 1D program


def matmul(call: Call) -> Job:
    params, config = _product(call), call.attributes["program_config"]
    if call.attributes["transpose_a"].flag() or config["gather_in0"].flag() or call.attributes["global_cb"]:
        raise UnsupportedError(
            "A product that transposes or gathers in0, or prefetches in1, is not simulated."
        )
    if config.name == "MATMULMULTICOREPROGRAMCONFIG":
        plain = {
            name: params[name] for name in ("m", "k", "n", "format", "math_fidelity", "in0", "in1", "out")
        }
        if len({params[name] for name in ("format", "in0_format", "in1_format")}) > 1 or params["batch"] > 1:
            raise UnsupportedError(
                "The product of single tiles is simulated only for two matrices of one format."
            )
        return Job("matmul", plain | {"strategy": "naive"})
    params |= _named_program(params, config) if config else _default_program(call, params)
    steps = -(-params["k"] // (TILE * params["in0_block_w"]))
    params["packer_l1_acc"] &= steps > 1
    return Job("matmul", params, _BLOCKS)


def minimal_matmul(call: Call) -> Job:
    params, config = _product(call), call.attributes["config"]
    wide = params["fp32_dest_acc_en"]
    params |= _fused(params) | {
        "strategy": "forwarding",
        "packer_l1_acc": True,
        "grid": config["compute_with_storage_grid_size"].integers or None,
        "in0_block_w": config.whole("K_block_size", 8),
        "out_block": (config.whole("M_block_size", 8), config.whole("N_block_size", 8)),
        "subblock": (config.whole("subblock_h", 2), config.whole("subblock_w", 2 if wide else 4)),
    }
    return Job("matmul", params, _BLOCKS)


def _product(call: Call) -> Settings:
    (a, b), out, attributes = call.first(2), call.outputs[0], call.attributes
    if a.layout != "tile" or b.layout != "tile":
        raise UnsupportedError("A product is simulated only for tiled operands.")
    if (a.sharding and a.memory == "dram") or (out.sharding and out.memory == "dram"):
        raise UnsupportedError("Only a product's weights are simulated as shards in DRAM.")
    batch, weights = prod(out.shape[:-2]), prod(b.shape[:-2])
    if weights not in (1, batch) or prod(a.shape[:-2]) != batch:
        raise UnsupportedError("A product that repeats part of a batch is not simulated.")
    places = (
        "dram" if each.memory == "dram" else "l1" if each.sharding else "l1_interleaved"
        for each in (a, b, out)
    )
    params: Settings = dict(zip(("in0", "in1", "out"), places, strict=True))
    activations = functions(attributes["fused_activation"])
    if attributes["user_core_coord"]:  # otherwise TT-NN applies the caller's activation in a call of its own
        activations = activations or functions(attributes["user_fused_activation"])
    return params | {
        "in1": "dram_sharded" if b.sharding and b.memory == "dram" else params["in1"],
        "m": a.tiles[0] * TILE,
        "k": a.shape[-1],
        "n": b.tiles[0 if attributes["transpose_b"].flag() else 1] * TILE,
        "batch": batch,
        "bcast_batch": weights == 1,
        "format": out.format,
        "in0_format": a.format,
        "in1_format": (weights == 1 and call.changes.weight_format) or b.format,
        "bias": call.inputs[2].format if len(call.inputs) > 2 else None,
        "activation": next(iter(activations), None),
        "math_fidelity": call.math_fidelity,
        "fp32_dest_acc_en": call.fp32_dest_acc_en or "float32" in (a.format, b.format, out.format),
        "packer_l1_acc": attributes["packer_l1_acc"].flag(),
    }


def _fused(params: Settings) -> Settings:
    """The batch as one tall matrix, if it has one in1."""
    return {"m": params["m"] * params["batch"], "batch": 1} if params["bcast_batch"] else {}


def _named_program(params: Settings, config: Attributes) -> Settings:
    blocks: Settings = {"in0_block_w": config.whole("in0_block_w")}
    if "DRAMSHARDED" in config.name:
        if config.whole("num_workers_per_dram_bank", 1) > 1:
            raise UnsupportedError("A product with several cores to a DRAM bank is not simulated.")
        return blocks | _fused(params) | {"strategy": "dram_sharded"}
    if "1D" in config.name:
        strategy = "1d_in0" if config["mcast_in0"].flag() else "1d_in1"
    elif "MULTICAST" in config.name:
        strategy = "transposed" if config["transpose_mcast"].flag() else "multicast"
    elif "REUSE" in config.name:
        strategy = "batched"
    else:
        raise UnsupportedError(f"The program {config.text.partition('(')[0]} is not known.")
    height, width = config.whole("per_core_M"), config.whole("per_core_N")
    return (
        blocks
        | (_fused(params) if config["fuse_batch"].flag() else {})
        | {
            "strategy": strategy,
            "grid": config["compute_with_storage_grid_size"].integers or None,
            "per_core": (height, width),
            "out_block": (config.whole("out_block_h", height), config.whole("out_block_w", width)),
            "subblock": (config.whole("out_subblock_h"), config.whole("out_subblock_w")),
        }
    )


def _default_program(call: Call, params: Settings) -> Settings:
    sharding, asked = call.inputs[0].sharding, call.attributes["user_core_coord"].integers
    width, height = (
        map(min, asked, call.device.grid) if len(asked) == 2 and min(asked) > 0 else call.device.grid
    )
    chosen = _fused(params) if asked or sharding else {}
    m, k, n = (-(-(params | chosen)[side] // TILE) for side in "mkn")
    cores = min((sharding and call.row.count("CORE COUNT")) or width * height, width * height)

    if (asked or sharding) and not params["bcast_batch"]:
        strategy, depth = "batched", k if sharding else 1
    elif sharding:
        strategy = {"height": "1d_in1", "width": "1d_in0", "block": "multicast"}[sharding]
        depth = _divisor(k, -(-k // {"height": 1, "width": cores, "block": width}[sharding]))
    elif asked:
        is_narrow = max(m, n) // min(m, n) > _NARROW or min(m, k, n) == 1
        strategy = ("1d_in1" if m > n else "1d_in0") if is_narrow else "multicast"
        depth = _divisor(k, -(-k // cores) if is_narrow else 4)
    else:
        strategy = _strategy_by_shape(call, m, n)
        depth = 2 - k % 2 if strategy != "multicast" else 1 if k % width else k // width

    down, across = {"1d_in0": (1, cores), "1d_in1": (cores, 1), "batched": (1, 1)}.get(
        strategy, (height, width)
    )
    per_core = -(-m // down), -(-n // across)
    blocks = sorted(product(*map(_divisors, per_core)), key=lambda block: (-prod(block), max(block)))
    depths = _divisors(depth) if strategy == "multicast" else [depth]
    fitting = (each for each in product(depths, blocks) if _fits(call, params, *each))
    depth, block = next(fitting, (1, (1, 1)))
    most = 4 if params["fp32_dest_acc_en"] else 8
    subblock = next((h, w) for h, w in _SUBBLOCKS if h * w <= most and not (block[0] % h or block[1] % w))
    sizes = (width, height), per_core, depth, block, subblock
    return chosen | {"strategy": strategy} | dict(zip(_BLOCKS, sizes, strict=True))


def _strategy_by_shape(call: Call, m: int, n: int) -> str:
    """For interleaved operands, by how many blocks of 16x16 tiles cover the output."""
    is_narrow = max(m, n) // min(m, n) > _NARROW or min(m, n) == 1
    down, across = -(-m // 16), -(-n // 16)
    is_on_grid = down * across > 1 and down <= call.device.grid[1] and across <= call.device.grid[0]
    if (is_narrow and n > m) or (is_on_grid and down == 1):
        return "1d_in0"
    return "1d_in1" if is_narrow or (is_on_grid and across == 1) else "multicast"


def _fits(call: Call, params: Settings, depth: int, block: Shape) -> bool:
    in0, in1, out = (format_named(params[name]).tile_bytes for name in ("in0_format", "in1_format", "format"))
    partial = format_named("float32" if params["fp32_dest_acc_en"] else "bfloat16").tile_bytes
    operands = 2 * depth * (block[0] * in0 + block[1] * in1)
    return operands + prod(block) * (out + partial) + block[1] * in1 < call.device.l1_free_bytes


def _divisors(number: int) -> list[int]:
    return [each for each in range(min(number, 1024), 0, -1) if number % each == 0]


def _divisor(number: int, most: int) -> int:
    return next(each for each in _divisors(number) if each <= most)
