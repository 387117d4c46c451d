"""Changes of layout: transposes, slices, reshapes, heads, shards, tilizing and the lookup of embeddings."""

from typing import Any

import numpy as np

import tilesim as ts
from tilesim import bounds, paged

from . import pages, pieces, rows
from .params import Params


def run(session: ts.Session, params: Params, rng: np.random.Generator) -> ts.Outcome:
    arrays, storage, shape = params.inputs, params.output, params.result_shape()
    converts = storage.layout != arrays[0].layout
    formats = {storage.format, arrays[0].format}
    if len(formats) > 1 and not (converts and all("float" in name and name != "float16" for name in formats)):
        raise ts.InputError("bad_value", f"{params.op} cannot make {storage.format} from {arrays[0].format}.")
    values = [paged.random_values(rng, array) for array in arrays]
    inputs = [array.make(session, own, "input") for array, own in zip(arrays, values, strict=True)]
    out, source, numbers, indices = storage.make(session, shape, "out"), inputs[0], None, None
    if params.indices and params.op == "embedding":
        listed = params.indices.model_copy(update={"format": "uint32"})
        numbers = paged.random_values(rng, listed, (0, source.shape[0]))
        indices = listed.make(session, numbers, "indices")

    rank = len(source.shape)
    if converts:
        cores = (
            rows.untilize(session, source, out)
            if source.layout == "tile"
            else rows.tilize(session, source, indices, out)
        )
    elif indices:
        cores = rows.look_up(session, source, indices, out)
    elif params.op == "copy" and params.input.shard_shape and storage.shard_shape:
        cores = pieces.reshard(session, params, source, out)
    elif params.keeps_pages():
        cores = pages.move(session, params, inputs, out)
    elif (
        params.op == "transpose"
        and source.layout == "tile"
        and params.order == (*range(rank - 3), rank - 2, rank - 3, rank - 1)
    ):
        cores = pieces.swap_with_rows(session, source, out)
    elif params.op == "transpose" and params.order[-1] != rank - 1:
        raise ts.InputError(
            "bad_value", "The last axis can swap only with the one before it, in the tile layout."
        )
    else:
        cores = pieces.assemble(session, params, inputs, out)

    def changed(given: list[Any]) -> Any:
        return given[0][numbers()] if numbers else params.change(given)

    def work_out() -> bounds.Bounded:
        stored = [
            bounds.stored(each().reshape(-1, each.shape[-1]), source.format).reshape(each.shape)
            for each in values
        ]
        held = bounds.hull(changed(stored))
        if len(formats) > 1 or (params.op == "transpose" and source.format.endswith("_b")):  # packed anew
            held = bounds.hull(*held, *bounds.packed(held, out.format))
        return bounds.Bounded(changed([each() for each in values]).astype(float), held)

    return ts.Outcome(out.read, bounds.Enclosure(shape, work_out), facts={"cores_used": cores})
