import numpy as np
import pytest

import tilesim as ts
from tilesim.blocked import Feed, Operand, Product, plan_product

DEVICE = {"preset": "wormhole", "grid": [3, 2]}


def whole_numbers(*shape):
    return np.random.default_rng(shape).integers(-1, 2, shape)


def carry_out(session, product, buffers=()):
    run = session.load(product.program("product", buffers=buffers))
    run.wait(run.submit("product", group=product.group))


@pytest.mark.parametrize("multicast", [True, False])
def test_hooks_fuse_a_sum_into_an_operand_and_a_bias_into_the_result(multicast):
    a, b, c, bias = (
        whole_numbers(150, 160),
        -whole_numbers(160, 150).T,
        whole_numbers(160, 200),
        whole_numbers(150, 200),
    )
    first, second, summed, right, biases = range(5)

    async def add(k, rows, columns):
        for tile in range(len(rows) * len(columns)):
            await k.tile_regs_acquire()
            k.add_tiles(first, second, tile, tile, 0)
            k.tile_regs_commit()
            await k.tile_regs_wait()
            k.pack_tile(0, summed)
            k.tile_regs_release()

    async def read_bias(k, rows, columns):
        for page in (row * 7 + column for row in rows for column in columns):
            await k.cb_reserve_back(biases, 1)
            k.noc_async_read_page(page, on_device[3], k.get_write_ptr(biases))
            await k.noc_async_read_barrier()
            k.cb_push_back(biases, 1)

    async def add_bias(k, rows, columns):
        for tile in range(len(rows) * len(columns)):
            await k.cb_wait_front(biases, 1)
            k.copy_tile(biases, 0, 7)
            k.cb_pop_front(biases, 1)
            k.add_binary_tile(tile, 7, tile)

    with ts.Session(DEVICE) as session:
        on_device, out = [session.tensor(x) for x in (a, b, c, bias)], session.empty(bias.shape)
        plan = plan_product(
            session.device, (5, 5, 7), multicast=multicast, in0_block_w=2, out_block=(2, 2), dst_tiles=7
        )
        feeds = [Feed.of(on_device[0], first), Feed.of(on_device[1], second)]
        product = Product(
            plan,
            in0=Operand(summed, "bfloat16", feeds=feeds, prepare=add),
            in1=Operand.of(on_device[2], right),
            out=out,
            epilogue=add_bias,
            read_for_epilogue=read_bias,
        )
        carry_out(session, product, [ts.Buffer(biases, 2, "bfloat16")])
        assert np.array_equal(out.read(), (a + b) @ c + bias)


def test_a_product_can_be_submitted_again():
    a, b = whole_numbers(96, 192), whole_numbers(192, 160)
    with ts.Session(DEVICE) as session:
        plan = plan_product(session.device, (3, 6, 5), in0_sharded=True, in0_block_w=1)
        out = session.empty((96, 160))
        product = Product(
            plan, in0=session.tensor(a, shards=plan.in0_shards()), in1=session.tensor(b), out=out
        )
        run = session.load(product.program("product"))
        for _ in range(2):
            run.wait(run.submit("product", group=plan.group))
        assert np.array_equal(out.read(), a @ b)


@pytest.mark.parametrize("format", ["bfloat16", "bfloat4_b", "float32"])
@pytest.mark.parametrize("sharded", [False, True])
def test_a_plan_keeps_within_its_share_of_l1(format, sharded):
    budget = 600_000
    with ts.Session(DEVICE, values=False) as session:
        plan = plan_product(
            session.device,
            (14, 20, 21),
            format=format,
            fp32_dest_acc_en=format == "float32",
            in0_sharded=sharded,
            out_sharded=sharded,
            l1_bytes=budget,
        )
        a = session.tensor(np.zeros((448, 640)), format, shards=plan.in0_shards() if sharded else None)
        out = session.empty((448, 672), format, shards=plan.out_shards() if sharded else None)
        session.load(
            Product(plan, in0=a, in1=session.tensor(np.zeros((640, 672)), format), out=out).program("p")
        )
        assert 0 < max(core.l1_peak_bytes for core in session.summary().cores) <= budget


def test_tensors_that_do_not_match_the_plan_are_refused():
    with ts.Session(DEVICE) as session:
        plan, square = plan_product(session.device, (2, 2, 2)), session.tensor(np.zeros((64, 64)))
        for wrong, words in [
            ({"in1": session.tensor(np.zeros((64, 96)))}, "64x96, and the plan needs 2x2 tiles"),
            ({"in0": session.tensor(np.zeros((64, 64)), layout="row_major")}, "tile layout"),
            ({"out": session.empty((64, 64), "float32")}, "bfloat16"),
            ({"out": None}, "needs `out`"),
        ]:
            with pytest.raises(ts.InputError, match=words):
                Product(plan, **{"in0": square, "in1": square, "out": square} | wrong)


@pytest.mark.parametrize("checks", [False, True])
def test_packing_a_block_is_packing_its_tiles(run_kernels, checks):
    async def compute(k, as_block):
        await k.cb_reserve_back(16, 4)
        await k.tile_regs_acquire()
        for tile in range(5):
            k.fill_tile(tile, tile)
        k.tile_regs_commit()
        await k.tile_regs_wait()
        k.pack_tile(0, 16)
        if as_block:
            k.pack_tile_block(2, 16, 3)
        else:
            for tile in (2, 3, 4):
                k.pack_tile(tile, 16)
        k.tile_regs_release()
        k.cb_push_back(16, 4)

    cycles = []
    for as_block in (False, True):
        with ts.Session(DEVICE, checks=checks) as session:
            out = session.empty((4, 32, 32), shards={(0, 0): range(4)})
            result = run_kernels(
                session, compute=compute, args=[as_block], buffers=[ts.Buffer(16, tensor=out)]
            )
            assert out.read()[:, 5, 5].tolist() == [0, 2, 3, 4]
            cycles.append(result.cycles)
    assert cycles[0] == cycles[1]
