"""One tile at a time: for each output tile, a core reads both operands' tiles along the whole of K."""

import tilesim as ts

IN0, IN1, OUT = 0, 1, 16


async def reader(k: ts.Dataflow, a: ts.Tensor, b: ts.Tensor, c: ts.Tensor, depth: int, width: int) -> None:
    for page in range(k.group.rank, c.pages, k.group.size):
        row, column = divmod(page, width)
        for inner in range(depth):
            await k.cb_reserve_back(IN0, 1)
            await k.cb_reserve_back(IN1, 1)
            k.noc_async_read_page(row * depth + inner, a, k.get_write_ptr(IN0))
            k.noc_async_read_page(inner * width + column, b, k.get_write_ptr(IN1))
            await k.noc_async_read_barrier()
            k.cb_push_back(IN0, 1)
            k.cb_push_back(IN1, 1)


async def compute(k: ts.Compute, a: ts.Tensor, b: ts.Tensor, c: ts.Tensor, depth: int, width: int) -> None:
    for _ in range(k.group.rank, c.pages, k.group.size):
        await k.tile_regs_acquire()
        for _ in range(depth):
            await k.cb_wait_front(IN0, 1)
            await k.cb_wait_front(IN1, 1)
            k.matmul_tiles(IN0, IN1, 0, 0, 0)
            k.cb_pop_front(IN0, 1)
            k.cb_pop_front(IN1, 1)
        k.tile_regs_commit()

        await k.cb_reserve_back(OUT, 1)
        await k.tile_regs_wait()
        k.pack_tile(0, OUT)
        k.tile_regs_release()
        k.cb_push_back(OUT, 1)


async def writer(k: ts.Dataflow, a: ts.Tensor, b: ts.Tensor, c: ts.Tensor, depth: int, width: int) -> None:
    for page in range(k.group.rank, c.pages, k.group.size):
        await k.cb_wait_front(OUT, 1)
        k.noc_async_write_page(page, c, k.get_read_ptr(OUT))
        await k.noc_async_write_barrier()
        k.cb_pop_front(OUT, 1)


def multiply(session: ts.Session, a: ts.Tensor, b: ts.Tensor, c: ts.Tensor, math_fidelity: str) -> None:
    cores = 0, min(session.device.core_count, c.pages)
    buffers = [
        ts.Buffer(index, 2, c.format, cores=cores, name=name)
        for index, name in ((IN0, "in0"), (IN1, "in1"), (OUT, "out"))
    ]
    program = ts.Program(
        "matmul",
        reader=reader,
        compute=compute,
        writer=writer,
        buffers=buffers,
        math_fidelity=math_fidelity,
        fp32_dest_acc_en=c.format == "float32",
    )
    depth, width = (-(-size // 32) for size in b.shape)
    loaded = session.load(program)
    loaded.wait(loaded.submit("matmul", group=cores, args=[a, b, c, depth, width]))
