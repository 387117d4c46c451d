"""The matrix unit: multiply tiles, and trade bits for speed with math fidelity."""

import numpy as np

import tilesim as ts
from course import trace_file

A, B, OUT = 0, 1, 16
DEPTH = 16  # tiles along K


async def reader(k: ts.Dataflow, a: ts.Tensor, b: ts.Tensor, c: ts.Tensor) -> None:
    for cb, tensor in ((A, a), (B, b)):
        await k.cb_reserve_back(cb, DEPTH)
        for page in range(DEPTH):
            k.noc_async_read_page(page, tensor, k.get_write_ptr(cb) + page * tensor.page_bytes)
        await k.noc_async_read_barrier()
        k.cb_push_back(cb, DEPTH)


async def compute(k: ts.Compute, a: ts.Tensor, b: ts.Tensor, c: ts.Tensor) -> None:
    await k.cb_wait_front(A, DEPTH)
    await k.cb_wait_front(B, DEPTH)
    await k.tile_regs_acquire()
    for step in range(DEPTH):
        k.matmul_tiles(A, B, step, step, 0)
    k.tile_regs_commit()
    k.cb_pop_front(A, DEPTH)
    k.cb_pop_front(B, DEPTH)

    await k.cb_reserve_back(OUT, 1)
    await k.tile_regs_wait()
    k.pack_tile(0, OUT)
    k.tile_regs_release()
    k.cb_push_back(OUT, 1)


async def writer(k: ts.Dataflow, a: ts.Tensor, b: ts.Tensor, c: ts.Tensor) -> None:
    await k.cb_wait_front(OUT, 1)
    k.noc_async_write_page(0, c, k.get_read_ptr(OUT))
    await k.noc_async_write_barrier()
    k.cb_pop_front(OUT, 1)


FORMAT = "bfloat16"
rng = np.random.default_rng(0)
with ts.Session("blackhole", trace=trace_file()) as session:
    a = session.tensor(rng.normal(size=(32, DEPTH * 32)), FORMAT)
    b = session.tensor(rng.normal(size=(DEPTH * 32, 32)), FORMAT)
    exact = a.read().astype(np.float64) @ b.read()
    buffers = [ts.Buffer(A, DEPTH, FORMAT), ts.Buffer(B, DEPTH, FORMAT), ts.Buffer(OUT, 1, "float32")]

    print("fidelity  math cycles a product  bits right")
    for fidelity in ("LoFi", "HiFi2", "HiFi3", "HiFi4"):
        program = ts.Program("dot", buffers=buffers, math_fidelity=fidelity, fp32_dest_acc_en=True)
        program.add_handler("multiply", reader=reader, compute=compute, writer=writer)
        run, c = session.load(program), session.empty((32, 32), "float32")
        result = run.wait(run.submit("multiply", group=[(0, 0)], args=[a, b, c]))
        run.stop()

        error = np.linalg.norm(c.read() - exact) / np.linalg.norm(exact)
        bits = round(-np.log2(error))
        print(f"{fidelity:9} {result.cores[0].kernels['math']['work'] // DEPTH:21}  {bits}")
    assert bits > 10, f"HiFi4 got only {bits} bits right"
