"""Changes that keep every page whole, or only transpose it."""

from dataclasses import replace

import numpy as np

import tilesim as ts
from tilesim import paged
from tilesim.rowwise import pack

from .launch import IN, OUT, launch, through_dst
from .params import Params

_BYTES_IN_FLIGHT = 576 * 1024  # that Metalium lets all the readers of shards ask for together
_UNALIGNED_ROWS = 4  # that it has on their way to a shard, by way of an aligned buffer


def move(session: ts.Session, params: Params, inputs: list[ts.Tensor], out: ts.Tensor) -> int:
    device, (first, *others) = session.device, inputs
    starts = np.cumsum([0, *(tensor.pages for tensor in inputs)])
    grids = [
        paged.page_grid(each.shape, each.layout) + start for each, start in zip(inputs, starts, strict=False)
    ]
    sources = params.change(grids, params.page).ravel()
    transposes = params.op == "transpose" and params.order[-1] != len(first.shape) - 1

    out_shards = params.output.shards(device, out.shape)
    in_shards = params.input.shards(device, first.shape) if params.op == "copy" else None
    if params.op == "split_heads":  # a core takes whole rows of the wide tensor
        units = np.argsort(sources).reshape(-1, grids[0].shape[-1])
    else:
        units = np.arange(out.pages).reshape(
            -1, paged.page_grid(out.shape).shape[-1] if params.op == "concat_heads" else 1
        )
    work = out_shards or in_shards or paged.share_out(device, units)
    pages = {core: sources[own].tolist() for core, own in work.items()}
    source, target = paged.Stream(first, IN, pages, others=others), paged.Stream(out, IN, work)

    compute, alignment = None, device.dram_read_alignment if first.memory == "dram" else 16
    if transposes:
        target = replace(target, cb=OUT, in_place=bool(out_shards))
        source = replace(source, in_place=params.input.shards(device, first.shape) == pages)
        buffers, compute = [source.buffer(unpack_to_dest=through_dst(first)), target.buffer()], _transpose
    elif out_shards and -first.page_bytes % alignment < 16:  # the reader fills the shard itself
        burst = max(1, _BYTES_IN_FLIGHT // len(work) // first.page_bytes)
        source = replace(source, burst=burst, in_shard=True)
        target = replace(target, in_place=True)
        buffers = [target.buffer()]
    elif in_shards:  # the writer sends the whole shard at once
        source, target = replace(source, in_place=True), replace(target, burst=out.pages, in_shard=True)
        buffers = [source.buffer()]
    else:
        burst = _UNALIGNED_ROWS if out_shards else 1
        source, target = replace(source, burst=burst), replace(target, burst=burst)
        buffers = [source.buffer(2 * burst)]

    async def reader(k: ts.Dataflow, _: object) -> None:
        await paged.read_streams(k, [source])

    async def writer(k: ts.Dataflow, _: object) -> None:
        await paged.write_stream(k, target, acknowledged=params.op == "split_heads")

    return launch(session, work, reader, compute, writer, buffers, through_dst(first))


async def _transpose(k: ts.Compute, pages: list[int]) -> None:
    for _ in pages:
        await k.cb_wait_front(IN, 1)
        await k.tile_regs_acquire()
        k.transpose_tile(IN, 0, 0)
        k.cb_pop_front(IN, 1)
        await pack(k, OUT)
