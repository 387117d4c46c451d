"""A short load that races with a write is a poll only if the kernel tests what it loaded."""

import pytest

import tilesim as ts


def run(tests_the_value):
    async def reader(k):
        word, other = k.get_write_ptr(0), k.get_semaphore(0)
        if k.group.rank == 0:
            await k.noc_semaphore_wait(other, 1)
            k.store(word, 7)
            k.noc_async_write(word, k.get_noc_addr(*k.group.core(1), word), 4)
            await k.noc_async_write_barrier()
            return
        k.store(word, 0)
        k.noc_semaphore_inc(k.get_noc_addr(*k.group.core(0), other), 1)
        await k.noc_async_atomic_barrier()
        k.spend(5000)
        value = await k.load(word)
        while tests_the_value and value != 7:
            value = await k.load(word)
        await k.noc_semaphore_wait(other, 0)

    with ts.Session("wormhole") as session:
        program = ts.Program("look", reader=reader, buffers=[ts.Buffer(0, 1, "int32")], semaphores=[0])
        loaded = session.load(program)
        loaded.wait(loaded.submit("look", group=(0, 2)))


def test_a_wait_for_another_word_does_not_make_a_racy_load_a_poll():
    run(tests_the_value=True)
    with pytest.raises(ts.KernelError) as caught:
        run(tests_the_value=False)
    assert caught.value.code == "data_race"
