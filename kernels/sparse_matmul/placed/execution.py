"""Runs a plan on a session: its tensors, and a program for each pass."""

import numpy as np

import tilesim as ts

from ..blocks import Stack, shards, stacked
from ..problem import Ints
from .blocking import Blocking
from .compute import compute
from .dataflow import reader, writer
from .passes import Pass
from .protocol import CARRY, INBOX, KEPT, LISTS, ROUNDS, Shape, Tensors
from .staging import staged


def execute(session: ts.Session, blocking: Blocking, passes: list[Pass]) -> Stack:
    params, is_in_l1 = blocking.params, blocking.problem.is_in_l1
    is_resident = is_in_l1 and len(passes) == 1 and passes[0].region.is_whole
    placement = passes[0].placement if is_resident else None
    homes = (placement.a_home, placement.b_home, placement.c_home) if placement else (None, None, None)

    left, right = _operands(session, blocking, homes[:2])
    result = _outputs(session, blocking, params.result_format, "result blocks", homes[2])
    running = None
    if not all(each.region.ends_sums for each in passes):
        running = _outputs(session, blocking, params.partial_format, "running sums", None)

    cores = session.device.cores
    for each in passes:
        operands = [left, right]
        if is_in_l1 and not is_resident:
            operands = staged(session, each, left, right)
        out = result if each.region.ends_sums else running
        assert out
        tensors = Tensors(_lists(session, each), tuple(operands), running, out)
        run = session.load(_program(each))
        args = [tensors, Shape(*blocking.tiles), ts.PerCore(map(each.work, each.lists))]
        group = [cores[core] for core in each.lists]
        run.wait(run.submit("sparse_matmul", group=group, args=args, exclusive=True))
        run.stop()
        for tensor in (tensors.lists, *operands):
            if tensor is not left and tensor is not right:
                tensor.free()
    return Stack(result, blocking.product.c.rows, blocking.product.c.columns)


def _operands(session: ts.Session, blocking: Blocking, homes: tuple[Ints | None, ...]) -> list[ts.Tensor]:
    problem, product = blocking.problem, blocking.product
    sides = (
        ("left blocks", lambda: problem.left, product.a, product.a_bytes),
        ("right blocks", lambda: problem.right, product.b, product.b_bytes),
    )
    return [
        session.tensor(
            stacked(matrix, blocks.rows, blocks.columns, shape),
            problem.params.format,
            shards=shards(session.device, home),
            page_bytes=size,
            name=name,
        )
        for (name, matrix, blocks, size), shape, home in zip(
            sides, blocking.block_shapes, homes, strict=False
        )
    ]


def _outputs(
    session: ts.Session, blocking: Blocking, format: str, name: str, homes: Ints | None
) -> ts.Tensor:
    product = blocking.product
    size = product.c_bytes if format == blocking.params.result_format else product.partial_bytes
    shape = len(product.c), *blocking.block_shapes[2]
    return session.empty(shape, format, shards=shards(session.device, homes), page_bytes=size, name=name)


def _lists(session: ts.Session, each: Pass) -> ts.Tensor:
    lists = [words for kernels in each.lists.values() for words in kernels]
    table = np.zeros((len(lists), each.list_words), np.uint32)
    for row, words in zip(table, lists, strict=True):
        row[: len(words)] = words
    homes = None if session.device.dram_banks else np.repeat(list(each.lists), len(LISTS))
    return session.tensor(
        table, "uint32", "row_major", shards=shards(session.device, homes), name="work lists"
    )


def _program(each: Pass) -> ts.Program:
    buffers = [
        ts.Buffer(
            buffer.index,
            dict(zip(each.device.cores, buffer.pages.tolist(), strict=True)),
            buffer.format,
            buffer.page_bytes,
            unpack_to_dest=buffer.index in (CARRY, KEPT, INBOX) and buffer.format == "float32",
            name=buffer.name,
        )
        for buffer in each.allocations()
    ]
    return ts.Program(
        "sparse_matmul",
        reader=reader,
        compute=compute,
        writer=writer,
        buffers=buffers,
        semaphores=[0] * ROUNDS,
        math_fidelity=each.blocking.params.math_fidelity,
        fp32_dest_acc_en=True,
    )
