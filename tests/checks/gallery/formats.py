"""Formats that the matrix unit and the packer do not take."""

import numpy as np

import tilesim as ts

from .bench import AUX, IN, OUT, fault, pack_out


def _run(b, compute, first="bfloat16", second=None, output=None, **options):
    """Compute finds a tile of zeros in each of two buffers, and what it pushes is thrown away."""

    async def reader(k):
        for cb in (IN, AUX):
            await k.cb_reserve_back(cb, 1)
            k.store(k.get_write_ptr(cb), np.zeros(k.get_tile_size(cb) // 4))
            k.cb_push_back(cb, 1)

    async def whole(k):
        await k.cb_wait_front(IN, 1)
        await k.cb_wait_front(AUX, 1)
        await k.tile_regs_acquire()
        await compute(k)

    async def writer(k):
        await k.cb_wait_front(OUT, 1)
        k.cb_pop_front(OUT, 1)

    buffers = [ts.Buffer(IN, 1, first, **options), ts.Buffer(AUX, 1, second or first)]
    buffers.append(ts.Buffer(OUT, 1, output or first))
    b.run(reader=reader, compute=whole, writer=writer, buffers=buffers, fp32_dest_acc_en=True)


@fault("wrong_format", "no int32 operands")
def integers_in_a_product(b, bug):
    async def compute(k):
        k.matmul_tiles(IN, AUX, 0, 0, 0)  # here
        await pack_out(k)

    _run(b, compute, "float32", "int32" if bug else "float32")


@fault("wrong_format", "unpack_to_dest")
def whole_float32_as_an_operand(b, bug):
    async def compute(k):
        k.copy_tile(IN, 0, 1)
        k.add_tiles(AUX, IN if bug else AUX, 0, 0, 0)  # here
        await pack_out(k)

    _run(b, compute, "float32", unpack_to_dest=True)


@fault("mixed_exponents", "float16")
def float16_added_to_bfloat16(b, bug):
    async def compute(k):
        k.add_tiles(IN, AUX, 0, 0, 0)  # here
        await pack_out(k)

    _run(b, compute, "float16", "bfloat16" if bug else "float32")


@fault("mixed_exponents", "float16")
def float16_buffer_beside_bfloat16_arithmetic(b, bug):
    async def compute(k):
        k.add_tiles(IN, IN, 0, 0, 0)  # here
        await pack_out(k)

    _run(b, compute, "bfloat16", "float16" if bug else "bfloat8_b", "float32")


@fault("wrong_format", "share exponents")
def accumulation_into_a_block_float(b, bug):
    async def compute(k):
        k.tile_regs_commit()
        await k.cb_reserve_back(OUT, 1)
        await k.tile_regs_wait()
        for accumulate in (False, True):
            k.pack_reconfig_l1_acc(accumulate)
            k.pack_tile(0, OUT, 0)  # here
        k.pack_reconfig_l1_acc(False)
        k.tile_regs_release()
        k.cb_push_back(OUT, 1)

    _run(b, compute, output="bfloat8_b" if bug else "bfloat16")


@fault("accumulation_left_on", "pushed and used already")
def accumulation_left_on_for_the_next_result(b, bug):
    async def compute(k):
        for _ in range(2):
            await k.cb_reserve_back(OUT, 1)
            await k.tile_regs_acquire()
            k.tile_regs_commit()
            await k.tile_regs_wait()
            k.pack_tile(0, OUT, 0)  # here
            k.pack_reconfig_l1_acc(True)  # and here
            k.pack_tile(0, OUT, 0)
            if not bug:
                k.pack_reconfig_l1_acc(False)
            k.tile_regs_release()
            k.cb_push_back(OUT, 1)
        k.pack_reconfig_l1_acc(False)

    b.run(compute=compute, writer=b.drain(2, OUT), pages=1)


@fault("accumulation_left_on", "returns")
def accumulation_left_on_at_return(b, bug):
    async def compute(k):
        k.pack_reconfig_l1_acc(bug)  # here

    b.run(compute=compute)
