"""`tensix_sync`, which brings a compute kernel's three stages level."""

import tilesim as ts


def test_it_holds_the_other_stages_until_math_has_caught_up():
    async def compute(k, syncs):
        await k.tile_regs_acquire()
        for _ in range(20):
            k.exp_tile(0)
        if syncs:
            await k.tensix_sync()
        k.tile_regs_commit()
        await k.tile_regs_wait()
        k.tile_regs_release()

    def stages(syncs):
        with ts.Session("wormhole") as session:
            run = session.load(ts.Program("sync", compute=compute))
            return run.wait(run.submit("sync", group=(0, 1), args=[syncs])).cores[0].kernels

    exponentials = 20 * ts.load_device("wormhole").sfpu.exp
    assert stages(True)["pack"]["pipeline"] >= exponentials
    assert stages(False)["pack"]["dst"] >= exponentials
