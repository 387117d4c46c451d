"""A signal that goes astray blocks a whole pipeline. The message must lead back to it."""

import pytest

import tilesim as ts

FULL, FREE = 0, 1


@pytest.mark.parametrize(("core", "semaphore"), [(0, FULL), (1, FREE)])
def test_the_deadlock_starts_with_the_missing_signal_and_quotes_the_stray_one(core, semaphore):
    async def reader(k):
        for turn in range(4):
            if k.group.rank:
                await k.noc_semaphore_wait_min(k.get_semaphore(FULL), turn + 1)
                k.noc_semaphore_inc(k.get_noc_addr(0, 0, k.get_semaphore(FREE)), 1)
            else:
                await k.cb_reserve_back(0, 1)
                k.cb_push_back(0, 1)

    async def writer(k):
        for turn in range(0 if k.group.rank else 4):
            await k.cb_wait_front(0, 1)
            k.spend(1000 * turn)
            k.noc_semaphore_inc(k.get_noc_addr(core, 0, k.get_semaphore(semaphore)), 1)
            await k.noc_semaphore_wait_min(k.get_semaphore(FREE), turn + 1)
            k.cb_pop_front(0, 1)

    buffers = [ts.Buffer(0, 1, "bfloat16")]
    with pytest.raises(ts.KernelError) as caught, ts.Session("wormhole") as session:
        run = session.load(
            ts.Program("pass", reader=reader, writer=writer, buffers=buffers, semaphores=[0, 0])
        )
        run.wait(run.submit("pass", group=(0, 2)))
    message = caught.value.message
    assert "waits for semaphore" in message.splitlines()[0]
    assert "k.get_noc_addr(core, 0, k.get_semaphore(semaphore))" in message
    assert "more pages" not in message
