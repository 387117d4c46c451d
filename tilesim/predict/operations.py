"""Which workload stands for each of TT-NN's operations."""

import re
from collections.abc import Callable

from tilesim.predict import attention, elementwise, layouts, products, rowwise
from tilesim.predict.attributes import UnsupportedError
from tilesim.predict.calls import Call, Job

# Each pattern matches the names that an operation has had, once `_plain` has taken their decoration away.
_TRANSLATIONS: dict[str, Callable[[Call], Job]] = {
    "matmul|linear": products.matmul,
    "minimalmatmul": products.minimal_matmul,
    "(eltwise)?unary(ng)?": elementwise.unary,
    "(eltwise)?binary(ng|broadcast)?|bcast": elementwise.binary,
    "typecast": elementwise.typecast,
    "copy|clone|move|reshard|sharded|interleavedtosharded|shardedtointerleaved": layouts.copy,
    "transpose|permute": layouts.transpose,
    "reshape(view)?": layouts.reshape,
    "slice|unpad": layouts.take_slice,
    "concat": layouts.concat,
    "tilize(withvalpadding)?": layouts.between_rows_and_tiles("tilize"),
    "untilize(withunpadding|codegen)?": layouts.between_rows_and_tiles("untilize"),
    "embeddings?": layouts.embedding,
    "(nlp)?create(qkv)?heads(vit|segformer|falcon7b)?|splitfusedqkvandsplitheads": layouts.split_heads,
    "(nlp)?concat(enate)?heads": layouts.concat_heads,
    "nlpcreate(qkv)?headsdecode": layouts.split_decode_heads,
    "nlpconcatheadsdecode": layouts.concat_decode_heads,
    "layernorm|rmsnorm": rowwise.norm,
    "softmax": rowwise.softmax,
    "sdpa|scaleddotproductattention": attention.prefill,
    "sdpadecode|scaleddotproductattentiondecode": attention.decode,
}


def job_for(call: Call) -> Job:
    if call.row.is_signpost:
        raise UnsupportedError("A signpost is a label, and takes no time.")
    if re.search("cpu|python|fallback", call.row.cells.get("OP TYPE", ""), re.I):
        raise UnsupportedError("It ran on the host.")
    for names, translate in _TRANSLATIONS.items():
        if re.fullmatch(names, _plain(call.row.op)):
            return translate(call)
    raise UnsupportedError("The library has no workload for this operation.")


def _plain(op: str) -> str:
    name = re.split(r"::|\.", op.rstrip("> "))[-1]
    return re.sub(r"(device)?(operation|op)$", "", re.sub(r"[\W_]", "", name.lower()))
