"""Small programs, each built to be limited by one thing or to show one kind of event."""

import importlib

import numpy as np

import tilesim as ts

IN, OUT = 0, 16
TILE_BYTES = 2048


def launch(session, cores, args=(), **program):
    run = session.load(ts.Program("test", **program))
    return run.wait(run.submit("test", group=(0, cores), args=args))


async def read_tiles(k, src, dst, work):
    for page in range(k.group.rank, src.pages, k.group.size):
        await k.cb_reserve_back(IN, 1)
        with k.zone("fetch"):
            k.noc_async_read_page(page, src, k.get_write_ptr(IN))
            await k.noc_async_read_barrier()
        k.cb_push_back(IN, 1)


async def relu_tiles(k, src, dst, work):
    for _ in range(k.group.rank, src.pages, k.group.size):
        await k.cb_wait_front(IN, 1)
        await k.tile_regs_acquire()
        k.copy_tile(IN, 0, 0)
        for _ in range(work):
            k.relu_tile(0)
        k.tile_regs_commit()
        await k.cb_reserve_back(OUT, 1)
        await k.tile_regs_wait()
        k.pack_tile(0, OUT)
        k.tile_regs_release()
        k.cb_push_back(OUT, 1)
        k.cb_pop_front(IN, 1)


async def write_tiles(k, src, dst, work):
    for page in range(k.group.rank, src.pages, k.group.size):
        await k.cb_wait_front(OUT, 1)
        k.noc_async_write_page(page, dst, k.get_read_ptr(OUT))  # [bold]not markup[/] [/oops]
        await k.noc_async_writes_flushed()
        k.cb_pop_front(OUT, 1)
    await k.noc_async_write_barrier()


def relu(session, tiles=8, cores=2, pages=2, work=1):
    x = np.random.default_rng(0).integers(-99, 100, (tiles * 32, 32))
    args = [session.tensor(x, name="x"), session.empty(x.shape, name="y"), work]
    buffers = [ts.Buffer(IN, pages, "bfloat16", name="input"), ts.Buffer(OUT, 2, "bfloat16")]
    launch(session, cores, args, reader=read_tiles, compute=relu_tiles, writer=write_tiles, buffers=buffers)
    return x


def copy(session, pages):
    """The reader hands each tile straight to the writer."""

    async def writer(k, src, dst, work):
        for page in range(src.pages):
            await k.cb_wait_front(IN, 1)
            k.noc_async_write_page(page, dst, k.get_read_ptr(IN))
            await k.noc_async_write_barrier()
            k.cb_pop_front(IN, 1)

    args = [session.tensor(np.zeros((40 * 32, 32))), session.empty((40 * 32, 32)), 0]
    launch(session, 1, args, reader=read_tiles, writer=writer, buffers=[ts.Buffer(IN, pages, "bfloat16")])


def stream(session, cores=8, batch=8, stride=1, format="bfloat16", tiles=48):
    """Each core reads its own tiles from DRAM. With a stride of the number of banks, all are in one."""

    async def reader(k, src):
        for number in range(tiles):
            page = (k.group.rank * (tiles + 1) + number) * stride
            k.noc_async_read_page(page, src, k.get_write_ptr(IN) + number % batch * src.page_bytes)
            if number % batch == batch - 1:
                await k.noc_async_read_barrier()

    src = session.tensor(np.zeros((cores * (tiles + 1) * stride * 32, 32), np.float32), format)
    launch(session, cores, [src], reader=reader, buffers=[ts.Buffer(IN, batch, format)])


def send(session, nocs=(0,), size=8192, count=64):
    """One core writes to another."""

    async def writer(k):
        for number in range(count):
            address = k.get_write_ptr(IN) + number * size
            k.noc_async_write(address, k.get_noc_addr(3, 0, address), size, noc=nocs[number % len(nocs)])
        for noc in nocs:
            await k.noc_async_write_barrier(noc=noc)

    launch(session, 1, writer=writer, buffers=[ts.Buffer(IN, 256, "bfloat16")])


def multiply(session, fidelity):
    async def reader(k, src):
        await k.cb_reserve_back(IN, 2)
        for page in range(2):
            k.noc_async_read_page(page, src, k.get_write_ptr(IN) + page * TILE_BYTES)
        await k.noc_async_read_barrier()
        k.cb_push_back(IN, 2)

    async def compute(k, src):
        await k.cb_wait_front(IN, 2)
        await k.tile_regs_acquire()
        for _ in range(60):
            k.matmul_block(IN, IN, 0, 0, 0, False, 2, 2, 1)
        k.tile_regs_commit()
        await k.tile_regs_wait()
        k.tile_regs_release()
        k.cb_pop_front(IN, 2)

    args, buffers = [session.tensor(np.zeros((64, 32)))], [ts.Buffer(IN, 2, "bfloat16")]
    launch(session, 1, args, reader=reader, compute=compute, buffers=buffers, math_fidelity=fidelity)


def add(session, format, reads=1):
    """Reads a tile `reads` times, with a barrier for each, and then adds it to itself again and again."""

    async def reader(k, src):
        await k.cb_reserve_back(IN, 1)
        for _ in range(reads):
            k.noc_async_read_page(0, src, k.get_write_ptr(IN))
            await k.noc_async_read_barrier()
        k.cb_push_back(IN, 1)

    async def compute(k, src):
        await k.cb_wait_front(IN, 1)
        await k.tile_regs_acquire()
        for _ in range(200):
            k.add_tiles(IN, IN, 0, 0, 0)
        k.tile_regs_commit()
        await k.tile_regs_wait()
        k.tile_regs_release()
        k.cb_pop_front(IN, 1)

    args, buffers = [session.tensor(np.zeros((32, 32)), format)], [ts.Buffer(IN, 1, format)]
    launch(session, 1, args, reader=reader, compute=compute, buffers=buffers)


def relay(session, cores=3, delays=(500, 0, 0), rounds=1):
    """A token goes from core to core, and the last core multicasts the end of each round."""

    async def reader(k):
        token, over, rank = k.get_semaphore(0), k.get_semaphore(1), k.group.rank
        for turn in range(1, rounds + 1):
            if rank:
                await k.noc_semaphore_wait_min(token, turn)
            k.spend(delays[rank % len(delays)])
            if rank < cores - 1:
                k.noc_semaphore_inc(k.get_noc_addr(rank + 1, 0, token), 1)
                await k.noc_semaphore_wait(over, turn)
            else:
                k.noc_semaphore_set(over, turn)
                k.noc_semaphore_set_multicast(over, k.get_noc_multicast_addr(0, 0, rank - 1, 0, over), rank)
                await k.noc_async_write_barrier()
        await k.noc_async_atomic_barrier()

    launch(session, cores, reader=reader, semaphores=[0, 0, 7])


def deadlock(session):
    """On the second core, compute waits for a page that never comes."""

    async def reader(k):
        for _ in range(2 - k.group.rank):
            await k.cb_reserve_back(IN, 1)
            k.store(k.get_write_ptr(IN), 0)
            k.cb_push_back(IN, 1)

    async def compute(k):
        await k.cb_wait_front(IN, 2)
        k.cb_pop_front(IN, 2)

    launch(session, 2, reader=reader, compute=compute, buffers=[ts.Buffer(IN, 2, "bfloat16", name="pair")])


def library(name, **params):
    def scenario(session):
        workload = importlib.import_module(f"tilesim.kernels.{name}")
        workload.run(session, workload.Params(**params), np.random.default_rng(0))

    return scenario


def tour(session):
    """Two programs, with most kinds of event between them."""
    relu(session, tiles=3)
    relay(session)
