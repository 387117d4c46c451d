"""Element-wise work: functions of one tensor, an operation on two with broadcasts, or a change of format."""

from math import gcd

import numpy as np

import tilesim as ts
from tilesim import bounds, paged

from .kernels import OUT, PREPARED_A, PREPARED_B, B, Job, compute, reader, writer
from .params import INTEGERS, ON_MATRIX_UNIT, WIDE, Params, prepared_format, scalar_format
from .reference import bounded


def run(session: ts.Session, params: Params, rng: np.random.Generator) -> ts.Outcome:
    device, arrays = session.device, [params.a, *([params.b] if params.b else [])]
    shape, storage = np.broadcast_shapes(*(each.shape for each in arrays)), params.out or params.a
    between = (0.5, 2) if params.needs_positive else (0, 11) if storage.format in INTEGERS else None
    values = [paged.random_values(rng, each, between) for each in arrays]
    tensors = [each.make(session, own, name) for each, own, name in zip(arrays, values, "ab", strict=False)]
    out, grid = storage.make(session, shape, "out"), paged.page_grid(shape)

    # A core works on its own shard, if the result or an operand of its shape has shards.
    whole = [storage, *(each for each in arrays if each.shape == shape)]
    work = next(filter(None, (each.shards(device, shape) for each in whole)), None)
    is_sharded = work is not None
    work = work or paged.share_out(device, grid.ravel(), along_rows=params.is_binary)

    formats = [params.a.format, params.b.format if params.b else scalar_format(params)]
    has_32_bits = not WIDE.isdisjoint([*formats, out.format])
    wide = params.fp32_dest_acc_en or has_32_bits
    broadcasts = (*(_broadcast(each.shape, shape) for each in arrays), *[None] * (params.scalar is not None))
    on_matrix_unit = params.is_binary and params.unit == "matrix" and params.op in ON_MATRIX_UNIT
    on_matrix_unit &= not (has_32_bits or out.format in INTEGERS or broadcasts[0])
    most = (4 if wide else 8) - (params.is_binary and not on_matrix_unit)
    common = gcd(*map(len, work.values()))
    batch = max(size for size in range(1, most + 1) if common % size == 0) if is_sharded else 1

    inputs = []
    for cb, (array, tensor) in enumerate(zip(arrays, tensors, strict=True)):
        sources = np.broadcast_to(paged.page_grid(array.shape), grid.shape).ravel()
        pages = {core: sources[own].tolist() for core, own in work.items()}
        holds, in_place = (
            batch == 1 and broadcasts[cb] in ("col", "scalar"),
            array.shards(device, array.shape) == pages,
        )
        filling = tensor.page_bytes // 4 * device.dataflow.store_cycles
        filling *= params.reader_broadcasts and bool(broadcasts[cb])
        inputs.append(paged.Stream(tensor, cb, pages, in_place=in_place, holds=holds, cycles=filling))
    result = paged.Stream(out, OUT, work, burst=batch, in_place=storage.shards(device, shape) == work)

    whole_words = [format in WIDE for format in formats]
    buffers = [each.buffer(2 * batch, unpack_to_dest=whole_words[each.cb]) for each in inputs]
    buffers.append(result.buffer(2 * batch))
    own = [(B, 1, 1)] * (params.scalar is not None) + [(PREPARED_A, 0, batch)] * bool(params.a_functions)
    for cb, side, count in own + [(PREPARED_B, 1, batch)] * bool(params.b_functions):
        buffers.append(
            ts.Buffer(
                cb, count, prepared_format(formats[side]), cores=list(work), unpack_to_dest=whole_words[side]
            )
        )
    program = ts.Program(
        "eltwise", reader=reader, compute=compute, writer=writer, buffers=buffers, fp32_dest_acc_en=wide
    )
    loaded = session.load(program)
    job = Job(params, inputs, result, broadcasts, batch, on_matrix_unit)
    loaded.wait(loaded.submit("eltwise", group=list(work), args=[job]))
    loaded.stop()
    expected = bounds.Enclosure(shape, lambda: bounded(job, [each() for each in values], formats, wide))
    return ts.Outcome(out.read, expected, facts={"cores_used": len(work), "tiles": out.pages})


def _broadcast(shape: tuple[int, ...], whole: tuple[int, ...]) -> str | None:
    rows, columns = (own < full for own, full in zip(shape[-2:], whole[-2:], strict=True))
    return "scalar" if rows and columns else "row" if rows else "col" if columns else None
