"""What real kernels need of the engine, as a Python kernel uses it."""

import numpy as np
import pytest

import tilesim as ts

X = np.random.default_rng(0).integers(-9, 10, (16, 32, 32)).astype(np.float32)
IN, OUT = 0, 1


async def reader(k, x, out):
    await k.cb_reserve_back(IN, x.pages)
    for page in range(x.pages):
        k.noc_async_read_page(page, x, k.get_write_ptr(IN) + page * x.page_bytes)
    await k.noc_async_read_barrier()
    k.cb_push_back(IN, x.pages)


async def writer(k, x, out):
    await k.cb_wait_front(OUT, x.pages)
    for page in range(x.pages):
        k.noc_async_write_page(page, out, k.get_read_ptr(OUT) + page * x.page_bytes)
    await k.noc_async_write_barrier()
    k.cb_pop_front(OUT, x.pages)


def through_dst(run_kernels, relu=(False,), **program):
    async def compute(k, x, out):
        k.pack_relu_config(*relu)
        await k.cb_wait_front(IN, 16)
        await k.cb_reserve_back(OUT, 16)
        await k.tile_regs_acquire()
        for tile in range(16):
            k.copy_tile(IN, tile, tile)
        k.tile_regs_commit()
        await k.tile_regs_wait()
        k.pack_tile_block(0, OUT, 16)
        k.tile_regs_release()
        k.cb_push_back(OUT, 16)
        k.cb_pop_front(IN, 16)

    with ts.Session("wormhole") as session:
        x, out = session.tensor(X), session.empty(X.shape)
        buffers = [ts.Buffer(cb, 16, "bfloat16") for cb in (IN, OUT)]
        run_kernels(
            session, args=[x, out], reader=reader, compute=compute, writer=writer, buffers=buffers, **program
        )
        return out.read()


def test_only_full_sync_gives_all_sixteen_tiles_of_dst(run_kernels):
    assert (through_dst(run_kernels, dst_full_sync_en=True) == X).all()
    with pytest.raises(ts.KernelError, match="Dst"):
        through_dst(run_kernels)


@pytest.mark.parametrize(
    ("relu", "expected"), [((True,), X.clip(0)), ((True, 3), X * (X > 3)), ((True, 0, 6), X.clip(0, 6))]
)
def test_the_packer_applies_a_relu(run_kernels, relu, expected):
    assert (through_dst(run_kernels, relu, dst_full_sync_en=True) == expected).all()


@pytest.mark.parametrize("waited_for", [1, 2])
def test_a_barrier_with_a_tag_frees_only_the_source_of_writes_with_that_tag(run_kernels, waited_for):
    async def tagged(k, x, out):
        await k.cb_wait_front(IN, 2)
        for page in range(2):
            k.noc_async_write_set_trid(1 + page)
            k.noc_async_write_page(page, out, k.get_read_ptr(IN) + page * x.page_bytes)
        k.noc_async_write_set_trid(0)
        await k.noc_async_write_barrier_with_trid(waited_for)
        k.cb_pop_front(IN, 1)
        await k.noc_async_write_barrier()
        k.cb_pop_front(IN, 1)

    def copy():
        with ts.Session("wormhole") as session:
            x, out = session.tensor(X[:2]), session.empty(X[:2].shape)
            run_kernels(
                session, args=[x, out], reader=reader, writer=tagged, buffers=[ts.Buffer(IN, 2, "bfloat16")]
            )
            return out.read()

    if waited_for == 1:
        assert (copy() == X[:2]).all()
    else:
        with pytest.raises(ts.KernelError, match="may still be reading"):
            copy()


def test_an_inline_write_sets_another_cores_semaphore(run_kernels):
    seen = []

    async def signal(k):
        if k.core == (0, 0):
            k.noc_inline_dw_write(k.get_noc_addr(1, 0, k.get_semaphore(0)), 77)
            await k.noc_async_write_barrier()
        else:
            await k.noc_semaphore_wait(k.get_semaphore(0), 77)
            seen.append(k.core)

    with ts.Session("wormhole") as session:
        run_kernels(session, group=[(0, 0), (1, 0)], reader=signal, semaphores=[0])
    assert seen == [(1, 0)]


def test_a_fault_is_not_hidden_by_one_that_it_causes(run_kernels):
    async def pushes_too_many(k, x):
        await k.cb_reserve_back(IN, 1)
        k.noc_async_read_page(0, x, k.get_write_ptr(IN))
        await k.noc_async_read_barrier()
        k.cb_push_back(IN, 2)

    async def compute(k, x):
        await k.cb_wait_front(IN, 1)
        await k.tile_regs_acquire()
        k.copy_tile(IN, 0, 0)
        k.tile_regs_commit()
        await k.tile_regs_wait()
        k.tile_regs_release()

    with pytest.raises(ts.KernelError) as caught, ts.Session("wormhole") as session:
        kernels = {"reader": pushes_too_many, "compute": compute}
        run_kernels(session, args=[session.tensor(X)], buffers=[ts.Buffer(IN, 2, "bfloat16")], **kernels)
    assert caught.value.code == "push_without_reserve"


def test_a_buffer_can_be_given_its_address(run_kernels):
    seen = []

    async def look(k):
        seen.append(k.get_write_ptr(IN))

    with ts.Session("wormhole") as session:
        run_kernels(session, reader=look, buffers=[ts.Buffer(IN, 2, "bfloat16", address=0x8_0000)])
    assert seen == [0x8_0000]
