"""Runs a plan on a session: its tensors, and a program for each pass."""

import numpy as np

import tilesim as ts

from .blocks import operand_blocks
from .compute import compute
from .dataflow import reader, writer
from .passes import Pass
from .plans import Plan
from .problem import Blocking, Ints
from .protocol import FIRST_ROUND, INBOX, KEPT, LIST_PAGE_WORDS, ROUNDS, Shape, Tensors, list_pages
from .staging import shards, staged

_OPERAND_NAMES = "left blocks", "right blocks"


def execute(session: ts.Session, plan: Plan, max_cycles: int | None = None) -> ts.Tensor:
    """Compute the product, and give the tensor of its blocks. Going past `max_cycles` is a kernel fault."""
    blocking, params = plan.blocking, plan.blocking.params
    is_resident = params.operands == "l1" and len(plan.passes) == 1 and plan.passes[0].region.is_whole
    placement = plan.passes[0].placement if is_resident else None
    homes = (placement.a_home, placement.b_home, placement.c_home) if placement else (None, None, None)

    left, right = _operands(session, blocking, homes[:2])
    result = _outputs(session, blocking, params.result_format, "result blocks", homes[2])
    running = None
    if not all(each.region.ends_sums for each in plan.passes):
        running = _outputs(session, blocking, params.partial_format, "running sums", None)

    now, cores = 0, session.device.cores
    for each in plan.passes:
        operands = [left, right]
        if params.operands == "l1" and not is_resident:
            operands = staged(session, each, left, right)
        out = result if each.region.ends_sums else running
        assert out
        tensors = Tensors(_lists(session, each), tuple(operands), running, out)
        run = session.load(_program(each))
        args = [tensors, Shape(*blocking.tiles), ts.PerCore(map(each.work, each.lists))]
        group = [cores[core] for core in each.lists]
        handle = run.submit("sparse_matmul", group=group, args=args, exclusive=True)
        now = run.wait(handle, None if max_cycles is None else max(max_cycles - now, 1)).end_cycle
        run.stop()
        for tensor in (tensors.lists, *operands):
            if tensor is not left and tensor is not right:
                tensor.free()
    return result


def _operands(session: ts.Session, blocking: Blocking, homes: tuple[Ints | None, ...]) -> list[ts.Tensor]:
    problem, product = blocking.problem, blocking.product
    blocks = operand_blocks(blocking, problem.left, problem.right)
    return [
        session.tensor(
            stack, problem.params.format, shards=shards(session.device, home), page_bytes=size, name=name
        )
        for stack, home, size, name in zip(
            blocks, homes, (product.a_bytes, product.b_bytes), _OPERAND_NAMES, strict=True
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
    table = np.zeros((len(lists), list_pages(max(map(len, lists))) * LIST_PAGE_WORDS), np.uint32)
    for row, words in zip(table, lists, strict=True):
        row[: len(words)] = words
    return session.tensor(table, "uint32", "row_major", name="work lists")


def _program(each: Pass) -> ts.Program:
    buffers = [
        ts.Buffer(
            buffer.index,
            dict(zip(each.device.cores, buffer.pages.tolist(), strict=True)),
            buffer.format,
            buffer.page_bytes,
            unpack_to_dest=buffer.index in (KEPT, INBOX) and buffer.format == "float32",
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
        semaphores=[0] * (FIRST_ROUND + ROUNDS),
        math_fidelity=each.blocking.params.math_fidelity,
        fp32_dest_acc_en=True,
    )
