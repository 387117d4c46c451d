"""A C++ kernel's calls on the vector unit, each known by the name of Metalium's function that makes it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tilesim.api import Compute
from tilesim.chip.spec import SfpuTiming
from tilesim.engine.time import Misuse
from tilesim.metalium.execution import Launch, as_float, handles, parse
from tilesim.metalium.set_up import SetUp, Template
from tilesim.metalium.unit import FORMAT_NAMES
from tilesim.numerics import FORMATS, FUNCTIONS, VectorFunction, typecast
from tilesim.numerics.layout import FACE
from tilesim.numerics.vector.table import RARER_FUNCTIONS

_TABLE = FUNCTIONS | RARER_FUNCTIONS
_PARTS = {1: "row", 2: "col"}  # of Metalium's VectorMode
_SAME_AS = {"hardtanh_tile": "clamp_tile", "prelu_tile": "leaky_relu_tile", "rsub_tile": "rsub_unary_tile"}
_SAME_AS |= {"fill_tile_bitcast": "fill_tile", "power_iterative_tile": "power_tile"}
_SAME_AS |= {"div_unary_tile": "mul_unary_tile"}  # the host has inverted the divisor
_DECORATIONS = r"_packthread|_pack$|_dispatch$|_first_column$"
_ELEMENT_TYPE = r"_(u?int(?:16|32))(?=_tile$|$)"
_FORMAT_SETTINGS = "data_format", "DATA_FORMAT", "format"
_FOLDS: dict[str, Callable[..., Any]] = {"SUM": np.sum, "AVG": np.mean, "MAX": np.max, "MIN": np.min}
_ONE = 0x3F80_0000

# Tensix opcodes, the operands of one, and a whole instruction.
_STALL, _WAIT_FOR_SEMAPHORE, _SET_REGISTER = 0xA2, 0xA6, 0xB2
_UNTIL_MATH_COMMITS = 1 << 3 | 1
_HALF_A_FACE_ON = 0x37120004


class Routine(NamedTuple):
    function: VectorFunction
    scalars: Callable[[Sequence[int]], Sequence[float]]  # from the words that the call passes
    part: str | None = None  # if the routine itself keeps to one


class Init(NamedTuple):
    settings: dict[str, Any]
    arguments: Sequence[int] = (0,)


@cache
def _routine(caller: str, is_integer: bool) -> Routine | None:
    """What Metalium's function of this signature does, if that is modelled."""
    full_name, settings = parse(caller)
    name = re.sub(_DECORATIONS, "", full_name)
    name = f"{settings['OP']}_int_tile" if "OP" in settings else _SAME_AS.get(name, name)
    if name == "typecast_tile":
        source, target = (
            FORMATS.get(FORMAT_NAMES.get(settings[f"{end}_DTYPE"], "")) for end in ("IN", "OUT")
        )
        return Routine(typecast(source, target), lambda _: ()) if source and target else None

    # A function of integers is often named for its format, and is otherwise the same as that of floats.
    typed = re.search(_ELEMENT_TYPE, name)
    given = next((str(settings[key]).lower() for key in _FORMAT_SETTINGS if key in settings), "")
    function = _TABLE.get(name)
    if not function and typed and (function := _TABLE.get(name.replace(typed[0], ""))):
        function = replace(function, takes=typed[1])
    elif (
        function and ("int" in given or is_integer) and name in ("fill_tile_int", "mask_tile", "addcmul_tile")
    ):
        function = replace(function, takes=given or "int32")
    if not function or settings.get("rounding_mode", "None") != "None" or settings.get("EQUAL_NAN"):
        return None

    if _is_fast(settings):
        function = function.approximate or function
    if settings.get("dst_rounding_mode") == "NearestEven":
        function = replace(function, rounding="even")
    count, part = len(function.scalars), "col" if full_name.endswith("_first_column") else None
    if name == "exp_tile":
        scale = as_float(settings.get("scale_bf16", _ONE >> 16) << 16)
        return Routine(
            function, lambda words: [as_float(words[0] << 16) if settings.get("scale_en") else scale], part
        )
    if name == "softplus_tile":
        return Routine(function, lambda words: [as_float(words[0]), as_float(words[2])], part)
    if name == "round_tile":
        return Routine(function, lambda words: words)
    if function.takes == "float" and full_name != "power_iterative_tile":
        return Routine(function, lambda words: [as_float(word) for word in words[:count]], part)
    return Routine(function, lambda words: words[:count])


def _is_fast(settings: dict[str, Any]) -> int | None:
    return settings.get("approx", settings.get("fast_and_approx"))


def _first_column(function: VectorFunction, timings: SfpuTiming) -> VectorFunction:
    """Attention's routines skip every other column of the faces that they work on."""
    return replace(function, cost=getattr(timings, str(function.cost)) // 2)


@cache
def _stem(caller: str) -> str:
    """What the names of a function and of its init have in common."""
    return re.sub(r"_packthread|_pack$|_init|_with_base|_tile", "", parse(caller)[0])


class VectorRoutines(SetUp):
    def __init__(self, k: Compute, launch: Launch) -> None:
        super().__init__(k, launch)
        self._texts: Callable[[int], str] = cache(self._image.text)
        self._inits: dict[str, Init] = {}  # those that the kernel has called
        self._half_transposed = False  # the unpacker has moved a tile's faces, and math has yet to turn each
        self._dst_row = 0  # the counter that a kernel can move by hand
        self._has_reduced = False  # since Dst was acquired

    @handles("vector_init")
    def _init_vector(self, caller: int, *arguments: int) -> None:
        signature = self._texts(caller)
        self._inits[_stem(signature)] = Init(parse(signature)[1], arguments)

    @handles("sfpu_reciprocal_init")
    def _init_reciprocal(self) -> None:
        self._inits["recip"] = Init({})

    @handles("vector")
    def _vector(self, caller: int, routine_name: int, tiles: int, *words: int) -> None:
        signature, (*inputs, out), mode, words = (
            self._texts(caller),
            words[:tiles],
            words[tiles],
            words[tiles + 1 :],
        )
        name, settings = parse(signature)
        if name == "sfpu_reduce":
            self._reduce_in_dst(settings, out, *words)
            return
        routine = _routine(signature, "int_mask" in self._texts(routine_name))
        if not routine:
            raise self._unmodelled(name)
        function = routine.function
        self._require_init(name, signature, needs_own=not (function.exact or routine.part))
        if routine.part:
            function = _first_column(function, self._chip.spec.sfpu)
        if name.startswith("mask_"):  # the mask is always the next tile
            inputs = [out, out + 1]
        elif name == "copy_dest_values":
            inputs, out = inputs[:1], inputs[1]
        init = self._inits.get(_stem(signature), Init({}))
        scalars = routine.scalars(init.arguments if name in ("fmod_tile", "remainder_tile") else words)
        if _stem(signature) == "exp" and settings.get(
            "approx"
        ):  # its scale is among the constants that its init loads
            scalars = [as_float(init.settings.get("scale", _ONE))]
        self._apply(
            function, inputs or [out] * function.tiles, out, scalars, routine.part or _PARTS.get(mode)
        )

    @handles("llk_math_transpose_dest")
    def _transpose_dst(self, t: Template, dst: int) -> None:
        if t[:1] != (0,):
            self._apply(VectorFunction("transpose", np.transpose, "simple", takes="any"), [dst], dst)
        elif self._half_transposed:  # the engine has done both halves at once
            self._half_transposed = False
        else:
            raise self._unmodelled("transposing only within the faces of a tile")

    @handles("llk_math_transpose_dest_init")
    def _init_transpose_dst(self) -> None:
        """It replaces a copy's or a binary operation's set-up, and its users init those again."""

    @handles("tensix_instruction")
    def _instruction(self, word: int) -> None:
        """A few kernels set the vector unit going by hand. Only those instructions are modelled."""
        opcode = word >> 24
        if opcode == _WAIT_FOR_SEMAPHORE and word & 0x7FFF == _UNTIL_MATH_COMMITS:
            self.k.tile_regs_wait()
        elif word == _HALF_A_FACE_ON:
            self._dst_row += FACE // 2
        # A stage does one thing at a time, so it needs no stall; and the packer's half of Dst is implied.
        elif opcode != _STALL and (opcode, word & 0xFFFF) != (_SET_REGISTER, 0xFFFF):
            raise self._unmodelled(f"the Tensix instruction {word:#010x}")

    @handles("calculate_recip_first_column")
    def _invert_face(self) -> None:
        """Called by itself, it works on the face that the instructions have moved on to."""
        dst, face = divmod(self._dst_row // FACE, 4)
        if face == 0:  # the left faces, at once
            self._apply(_first_column(FUNCTIONS["recip_tile"], self._chip.spec.sfpu), [dst], dst, part="col")
        elif face != 2:
            raise self._unmodelled("calculate_recip_first_column on a tile's right faces")

    @handles("clear_addr_mod_base")
    def _leave_vector_unit(self) -> None:
        self._dst_row = 0

    def _reduce_in_dst(self, settings: dict[str, Any], first: int, columns: int, rows: int) -> None:
        """Into the first row of each tile, or the first column of the first tile of each row of tiles."""
        fold = _FOLDS[settings["pool_type"]]
        axis, self._has_reduced = int(settings["reduce_dim"] == "REDUCE_ROW"), True

        def reduced(*tiles: Any) -> Any:
            result = tiles[0].copy()
            (result.T if axis else result)[0] = fold(np.hstack(tiles), axis)
            return result

        self.k._dst_index(first, rows * columns)
        for dst in range(first, first + rows * columns, columns):
            function = VectorFunction("reduce", reduced, "rounding", tiles=columns, takes="any")
            self._apply(function, range(dst, dst + columns), dst)

    def _apply(
        self,
        function: VectorFunction,
        inputs: Sequence[int],
        out: int,
        scalars: Sequence[float] = (),
        part: str | None = None,
    ) -> None:
        """On math's half of Dst or else, since the packer can drive the unit too, on the packer's."""
        k, site = self.k, self._caller.site
        on_packer = k._dst.taken and not k._dst.acquired
        k._dst.acquired |= on_packer
        k._apply(site, function, tuple(inputs), out, tuple(scalars), part or "rc")
        if on_packer:
            k._dst.acquired = False
            k._pack.append(k._math.pop())

    def _require_init(self, name: str, signature: str, needs_own: bool) -> None:
        """Any init sets the unit up for plain arithmetic. A routine's own also loads its constants."""
        own, is_fast = self._inits.get(_stem(signature)), _is_fast(parse(signature)[1])
        if not self._inits or (needs_own and (not own or {_is_fast(own.settings), is_fast} == {0, 1})):
            init = re.sub(r"(_pack)?$", r"_init\1", name, count=1)
            problem = f"{name} needs the vector unit set up for it, and no call has done that."
            self._report(
                Misuse("missing_init", problem, f"Call {init} first, with the same approximation mode.", True)
            )
