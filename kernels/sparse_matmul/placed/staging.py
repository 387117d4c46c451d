"""Operands in the L1 of their homes. When they do not all fit, each pass first loads its own from DRAM."""

import numpy as np

import tilesim as ts

from ..blocks import shards
from .passes import Pass
from .protocol import LIST_PAGE_BYTES, LIST_PAGE_WORDS, list_pages

PAGES, HOME = 0, 1


def staged(session: ts.Session, each: Pass, left: ts.Tensor, right: ts.Tensor) -> list[ts.Tensor]:
    """The pass's blocks of each operand, copied to their homes by a command of their own."""
    part, placement, device = each.region.part, each.placement, session.device
    copies, buffers, wanted = [], [], []
    for source, pages, homes in (
        (left, part.left_pages, placement.a_home),
        (right, part.right_pages, placement.b_home),
    ):
        held, shape = shards(device, homes), (len(pages), *source.shape[1:])
        copy = session.empty(
            shape, source.format, shards=held, page_bytes=source.page_bytes, name=source.name
        )
        copies.append(copy)
        wanted.append([pages[held[core]] if held else pages for core in device.cores])
        if held:
            buffers.append(ts.Buffer(HOME + len(copies) - 1, tensor=copy))

    rows = [np.concatenate(pair) for pair in zip(*wanted, strict=True)]
    list_size = max(1, list_pages(max(map(len, rows))))
    table = np.array([np.pad(row, (0, list_size * LIST_PAGE_WORDS - len(row))) for row in rows])
    lists = session.tensor(table, "uint32", "row_major", name="pages to load")
    buffers.append(ts.Buffer(PAGES, 1, "uint32", list_size * LIST_PAGE_BYTES, name="pages to load"))
    counts = ts.PerCore([len(pages) for pages in pair] for pair in zip(*wanted, strict=True))
    run = session.load(ts.Program("load homes", reader=_load_homes, buffers=buffers))
    run.wait(run.submit("load homes", group=device.cores, args=[lists, left, right, counts], exclusive=True))
    run.stop()
    lists.free()
    return copies


async def _load_homes(
    k: ts.Dataflow, lists: ts.Tensor, left: ts.Tensor, right: ts.Tensor, counts: list[int]
) -> None:
    if not any(counts):
        return
    await k.cb_reserve_back(PAGES, 1)
    k.noc_async_read_page(k.group.rank, lists, k.get_write_ptr(PAGES))
    await k.noc_async_read_barrier()
    pages = (await k.load(k.get_write_ptr(PAGES), count=sum(counts))).tolist()
    for cb, source, wanted in ((HOME, left, pages[: counts[0]]), (HOME + 1, right, pages[counts[0] :])):
        if wanted:
            await k.cb_reserve_back(cb, len(wanted))
            for slot, page in enumerate(wanted):
                k.noc_async_read_page(page, source, k.get_write_ptr(cb) + slot * source.page_bytes)
    await k.noc_async_read_barrier()
