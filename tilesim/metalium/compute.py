"""The calls of a C++ compute kernel, as they arrive below Metalium's compute API.

There an operation of the matrix unit is two calls, one for the unpacker and one for math, in either order.
"""

from collections import deque
from collections.abc import Iterator

from tilesim.api import Compute
from tilesim.api.dst_order import DstOrder
from tilesim.api.matrix_unit import first_column
from tilesim.engine.compute import CLOCK, MatrixFunction, Meet, PackRows, ReadValue
from tilesim.engine.compute import matrix_functions as functions
from tilesim.engine.movers import Store
from tilesim.engine.time import Misuse, Operation, Site
from tilesim.metalium.execution import Launch, Steps, as_float, handles
from tilesim.metalium.set_up import (
    COPY,
    DIMS,
    MATMUL,
    PAIRS,
    ROW_MAX,
    ROWS,
    TILES,
    TILIZE,
    TRANSPOSE,
    Mode,
    Template,
    elementwise,
    one_tile,
    reduction,
)
from tilesim.metalium.vector import VectorRoutines
from tilesim.numerics import TILE

# What the unpacker is asked for: its mode, one or two buffers, any shape, and then a tile of each buffer.
Operands = tuple[tuple[Mode, int, int | None, Template], int, int]

# The processors run ahead of the units that they drive, so a little scalar work between calls costs nothing.
_HIDDEN_CYCLES = 48
_HALF_TRANSPOSES = (True, False), (False, True)  # of the faces, and within each
# Calls that are just those of a Python kernel.
_SAME_AS = {
    "cb_wait_front": "cb_wait_front",
    "cb_reserve_back": "cb_reserve_back",
    "llk_pack_dest_section_done": "tile_regs_release",
}


class _EachStageInOrder(DstOrder):
    """In C++ the packer's wait often stands before math's commit, since each has its own processor."""

    def wait(self, site: Site) -> None:
        self._committed += 2**32
        super().wait(site)
        self._committed -= 2**32


class ComputeExecution(VectorRoutines):
    _pointer_unit = 16
    _same_as = _SAME_AS

    def __init__(self, k: Compute, launch: Launch) -> None:
        super().__init__(k, launch)
        k._dst = _EachStageInOrder(k._fault_at)
        self._unpacked: deque[Operands] = deque()
        self._waiting_math: deque[tuple[Mode, int]] = deque()
        self._fronts: dict[int, int] = {}  # the page at each buffer's front, once the calls so far have run
        self._backs: dict[int, int] = {}
        self._has_packed = False  # since the packer took Dst
        self._moved: dict[tuple[int, bool], int] = {}  # the pages by which the kernel has moved a pointer

    def _boot(self) -> None:
        if any(
            len(stage.queue) > 2 for stage in self.k._pipeline.stages
        ):  # an earlier kernel is still moving pointers
            self.k._hold(CLOCK)
        super()._boot()
        for cb, buffer in self.k._buffers.items():
            self._fronts[cb], self._backs[cb] = buffer.popped % buffer.pages, buffer.pushed % buffer.pages

    def _finish(self) -> None:
        self._require_paired()
        super()._finish()

    def _spend(self, cycles: int) -> None:
        if cycles > _HIDDEN_CYCLES:
            self.k.spend(cycles - _HIDDEN_CYCLES)

    def _reach(self, address: int) -> Iterator[Operation]:
        yield self._read(address, 0, 0)
        self._load_time = self.k._pipeline.unpack.processor.now
        self.k._pipeline.perform(Meet(self._load_time, both_ways=False))

    def _load(self, start: int, size: int, loads: int, steered: bool) -> Steps:
        yield (read := self._read(start, size, loads))
        if steered:
            self._watch(start, read.data)

    def _read(self, address: int, size: int, loads: int) -> ReadValue:
        k = self.k
        buffer = next((each for each in k._buffers.values() if each.address <= address < each.end), None)
        if not buffer:
            raise self._unmodelled(f"a compute kernel's load from outside its buffers, at {address:#x}")
        front = buffer.address + self._fronts[buffer.index] * buffer.page_bytes
        read = ReadValue(loads * self._chip.spec.dataflow.load_cycles, buffer, address - front, size)
        k._unpack.append((read, self._caller.site))
        k._last_unpack = None
        return read

    def _store(self, start: int, data: bytes, stores: int) -> None:
        self.k._pack.append(
            (Store(stores * self._chip.spec.dataflow.store_cycles, start, data), self._caller.site)
        )

    def _report(self, misuse: Misuse) -> None:
        self.k._unpack.append((misuse, self._caller.site))

    def _moved_pointer(self, cb: int, is_front: bool, old: int, new: int) -> None:
        buffer = self.k._buffer(cb)
        pages, rest = divmod(new - old, buffer.page_bytes)
        if rest:
            raise self._unmodelled("moving a buffer's pointer by part of a page")
        self._moved[cb, is_front] = (self._moved.get((cb, is_front), 0) + pages) % buffer.pages

    def _shift(self, cb: int | None, is_front: bool) -> int:
        """From where the engine has a buffer's end to where the kernel's own pointer is, in pages."""
        if cb is None or not (moved := self._moved.get((cb, is_front))):
            return 0
        page = (self._fronts if is_front else self._backs)[cb]
        return (page + moved) % self.k._buffers[cb].pages - page

    @handles("cb_pop_front")
    def _pop(self, cb: int, pages: int) -> None:
        if self._unpacked:
            self._require_paired()
        self.k.cb_pop_front(cb, pages)
        self._fronts[cb] = (self._fronts[cb] + pages) % self.k._buffers[cb].pages
        self._loops.passed_pages(cb, False)

    @handles("cb_push_back")
    def _push(self, cb: int, pages: int) -> None:
        self.k.cb_push_back(cb, pages)
        self._backs[cb] = (self._backs[cb] + pages) % self.k._buffers[cb].pages
        self._loops.passed_pages(cb, True)

    @handles("llk_math_wait_for_dest_available")
    def _acquire(self) -> None:
        self._has_reduced = False
        self.k.tile_regs_acquire()

    @handles("llk_math_dest_section_done")
    def _commit(self) -> None:
        if self._waiting_math or self._half_transposed:
            self._require_paired()
        self.k.tile_regs_commit()

    @handles("llk_packer_wait_for_math_done")
    def _take(self) -> None:
        if self._has_packed or not self.k._dst.taken:  # on the card, waiting twice over does nothing
            self.k.tile_regs_wait()
        self._has_packed = False

    @handles("tensix_sync", "t6_semaphore_wait_on_zero")
    def _sync(self, *_: int) -> None:
        """One stage waits for another's post. All three meet there, which is a little slower."""
        self.k.tensix_sync()

    # The unpacker's calls.
    @handles("llk_unpack_A")
    def _unpack_tile(self, t: Template, cb: int, tile: int, dst: int = 0) -> None:
        self._unpack(((TRANSPOSE if len(t) == 2 else one_tile(t), cb, None, ()), tile, 0))

    @handles("llk_unpack_A_block")
    def _unpack_tiles(self, t: Template, cb: int, first: int, tiles: int, dst: int = 0) -> None:
        for tile in range(first, first + self.k._pages(cb, tiles)):
            self._unpack_tile(t, cb, tile)

    @handles("llk_unpack_AB")
    def _unpack_pair(self, t: Template, cb0: int, cb1: int, tile0: int, tile1: int, row: int = 0) -> None:
        self._unpack(((Mode(PAIRS, DIMS[t[0]] if t else None), cb0, cb1, (row,)), tile0, tile1))

    @handles("llk_unpack_AB_sub_bcast_col_custom")
    def _unpack_pairs(self, cb0: int, cb1: int, first: int, tile1: int, tiles: int = 1) -> None:
        for tile0 in range(first, first + self.k._pages(cb0, tiles)):
            self._unpack_pair(("COL",), cb0, cb1, tile0, tile1)

    @handles("llk_unpack_AB_matmul")
    def _unpack_product(self, cb0: int, cb1: int, tile0: int, tile1: int, *shape: int) -> None:
        self._unpack(((MATMUL, cb0, cb1, shape), tile0, tile1))

    @handles("llk_unpack_AB_reduce")
    def _unpack_reduce(self, t: Template, cb: int, scaler_cb: int, tile: int, scaler_tile: int) -> None:
        self._unpack(((reduction(t), cb, scaler_cb, ()), tile, scaler_tile))

    @handles("llk_unpack_AB_reduce_block_max_row", "llk_unpack_AB_reduce_block_max_row_runtime")
    def _unpack_row_max(
        self, t: Template, cb: int, scaler_cb: int, first: int, is_triggered: int = 0, *_: int
    ) -> None:
        if is_triggered or t[1:2] == (1,):  # it waits for the packer's post, and not for the buffer
            self.k.cb_wait_front(cb, first + self._shift(cb, True) + self._row_tiles)
            self.k._unawaited.pop()
        for tile in range(first, first + self.k._pages(cb, self._row_tiles)):
            self._unpack(((ROW_MAX, cb, scaler_cb, ()), tile, 0))

    @handles("llk_unpack_tilize_block")
    def _unpack_rows(self, cb: int, block: int, first: int = 0) -> None:
        self._unpack_some_rows(cb, first_column(first, block), block, 1, block)

    @handles("llk_unpack_fast_tilize_block")
    def _unpack_some_rows(self, cb: int, first: int, unit: int, units: int, block: int) -> None:
        for column in range(first, first + self.k._whole(unit * units, "The number of tiles", 0, 2**16)):
            self._unpack(((TILIZE, cb, None, (block,)), column, 0))

    # Math's calls.
    @handles("llk_math_eltwise_unary_datacopy")
    def _copy(self, t: Template, dst: int, cb: int = 0) -> None:
        self._compute(Mode("copy", DIMS[t[2]]) if t[2:] else COPY, dst)

    @handles("llk_math_eltwise_unary_datacopy_block")
    def _copy_tiles(self, t: Template, first: int, tiles: int, cb: int = 0) -> None:
        for dst in range(self.k._dst_index(first, tiles), first + tiles):
            self._copy(t, dst)

    @handles("llk_math_fast_tilize_block_")
    def _copy_rows(self, first: int, cb: int, unit: int, units: int) -> None:
        self._copy_tiles((), first, unit * units)

    @handles("llk_math_eltwise_binary")
    def _combine(self, t: Template, *arguments: int) -> None:
        self._compute(elementwise(*t[:2], *t[4:]), arguments[2 if arguments[2:] else 0])

    @handles("llk_math_eltwise_binary_sub_bcast_cols_custom")
    def _subtract_block(self, cb: int, first: int, tiles: int = 1) -> None:
        for dst in range(self.k._dst_index(first, tiles), first + tiles):
            self._compute(Mode("sub", "col"), dst)

    @handles("llk_math_matmul")
    def _multiply(self, dst: int, *shape: int) -> None:
        self._compute(MATMUL, dst)

    @handles("llk_math_matmul_no_mop")
    def _multiply_directly(self, cb0: int, cb1: int, dst: int, *shape: int) -> None:
        self._compute(MATMUL, dst)

    @handles("llk_math_reduce")
    def _reduce(self, t: Template, *arguments: int) -> None:
        self._reduce_into(reduction(t), arguments[2 if arguments[2:] else 0])

    @handles("llk_math_reduce_block_max_row", "llk_math_reduce_block_max_row_runtime")
    def _row_max(self, dst: int, shape: int = 0) -> None:
        for _ in range(len(self._unpacked)):
            self._reduce_into(ROW_MAX, dst)

    def _reduce_into(self, mode: Mode, dst: int) -> None:
        self._has_reduced = True
        if (
            mode == ROW_MAX
        ):  # the card wants an earlier maximum turned within its faces, and the engine does not
            self._half_transposed = False
        self._compute(mode, dst)

    def _unpack(self, operands: Operands) -> None:
        if self._moved:
            (_, cb0, cb1, _), tile0, tile1 = operands
            operands = operands[0], tile0 + self._shift(cb0, True), tile1 + self._shift(cb1, True)
        self._unpacked.append(operands)
        if self._waiting_math:
            self._compute(*self._waiting_math.popleft())

    def _compute(self, mode: Mode, dst: int) -> None:
        if not self._unpacked:
            self._waiting_math.append((mode, dst))
            return
        source, tile0, tile1 = self._unpacked.popleft()
        function = self._functions.get((source, mode))
        if not function:
            function = self._functions[source, mode] = self._function(mode, *source)
        if type(function) is functions.Matmul:
            self.k._multiply(self._caller.site, function, tile0, tile1, dst)
        else:
            if function.only_moves and self._now["transpose"] in _HALF_TRANSPOSES and source[0] != TILIZE:
                self._half_transposed = True
            self.k._run(self._caller.site, function, tile0, tile1, dst)

    def _function(
        self, math: Mode, unpack: Mode, cb0: int, cb1: int | None, shape: Template
    ) -> MatrixFunction:
        """Check a pair of calls against the set-up, and give the function that they make together."""
        k, transpose = self.k, self._now["transpose"]
        self._require_mode("unpack", unpack, *[COPY] * (unpack == TRANSPOSE and transpose == (True, True)))
        self._require_mode("math", math)
        is_swapped = unpack == MATMUL or (unpack.kind, unpack.dim, unpack.detail) == ("reduce", "row", "sum")
        if cb1 is not None:
            self._require_format(cb0, "AB"[is_swapped])
            self._require_format(cb1, "BA"[is_swapped])
        else:
            self._require_format(cb0, "A", *["B"] * bool(unpack.dim or unpack.detail))

        if unpack == math == MATMUL:
            return k._matmuls[cb0, cb1, transpose is True, *(*shape, 1, 1, 1)[:3]]
        if unpack == math and math.kind == "reduce":
            return k._reduces[cb0, cb1, math.dim, math.detail]
        if unpack.kind == PAIRS and math.kind != "copy" and not math.detail:
            return k._elementwise[math.kind, cb0, cb1, math.dim, bool(self._now["accumulate"]), *shape]
        if unpack.detail and math.detail and not math.dim:
            return k._with_dst[math.kind, cb0, math.detail]
        if unpack == TILIZE and math == COPY:
            return k._tilizes[cb0, *shape]
        if unpack.dim and unpack == math:
            return k._moves[functions.Broadcast, cb0, math.dim]
        if unpack in (COPY, TRANSPOSE) and math == COPY:
            is_transposed = unpack == TRANSPOSE or transpose in ((True, True), (True, False))
            return k._moves[functions.Transpose if is_transposed else functions.Copy, cb0]
        raise self._unmodelled(f"math's {math} on what is unpacked for {unpack}")

    def _require_paired(self) -> None:
        if self._half_transposed:
            raise self._unmodelled("transposing only the faces of a tile, or only within them")
        if self._unpacked or self._waiting_math:
            raise self._unmodelled(
                "a call of the unpacker's without math's, or of math's without the unpacker's"
            )

    # The packer's calls.
    @handles("llk_pack")
    def _pack(self, t: Template, dst: int, cb: int, page: int = 0) -> None:
        self._has_packed = True
        if (cb, TILES) not in self._functions or self.k._pack_filter:
            self._check_packing(cb, TILES)
        in_order = t[1:2] != (1,)
        if self._moved and (shift := self._shift(cb, False)):
            if in_order:
                raise self._unmodelled("packing in order after the buffer's pointer was moved")
            page += shift
        for tile in range(self._pack_width):
            self.k.pack_tile(dst + tile, cb, None if in_order else page + tile)

    @handles("llk_matmul_pack")
    def _pack_tiles(self, t: Template, first: int, cb: int, tiles: int, page: int = 0) -> None:
        if t[1:2] == (1,) or self._moved or self._pack_width > 1:
            for tile in range(self.k._pages(cb, tiles)):
                self._pack(t, first + tile, cb, page)
        else:
            self._check_packing(cb, TILES)
            self.k.pack_tile_block(first, cb, tiles)

    @handles("llk_pack_fast_tilize_block")
    def _pack_tilized(self, first: int, cb: int, page: int, unit: int, units: int) -> None:
        for tile in range(unit * units):
            self._pack((0, 1), first + tile, cb, page + tile)

    @handles("llk_pack_untilize")
    def _pack_rows(self, t: Template, bands: int, cb: int, block: int = 0, first: int = 0) -> None:
        k, site = self.k, self._caller.site
        defaults: Template = 8, t[0] if t else 8, 0, 0, TILE, 0, 0
        tiles, full, diagonal, narrow, width, offset, dense = t + defaults[len(t) :]
        if diagonal or dense or (narrow and width != TILE):
            raise self._unmodelled("an untilize of narrow, dense or diagonal rows")
        if not k._dst.taken:
            raise k._dst.not_taken(site, "pack_untilize_dest")
        self._check_packing(cb, ROWS)
        first = k._dst_index(first + offset, bands * tiles)
        for tile in range(bands * tiles):
            band, column = divmod(tile, tiles)
            place = {
                "column": block * tiles + column,
                "block": full,
                "page": band * full + self._shift(cb, False),
            }
            k._pack.append(
                (PackRows(k._registers, first + tile, k._row_major(cb), False, k._pack_filter, **place), site)
            )

    def _check_packing(self, cb: int, mode: Mode) -> None:
        self._has_packed = True
        self._require_mode("pack", mode)
        self._require_format(cb, "output")
        self._functions[cb, mode] = True  # type: ignore[assignment]
        if self.k._pack_filter and self.k._pack_filter.reduced and not self._has_reduced:
            problem = "The packer is still set up for a reduce, so it gives zeros for most of this tile."
            related = "The reduce was set up at", self._masked_at
            self._report(
                Misuse("missing_init", problem, "Call reduce_uninit after the reduce.", False, related)
            )

    @handles("llk_pack_reconfig_l1_acc")
    def _accumulate(self, enable: int) -> None:
        self.k.pack_reconfig_l1_acc(bool(enable))

    @handles("llk_pack_relu_config")
    def _relu(self, config: int) -> None:
        kind, limit = config & 3, as_float(config >> 32 << 16)
        self.k.pack_relu_config(bool(kind), limit if kind == 2 else 0, limit if kind == 3 else float("inf"))

    @handles("llk_pack_reduce_mask_config")
    def _mask(self, t: Template, *_: int) -> None:
        self._masked_at = self._caller.site
        self.k._filter_packs(reduced=DIMS[t[0]])

    @handles("llk_pack_reduce_mask_clear")
    def _unmask(self) -> None:
        self.k._filter_packs(reduced=None)
