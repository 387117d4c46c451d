"""Putting a stored matrix on the device and running the executor over it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import tilesim as ts
from tilesim.sparse import StoredMatrix

from . import kernels, output
from .groups import LANES
from .kernels import Product
from .memory import LINE_BYTES, LINES_AT_ONCE, flat_tensor, in_rows
from .plan import Pass, Planner, bytes_of
from .sums import ROUNDS, Action

VALUE_BYTES = {"float32": 4, "bfloat16": 2, "float16": 2}

_TILE_PAGES = 3
_FIXED_BYTES = 64 * 1024  # the tile buffers, and a margin for the list of actions


@dataclass(frozen=True)
class Launched:
    y: ts.Tensor
    cycles: int
    cores: int
    passes: int


def multiply(
    session: ts.Session,
    stored: StoredMatrix,
    x: NDArray[np.float64],
    *,
    format: str,
    form: str,
    max_cycles: int | None = None,
) -> Launched:
    """Run y = A x, with both vectors in the stored matrix's own order.

    Taking more than `max_cycles` over all the passes is a kernel fault.
    """
    device = session.device
    room = (session.l1_available_bytes - _FIXED_BYTES) // 3
    passes = Planner(stored, device.core_count, form, VALUE_BYTES[format], max(room, 1024)).passes()
    y = flat_tensor(session, np.zeros(stored.shape[0], np.float32), "float32", "y")
    if not passes:
        return Launched(y, _launch_nothing(session), 1, 1)

    cores = device.cores[: max(len(each.shares) for each in passes)]
    product = _upload(session, stored, x, y, format, cores)
    run = session.load(_program(passes, format, cores))
    cycles = 0
    for number, (shares, sums, _) in enumerate(passes):
        work = session.tensor(_work_lists(sums), "int32", "row_major", name="actions")
        args = [product, ts.PerCore(shares), work, ts.PerCore([len(listed) for listed in sums]), number == 0]
        handle = run.submit("spmv", group=(0, len(shares)), args=args, exclusive=True)
        cycles += run.wait(handle, None if max_cycles is None else max(max_cycles - cycles, 1)).cycles
        work.free()
    run.stop()
    product.zeros.free()
    return Launched(y, cycles, len(cores), len(passes))


def _launch_nothing(session: ts.Session) -> int:
    """A matrix with no entries leaves y at zero, and costs just the launch."""

    async def idle(k: ts.Dataflow) -> None:
        pass

    run = session.load(ts.Program("spmv", writer=idle))
    cycles = run.wait(run.submit("spmv", group=(0, 1))).cycles
    run.stop()
    return cycles


def index_arrays(stored: StoredMatrix) -> dict[str, NDArray[np.int32]]:
    """The arrays that the executor reads. The orders of a reordering stay on the host."""
    return {name: a for name, a in stored.arrays.items() if name not in ("A", "row_order", "column_order")}


def lanes_share_x(stored: StoredMatrix) -> bool:
    return bool(stored.column.on_host(np.arange(0), stored.arrays)[0].shape[1] == 1)


def _upload(
    session: ts.Session,
    stored: StoredMatrix,
    x: NDArray[np.float64],
    y: ts.Tensor,
    format: str,
    cores: list[tuple[int, int]],
) -> Product:
    zeros = np.zeros((len(cores) * LANES, LANES))
    shards = {core: [rank] for rank, core in enumerate(cores)}
    return Product(
        lanes=stored.lanes,
        lanes_share_x=lanes_share_x(stored),
        row=stored.row,
        column=stored.column,
        values=session.tensor(in_rows(stored.arrays["A"], LANES), format, "tile", name="A"),
        indices={name: flat_tensor(session, a, "int32", name) for name, a in index_arrays(stored).items()},
        x=flat_tensor(session, x, format, "x"),
        y=y,
        zeros=session.tensor(zeros, format, "tile", memory="l1", shards=shards, name="zeros"),
    )


def _work_lists(sums: list[list[Action]]) -> NDArray[np.int32]:
    lists = np.zeros((len(sums), _list_bytes(sums) // 4), np.int32)
    for words, listed in zip(lists, sums, strict=True):
        words[: len(listed) * len(Action._fields)] = [word for action in listed for word in action]
    return lists


def _list_bytes(sums: list[list[Action]]) -> int:
    return _whole_lines(4 * len(Action._fields) * max(map(len, sums)))


def _whole_lines(size: int) -> int:
    return max(LINE_BYTES, size + -size % LINE_BYTES)


def _program(passes: list[Pass], format: str, cores: list[tuple[int, int]]) -> ts.Program:
    shares = [share for each in passes for share in each.shares]

    def tiles(index: int, name: str, format: str) -> ts.Buffer:
        return ts.Buffer(index, _TILE_PAGES, format, cores=cores, name=name)

    def area(index: int, name: str, format: str, sizes: list[int]) -> ts.Buffer:
        return ts.Buffer(index, 1, format, _whole_lines(max(sizes)), cores, name=name)

    buffers = [
        tiles(kernels.A, "A", format),
        tiles(kernels.X, "staged x", format),
        tiles(kernels.RESULTS, "results", "float32"),
        ts.Buffer(kernels.ORDERS, _TILE_PAGES, "uint32", 64, cores, name="orders"),
        ts.Buffer(output.TERM_COUNTS, _TILE_PAGES, "uint32", 64, cores, name="term counts"),
        ts.Buffer(output.TERMS, 2, "float32", cores=cores, unpack_to_dest=True, name="terms"),
        ts.Buffer(output.TOTALS, 1, "float32", cores=cores, name="totals"),
        area(
            kernels.X_WINDOW,
            "x",
            format,
            [VALUE_BYTES[format] * len(s.columns) or LINES_AT_ONCE * LINE_BYTES for s in shares],
        ),
        area(
            kernels.READER_INDICES,
            "reader's indices",
            "int32",
            [bytes_of(s.column_arrays) + bytes_of(s.row_arrays) for s in shares],
        ),
        area(kernels.WRITER_INDICES, "writer's indices", "int32", [bytes_of(s.row_arrays) for s in shares]),
        area(output.Y_WINDOW, "y", "float32", [4 * len(s.rows) + LINE_BYTES for s in shares]),
        area(output.INBOX, "inbox", "float32", [4 * each.inbox_rows for each in passes]),
        area(output.WORK, "actions", "int32", [_list_bytes(each.sums) for each in passes]),
    ]
    return ts.Program(
        "spmv",
        reader=kernels.reader,
        compute=kernels.compute,
        writer=kernels.writer,
        buffers=buffers,
        semaphores=[0] * ROUNDS,
        fp32_dest_acc_en=True,
    )
