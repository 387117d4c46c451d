"""What a compute kernel's init and reconfig calls have set the units up for.

On the card an operation does whatever its unit was last set up for, in whatever format, with no error.
tilesim does what the operation says, and reports the difference.
"""

from collections import defaultdict
from typing import Any, NamedTuple

from tilesim.api import Compute
from tilesim.engine.compute import MatrixFunction
from tilesim.engine.time import Misuse, Site
from tilesim.metalium.execution import Execution, Launch, handles

Template = tuple[Any, ...]

OPERATORS = {"ELWADD": "add", "ELWSUB": "sub", "ELWMUL": "mul"}
DIMS = {"NONE": None, "ROW": "row", "COL": "col", "SCALAR": "scalar"}
DIMS |= {f"REDUCE_{name}": dim for name, dim in DIMS.items()}
POOLS = {"SUM": "sum", "AVG": "sum", "MAX": "max"}
_STARTUP = "Call compute_kernel_hw_startup once, before any other compute call."
_UNITS = {"unpack": "The unpacker", "math": "The matrix unit", "pack": "The packer"}
_RECONFIGS = {
    "A": "reconfig_data_format_srca",
    "B": "reconfig_data_format_srcb",
    "output": "pack_reconfig_data_format",
}


class Mode(NamedTuple):
    """What a unit does. `detail` is a reduce's pool, or the source register that Dst is moved back to."""

    kind: str
    dim: str | None = None
    detail: str | None = None

    def __str__(self) -> str:
        if self.kind == "reduce":
            return f"a {self.detail} reduce by {self.dim}"
        return (
            self.kind
            + f" with a {self.dim} broadcast" * bool(self.dim)
            + " with Dst reused" * bool(self.detail)
        )


COPY, TRANSPOSE, MATMUL, TILIZE = map(Mode, ("copy", "transpose", "matmul", "tilize"))
TILES, ROWS, PAIRS, ROW_MAX = Mode("tiles"), Mode("untilize"), "pairs of tiles", Mode("reduce", "row", "max")


def one_tile(t: Template) -> Mode:
    broadcast, _, reuse, *_ = t + ("NONE", 0, "NONE")[len(t) :]
    return Mode("copy", DIMS[broadcast], None if reuse == "NONE" else reuse)


def reduction(t: Template) -> Mode:
    return Mode("reduce", DIMS[t[1]], POOLS.get(t[0], t[0]))


def elementwise(operator: str, broadcast: str, reuse: str = "NONE") -> Mode:
    return Mode(OPERATORS.get(operator, operator), DIMS[broadcast], None if reuse == "NONE" else reuse)


class SetUp(Execution):
    k: Compute

    def __init__(self, k: Compute, launch: Launch) -> None:
        super().__init__(k, launch)
        # The three units' modes; the formats "A", "B" and "output"; and the settings that change values.
        self._now: dict[str, Any] = dict.fromkeys([*_UNITS, *_RECONFIGS, "transpose", "accumulate"])
        self._row_tiles = 1  # that a maximum of a whole row of tiles takes in
        self._pack_width = 1  # the tiles that one call of the packer's takes
        self._set_at: dict[str, Site] = {}
        self._checked: defaultdict[Template, dict[Template, Any]] = defaultdict(dict)
        self._functions: dict[Template, MatrixFunction] = {}  # those found to fit the present set-up

    def _change(self, **changes: Any) -> None:
        self._now |= changes
        self._set_at |= dict.fromkeys(changes, self._caller.site)
        self._functions = self._checked[tuple(self._now.values())]

    def _require_mode(self, unit: str, needed: Mode, *others: Mode) -> None:
        if self._now["output"] is None:
            self._report(Misuse("missing_init", "Nothing has set the compute units up.", _STARTUP, True))
        elif (mode := self._now[unit]) not in (needed, *others):
            state = f"is set up for {mode}" if mode else "has had no init call"
            fix = "Call this operation's init first, and again after any other operation's."
            if unit == "pack" and mode == ROWS:
                fix = "Call pack_untilize_uninit first."
            problem = f"{_UNITS[unit]} {state}, and this call needs it set up for {needed}."
            self._report(Misuse("missing_init", problem, fix, True, self._last_set(unit)))

    def _require_format(self, cb: int, *registers: str) -> None:
        """One of the registers must be set for the buffer's format."""
        buffer, register = self.k._buffer(cb), registers[0]
        if self._now[register] and all(self._now[each] != buffer.format.name for each in registers):
            what = "The packer" if register == "output" else f"Source register {register}"
            held = f"{buffer.description} holds {buffer.format.name}"
            problem = f"{what} is set for {self._now[register]}, and {held}."
            fix = f"Call {_RECONFIGS[register]}({cb}) first."
            self._report(Misuse("missing_reconfig", problem, fix, True, self._last_set(register)))

    def _last_set(self, key: str) -> tuple[str, Site] | None:
        return ("It was last set at", self._set_at[key]) if key in self._set_at else None

    def _reconfigure(self, register: str, *buffers: int) -> None:
        """Given an old buffer too, the card does nothing if that has the new one's format."""
        *old, new = (self.k._buffers.get(cb) for cb in buffers)
        formats = [each and (each.format.name, each.description.unpack_to_dest) for each in (*old, new)]
        if not old or formats[0] != formats[1]:
            self._change(
                **{register: new.format.name if new else f"buffer {buffers[-1]}, which does not exist"}
            )

    @handles("llk_unpack_hw_configure", "llk_unpack_reconfig_data_format")
    def _source_formats(self, *buffers: int) -> None:
        half = len(buffers) // 2
        self._reconfigure("A", *buffers[: half or 1])
        self._reconfigure("B", *buffers[half:])

    @handles("llk_unpack_reconfig_data_format_srca")
    def _format_of_a(self, *buffers: int) -> None:
        self._reconfigure("A", *buffers)

    @handles("llk_unpack_reconfig_data_format_srcb")
    def _format_of_b(self, *buffers: int) -> None:
        self._reconfigure("B", *buffers)

    @handles("llk_pack_hw_configure", "llk_pack_reconfig_data_format")
    def _output_format(self, *buffers: int) -> None:
        self._reconfigure("output", *buffers)

    @handles("llk_unpack_A_init")
    def _init_one_tile(self, t: Template, faces: int = 0, within_faces: int = 0, cb: int = 0) -> None:
        mode = one_tile(t)
        is_transpose_init = t[1:2] == (1,) and mode == COPY
        self._change(
            unpack=TRANSPOSE if is_transpose_init else mode, transpose=(bool(faces), bool(within_faces))
        )

    @handles("llk_unpack_AB_init")
    def _init_pairs(self, t: Template, first: int, second: int, transpose: int = 0) -> None:
        if transpose:
            raise self._unmodelled("an element-wise operation on a transposed tile")
        self._change(unpack=Mode(PAIRS, DIMS[t[0]] if t else None))

    @handles("llk_unpack_AB_sub_bcast_col_init_custom")
    def _init_block_of_pairs(self, *_: int) -> None:
        self._change(unpack=Mode(PAIRS, "col"))

    @handles("llk_unpack_AB_matmul_init")
    def _init_unpack_matmul(self, first: int, second: int, transpose: int = 0, *_: int) -> None:
        self._change(unpack=MATMUL, transpose=bool(transpose))

    @handles("llk_unpack_AB_reduce_init")
    def _init_unpack_reduce(self, t: Template, *_: int) -> None:
        self._change(unpack=reduction(t))

    @handles("llk_unpack_AB_reduce_block_max_row_init", "llk_unpack_AB_reduce_block_max_row_init_runtime")
    def _init_unpack_row_max(self, t: Template, *arguments: int) -> None:
        self._row_tiles = arguments[0] if arguments[1:] else t[0]
        self._change(unpack=ROW_MAX)

    @handles("llk_unpack_tilize_init", "llk_unpack_fast_tilize_init")
    def _init_tilize(self, *_: int) -> None:
        self._change(unpack=TILIZE)

    @handles("llk_unpack_tilize_uninit", "llk_unpack_fast_tilize_uninit")
    def _end_tilize(self, *_: int) -> None:
        self._change(unpack=None)

    @handles("llk_math_eltwise_unary_datacopy_init")
    def _init_copy(self, t: Template, *_: int) -> None:
        self._change(math=Mode("copy", DIMS[t[2]] if t[2:] else None))

    @handles("llk_math_fast_tilize_init")
    def _init_fast_copy(self, *_: int) -> None:
        self._change(math=COPY)

    @handles("llk_math_eltwise_binary_init")
    def _init_elementwise(self, t: Template, first: int, second: int, accumulate: int = 0) -> None:
        self._change(math=elementwise(*t[:2], *t[3:]), accumulate=bool(accumulate))

    @handles("llk_math_eltwise_binary_sub_bcast_cols_init_custom")
    def _init_block_subtraction(self, *_: int) -> None:
        self._change(math=Mode("sub", "col"), accumulate=False)

    @handles("llk_math_matmul_init", "llk_math_matmul_init_no_mop", "llk_math_matmul_reinit_no_mop")
    def _init_matmul(self, t: Template, *_: int) -> None:
        if t[0] != self._job.command.loaded.program.math_fidelity:
            raise self._unmodelled("a math fidelity other than the program's")
        self._change(math=MATMUL)

    @handles("llk_math_reduce_init")
    def _init_reduce(self, t: Template, *_: int) -> None:
        self._change(math=reduction(t))

    @handles("llk_math_reduce_block_max_row_init", "llk_math_reduce_block_max_row_init_runtime")
    def _init_row_max(self, *_: int) -> None:
        self._change(math=ROW_MAX)

    @handles("llk_pack_init")
    def _init_pack(self, t: Template, output: int, tiles: int = 1, source: int = 0) -> None:
        if t[:1] == ("Untilize",) or t[1:2] == (1,):
            raise self._unmodelled("a packer that is set up by hand to untilize, or to write zeros")
        self._pack_width = tiles
        self._change(pack=TILES)

    @handles("llk_pack_untilize_uninit", "llk_pack_fast_tilize_init", "llk_pack_fast_tilize_uninit")
    def _init_plain_pack(self, *_: int) -> None:
        self._init_pack((), 0)

    @handles("llk_pack_untilize_init")
    def _init_pack_rows(self, *_: int) -> None:
        self._change(pack=ROWS)
