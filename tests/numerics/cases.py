"""Runs a case, in the form that the recorded ones have, on `Dst` itself or through a program's kernels."""

from functools import cache

import numpy as np

import tilesim as ts
from tilesim.numerics import FORMATS, FUNCTIONS, Arithmetic, Dst

OUT = 16


def at_the_seam(case, pools):
    """The bytes of each page that the case packs."""
    inputs, output = case["inputs"], FORMATS[case["output"]["format"]]
    formats = [buffer["format"] for buffer in inputs] + [output.name]
    dst = Dst(Arithmetic.of(case["device"], case["math_fidelity"], case["fp32_dest_acc_en"], formats))
    pages, adding = {}, False

    def tiles(cb, *indices):
        pool = pools[formats[cb]]
        return b"".join(pool[inputs[cb]["tiles"][index]].tobytes() for index in indices), FORMATS[formats[cb]]

    for name, args, options in case["calls"]:
        match name, args:
            case "copy_tile", [cb, tile, index]:
                dst.copy(index, *tiles(cb, tile), unpack_to_dest=inputs[cb]["unpack_to_dest"])
            case "transpose_tile", [cb, tile, index]:
                dst.transpose(index, *tiles(cb, tile))
            case "matmul_tiles", [cb0, cb1, tile0, tile1, index]:
                dst.matmul(index, *tiles(cb0, tile0), *tiles(cb1, tile1), **options)
            case "matmul_block", [cb0, cb1, tile0, tile1, index, transpose, columns, rows, stride]:
                left = tiles(cb0, *range(tile0, tile0 + rows * stride, stride))
                right = tiles(cb1, *range(tile1, tile1 + columns))
                dst.matmul(index, *left, *right, rows, columns, transpose=transpose)
            case "reduce_tile", [cb0, cb1, tile0, tile1, index]:
                dst.reduce(options["op"], options["dim"], index, *tiles(cb0, tile0), *tiles(cb1, tile1))
            case _, [cb0, cb1, tile0, tile1, index]:
                settings = {"broadcast": options.get("dim"), "accumulate": options.get("acc_to_dest", False)}
                dst.elementwise(name[:3], index, *tiles(cb0, tile0), *tiles(cb1, tile1), **settings)
            case "pack_reconfig_l1_acc", [enable]:
                adding = enable
            case "pack_tile", [index, _, page]:
                pages[page] = dst.pack(index, output, onto=pages[page] if adding else None)
            case _, [first, second, out]:
                dst.apply(FUNCTIONS[name], (first, second), out)
            case _, [index, *scalars]:
                dst.apply(FUNCTIONS[name], (index,), index, scalars)
    return [np.frombuffer(pages[page], np.uint8) for page in sorted(pages)]


def through_kernels(case, pools):
    """The same, from bytes that a reader brings from DRAM and a writer takes back."""
    inputs, output, count = case["inputs"], FORMATS[case["output"]["format"]], len(case["output"]["tiles"])

    async def reader(k):
        for cb, tensor in enumerate(tensors):
            await k.cb_reserve_back(cb, tensor.pages)
            for page in range(tensor.pages):
                k.noc_async_read_page(page, tensor, k.get_write_ptr(cb) + page * tensor.page_bytes)
            await k.noc_async_read_barrier()
            k.cb_push_back(cb, tensor.pages)

    async def compute(k):
        for cb, tensor in enumerate(tensors):
            await k.cb_wait_front(cb, tensor.pages)
        await k.cb_reserve_back(OUT, count)
        await k.tile_regs_acquire()
        for name, args, options in case["calls"]:
            if not name.startswith("pack"):
                getattr(k, name)(*args, **options)
        k.tile_regs_commit()
        await k.tile_regs_wait()
        for name, args, _ in case["calls"]:
            if name.startswith("pack"):
                getattr(k, name)(*args)
        k.pack_reconfig_l1_acc(False)
        k.tile_regs_release()
        k.cb_push_back(OUT, count)
        for cb, tensor in enumerate(tensors):
            k.cb_pop_front(cb, tensor.pages)

    async def writer(k):
        await k.cb_wait_front(OUT, count)
        for page in range(count):
            k.noc_async_write_page(page, out, k.get_read_ptr(OUT) + page * output.tile_bytes)
        await k.noc_async_write_barrier()
        k.cb_pop_front(OUT, count)

    with ts.Session(one_core(case["device"]), checks=False) as session:
        pages = [np.array([pools[each["format"]][tile] for tile in each["tiles"]]) for each in inputs]
        tensors = [session.tensor(each, "uint8", "row_major") for each in pages]
        out = session.empty((count, output.tile_bytes), "uint8", "row_major")
        buffers = [
            ts.Buffer(cb, len(each["tiles"]), each["format"], unpack_to_dest=each["unpack_to_dest"])
            for cb, each in enumerate(inputs)
        ]
        settings = {key: case[key] for key in ("math_fidelity", "fp32_dest_acc_en")}
        kernels = {"reader": reader, "compute": compute, "writer": writer}
        program = ts.Program(
            "case", **kernels, **settings, buffers=[*buffers, ts.Buffer(OUT, count, output.name)]
        )
        run = session.load(program)
        run.wait(run.submit("case", group=(0, 1)))
        return out.read()


@cache
def one_core(preset):
    return ts.load_device(preset, grid=(1, 1))
