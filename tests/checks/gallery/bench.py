"""How the gallery's cases are written and run.

A case is a function of a `Bench` and `bug`. With `bug` false it is sound; with it true it must fail with
its code, at a line that ends in `# here`, and name each line that ends in `# and here`.
"""

import functools
import inspect
from typing import NamedTuple

import numpy as np

import tilesim as ts

IN, AUX, OUT = 0, 1, 16
PAGE = 2048
FAULTS = {}
IDIOMS = {}


class Fault(NamedTuple):
    case: object
    code: str
    says: tuple[str, ...]


def fault(code, *says):
    def register(case):
        FAULTS[case.__name__] = Fault(case, code, says)
        return case

    return register


def idiom(case):
    IDIOMS[case.__name__] = case
    return case


def marked_lines(case, mark):
    lines, first = inspect.getsourcelines(case)
    return {number for number, line in enumerate(lines, first) if line.rstrip().endswith(f"# {mark}")}


class Bench:
    """A session with eight tiles in `src`, room for eight in `dst`, and a way to hold kernels back."""

    def __init__(self, session, delay):
        self.session = session
        self.x = np.random.default_rng(0).integers(-8, 9, (256, 32))
        self.src = session.tensor(self.x, name="src")
        self.dst = session.tensor(np.zeros_like(self.x), name="dst")
        self._delay = delay

    def load(self, *, pages=2, buffers=None, semaphores=(0, 0), **settings):
        buffers = buffers or [ts.Buffer(index, pages, "bfloat16") for index in (IN, AUX, OUT)]
        settings |= self.kernels(**settings)
        return self.session.load(ts.Program("case", buffers=buffers, semaphores=semaphores, **settings))

    def run(self, *, cores=1, **program):
        run = self.load(**program)
        run.wait(run.submit("case", group=(0, cores), exclusive=True))
        run.stop()

    def kernels(self, **given):
        roles = [
            role for role in ("reader", "compute", "writer") if inspect.iscoroutinefunction(given.get(role))
        ]
        return {role: self._held_back(role, given[role]) for role in roles}

    def expect(self, tensor, values):
        result = tensor.read()
        if self.session.values:
            np.testing.assert_array_equal(result[: len(values)], values)

    def _held_back(self, role, kernel):
        @functools.wraps(kernel)
        async def late(k, *args):
            k.spend(self._delay(role, k.core[0]))
            await kernel(k, *args)

        return late if self._delay else kernel

    def feed(self, tiles, cb=IN):
        async def reader(k):
            for page in range(tiles):
                await k.cb_reserve_back(cb, 1)
                k.noc_async_read_page(page, self.src, k.get_write_ptr(cb))
                await k.noc_async_read_barrier()
                k.cb_push_back(cb, 1)

        return reader

    def drain(self, tiles, cb=IN, into=None):
        async def writer(k):
            for page in range(tiles):
                await k.cb_wait_front(cb, 1)
                k.noc_async_write_page(page, into or self.dst, k.get_read_ptr(cb))
                await k.noc_async_write_barrier()
                k.cb_pop_front(cb, 1)

        return writer


def at(k, rank, address):
    return k.get_noc_addr(*k.group.core(rank), address)


def everyone(k, address):
    return k.get_noc_multicast_addr(*k.group.core(0), *k.group.core(k.group.size - 1), address)


async def fetch(k, page, tensor, address):
    k.noc_async_read_page(page, tensor, address)
    await k.noc_async_read_barrier()


async def save(k, page, tensor, address):
    k.noc_async_write_page(page, tensor, address)
    await k.noc_async_write_barrier()


async def signal(k, rank, address, by=1):
    k.noc_semaphore_inc(at(k, rank, address), by)
    await k.noc_async_atomic_barrier()


async def pack_out(k, cb=OUT):
    """Commit Dst, and pack and push its first tile."""
    k.tile_regs_commit()
    await k.cb_reserve_back(cb, 1)
    await k.tile_regs_wait()
    k.pack_tile(0, cb)
    k.tile_regs_release()
    k.cb_push_back(cb, 1)
