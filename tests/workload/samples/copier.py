"""Copies a matrix through L1, and misbehaves on request."""

import os
import time
from typing import Literal

import numpy as np

import tilesim as ts


class Params(ts.Params):
    data: ts.DenseOperand = ts.DenseOperand(size=128)
    """What to copy: 64 rows."""
    pages: int = 2
    cores: int = 2
    slip: Literal["none", "wrong", "deadlock", "raise", "print", "die", "die_once", "wait"] = "none"
    flag: str = ""
    """A file that `die_once` leaves and that `wait` waits for."""
    note: str = ""


async def reader(k, src, dst, slip):
    for page in range(k.group.rank, src.pages, k.group.size):
        await k.cb_reserve_back(0, 1)
        k.noc_async_read_page(page, src, k.get_write_ptr(0))
        await k.noc_async_read_barrier()
        k.cb_push_back(0, 1)
    if slip == "print":
        k.print("hello from a kernel")


async def writer(k, src, dst, slip):
    for page in range(k.group.rank, src.pages, k.group.size):
        await k.cb_wait_front(0, 1)
        k.noc_async_write_page(page, dst, k.get_read_ptr(0))
        await k.noc_async_write_barrier()
        k.cb_pop_front(0, 1)
    if slip == "deadlock":
        await k.cb_wait_front(0, 1)


def misbehave(params):
    if params.slip == "raise":
        {}["absent"]
    if params.slip == "die_once" and not os.path.exists(params.flag):
        os.close(os.open(params.flag, os.O_CREAT))
        os._exit(1)
    if params.slip == "die":
        os._exit(1)
    if params.slip == "wait":
        with open(f"{params.flag}.waiting", "w") as file:
            file.write(str(os.getpid()))
        while not os.path.exists(params.flag):
            time.sleep(0.02)


def run(session, params, rng):
    misbehave(params)
    data = params.data.load(rng, (64, None)).astype(np.float32)
    src = session.tensor(data, "float32", "tile")
    dst = session.tensor(np.zeros_like(data), "float32", "tile")
    buffers = [ts.Buffer(index=0, pages=params.pages, format="float32")]
    program = session.load(ts.Program("copy", reader=reader, writer=writer, buffers=buffers))
    program.wait(program.submit("copy", group=(0, params.cores), args=[src, dst, params.slip]))
    return ts.Outcome(
        dst.read,
        data + (params.slip == "wrong"),
        facts={"copied_bytes": np.int64(data.nbytes), "total": float(data.sum()), "note": params.note},
        tables={"shapes_tried": [{"shape": "[wide]", "cycles": 1234}]},
        advice=["Try more pages."],
    )
