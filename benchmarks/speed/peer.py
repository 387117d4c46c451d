"""The benchmark's two products on tt-lang-sim, run by that simulator in an environment of its own.

It reads a case's name from each line of standard input, and answers with the CPU seconds that it took.
"""

import sys
import time

import torch
import ttl
import ttnn

GRID = 8


def product(size, block, multicast):
    """C = A @ B in square blocks of tiles, with the outputs dealt over the grid."""
    blocks = size // 32 // block

    def span(index):
        return slice(index * block, (index + 1) * block)

    @ttl.operation(grid=(GRID, GRID))
    def operation(a, b, c):
        left, right, sums, out = (
            ttl.make_dataflow_buffer_like(tensor, shape=(block, block), block_count=2)
            for tensor in (a, b, c, c)
        )
        if multicast:
            rows = ttl.PipeNet([ttl.Pipe((0, y), (slice(1, GRID), y)) for y in range(GRID)])
            columns = ttl.PipeNet([ttl.Pipe((x, 0), (x, slice(1, GRID))) for x in range(GRID)])
        else:
            rows = columns = None

        def outputs():
            x, y = ttl.node(dims=2)
            return [(i, j) for i in range(y, blocks, GRID) for j in range(x, blocks, GRID)]

        def share(net, source, slot):
            def send(pipe):
                ttl.copy(source, slot).wait()
                ttl.copy(slot, pipe).wait()

            net.if_src(send)
            net.if_dst(lambda pipe: ttl.copy(pipe, slot).wait())

        @ttl.datamovement()
        def reader():
            for i, j in outputs():
                for k in range(blocks):
                    with left.reserve() as a_block, right.reserve() as b_block:
                        if multicast:
                            share(rows, a[span(i), span(k)], a_block)
                            share(columns, b[span(k), span(j)], b_block)
                        else:
                            first = ttl.copy(a[span(i), span(k)], a_block)
                            second = ttl.copy(b[span(k), span(j)], b_block)
                            first.wait()
                            second.wait()

        @ttl.compute()
        def compute():
            for _ in outputs():
                with left.wait() as a_block, right.wait() as b_block, sums.reserve() as total:
                    total.store(a_block @ b_block)
                for k in range(1, blocks):
                    target = out if k == blocks - 1 else sums
                    with left.wait() as a_block, right.wait() as b_block, sums.wait() as partial:  # noqa: SIM117
                        with target.reserve() as total:
                            total.store(partial + a_block @ b_block)

        @ttl.datamovement()
        def writer():
            for i, j in outputs():
                with out.wait() as total:
                    ttl.copy(total, c[span(i), span(j)]).wait()

    began = time.process_time()
    a, b = torch.randn(size, size), torch.randn(size, size)
    tensors = [
        ttnn.from_torch(x, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT) for x in (a, b, torch.zeros_like(a))
    ]
    operation(*tensors)
    result = ttnn.to_torch(tensors[2])
    seconds = time.process_time() - began
    assert torch.allclose(result.float(), a @ b, atol=1.0)
    return seconds


torch.set_num_threads(1)
for line in sys.stdin:
    print(product(512, 1, False) if line.strip() == "naive" else product(2048, 8, True), flush=True)
