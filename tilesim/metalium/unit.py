"""The source that is compiled for a kernel: what Metalium would generate for it, and then the kernel."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from tilesim.chip import DeviceSpec
from tilesim.engine.control import ZEROS
from tilesim.numerics import FORMATS
from tilesim.program import Buffer, Program

# Metalium's DataFormat.
FORMAT_CODES = {"float32": 0, "float16": 1, "tf32": 4, "bfloat16": 5, "bfloat8_b": 6, "bfloat4_b": 7}
FORMAT_CODES |= {"int32": 8, "uint16": 9, "int8": 14, "uint32": 24, "uint8": 30}
FORMAT_NAMES = {code: name for name, code in FORMAT_CODES.items()}
_NO_FORMAT = 255
_SHAPES = {"tile_num_faces": 4, "partial_face": 0, "tile_face_r_dim": 16, "narrow_tile": 0}
_SHAPES |= {"tile_r_dim": 32, "tile_c_dim": 32, "num_faces_r_dim": 2, "num_faces_c_dim": 2}
_PROCESSORS = {
    "writer": ("COMPILE_FOR_BRISC", "PROCESSOR_INDEX 0"),
    "reader": ("COMPILE_FOR_NCRISC", "PROCESSOR_INDEX 1"),
    "compute": (
        *("COMPILE_FOR_TRISC 0", "PROCESSOR_INDEX 2"),
        *(f"{prefix}_{stage}" for prefix in ("TRISC", "UCK_CHLKC") for stage in ("UNPACK", "MATH", "PACK")),
    ),
}

Name = Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class TensorBinding(_Part):
    compile_time_arg: NonNegativeInt
    common_arg: NonNegativeInt
    format: str


class ScratchpadBinding(_Part):
    common_arg: NonNegativeInt
    bytes: NonNegativeInt


class Bindings(_Part):
    """The names by which a kernel knows its arguments, buffers, semaphores, tensors and scratchpads."""

    runtime_args: list[Name] = []
    common_runtime_args: list[Name] = []
    first_common_vararg: NonNegativeInt = 0
    compile_time_varargs: NonNegativeInt = 0
    buffers: dict[Name, NonNegativeInt] = {}
    semaphores: dict[Name, NonNegativeInt] = {}
    tensors: dict[Name, TensorBinding] = {}
    tensor_tuples: dict[Name, list[Name]] = {}
    scratchpads: dict[Name, ScratchpadBinding] = {}


@dataclass(frozen=True)
class Settings:
    """What a kernel is compiled with."""

    source: Path
    defines: Mapping[str, object] = field(default_factory=dict)
    compile_time_args: Sequence[int] = ()
    named_compile_time_args: Mapping[str, int] = field(default_factory=dict)
    bindings: Bindings | None = None
    noc: int = 0
    math_approx_mode: bool = False


def unit(
    kernel: Settings,
    role: str,
    program: Program,
    buffers: Mapping[int, Buffer],
    spec: DeviceSpec,
    standalone: bool,
) -> str:
    defines = [
        *("KERNEL_BUILD", "TENSIX_FIRMWARE", f"ARCH_{spec.architecture.upper()}", *_PROCESSORS[role]),
        *(f"NOC_INDEX {kernel.noc}", f"NOC_MODE {int(program.dynamic_noc)}", "PCIE_NOC_X 0", "PCIE_NOC_Y 0"),
        "PROGRAMMABLE_CORE_TYPE 0",
        *(f"NUM_DRAM_BANKS {spec.dram_banks}", f"NUM_L1_BANKS {spec.core_count}"),
        *(_bank_count("DRAM", spec.dram_banks), _bank_count("L1", spec.core_count)),
        *(f"TILESIM_ZEROS {ZEROS.start}", f"TILESIM_FIDELITY {program.math_fidelity}"),
        f"KERNEL_COMPILE_TIME_ARGS {', '.join(f'{word}u' for word in kernel.compile_time_args)}",
        *["TILESIM_STANDALONE"] * standalone,
    ]
    if named := kernel.named_compile_time_args:
        pairs = ", ".join(f"{{{json.dumps(name)}, {word}u}}" for name, word in named.items())
        defines.append(f"KERNEL_COMPILE_TIME_ARG_MAP {pairs}")
    own = [f"#define {name} {value}".replace("\n", " ") for name, value in kernel.defines.items()]
    lines = [*(f"#define {each}" for each in defines), *_descriptors(buffers, spec.max_buffers)]
    if role == "compute":
        sync = "Full" if program.dst_full_sync_en else "Half"
        lines += [
            f"constexpr bool DST_ACCUM_MODE = {program.fp32_dest_acc_en:d};",
            f"constexpr bool APPROX = {kernel.math_approx_mode:d};",
            f"#define DST_SYNC_MODE DstSync::Sync{sync}",
        ]
    lines += [*own, f'#include "tilesim_{"compute" if role == "compute" else "mover"}.h"']
    if kernel.bindings:
        lines += _named(kernel.bindings, named)
    lines += ["void kernel_main();", f'#include "{kernel.source}"']
    if kernel.bindings and (entry := entry_point(kernel.source.read_text(errors="replace"))):
        name, *lists = entry
        fixed, given = (", ".join(f"get_arg(args::{each})" for each in names) for names in lists)
        lines.append(f"void kernel_main() {{ {name}{f'<{fixed}>' * bool(fixed)}({given}); }}")
    return "\n".join([*lines, '#include "tilesim_start.h"', ""])


def entry_point(source: str) -> tuple[str, list[str], list[str]] | None:
    """A function marked TT_KERNEL stands for `kernel_main`. Gives its name and both lists of parameters."""
    code = re.sub(r"//.*|/\*(?s:.*?)\*/", "", source)
    found = re.search(r"(?:template\s*<([^<>]*)>\s*)?TT_KERNEL\s+void\s+(\w+)\s*\(([^()]*)\)", code)
    if not found:
        return None
    fixed, given = (re.findall(r"(\w+)\s*(?:,|$)", found[group] or "") for group in (1, 3))
    return found[2], fixed, given


def _bank_count(memory: str, banks: int) -> str:
    if banks.bit_count() == 1:
        return f"LOG_BASE_2_OF_NUM_{memory}_BANKS {banks.bit_length() - 1}"
    return f"IS_NOT_POW2_NUM_{memory}_BANKS"


def _descriptors(buffers: Mapping[int, Buffer], count: int) -> Iterator[str]:
    """The format and the tile of each buffer, in L1 and in the registers."""
    in_l1, in_dst, unpacked, sizes = (
        [_NO_FORMAT] * count,
        [_NO_FORMAT] * count,
        [_NO_FORMAT] * count,
        [0] * count,
    )
    for index, buffer in buffers.items():
        in_l1[index] = in_dst[index] = unpacked[index] = FORMAT_CODES[buffer.format]
        sizes[index] = FORMATS[buffer.format].tile_bytes
        if buffer.format == "float32" and not buffer.unpack_to_dest:
            unpacked[index] = FORMAT_CODES["tf32"]
    tables = {"unpack_src_format": in_l1, "unpack_dst_format": unpacked, "pack_src_format": in_dst}
    tables |= {"pack_dst_format": in_l1, "unpack_tile_size": sizes, "pack_tile_size": sizes}
    tables |= {
        f"{side}_{name}": [size] * count for side in ("unpack", "pack") for name, size in _SHAPES.items()
    }
    for name, values in tables.items():
        yield f"constexpr uint{16 if values is sizes else 8}_t {name}[] = {{{', '.join(map(str, values))}}};"


def _named(bindings: Bindings, constants: Mapping[str, int]) -> Iterator[str]:
    yield f"#define TILESIM_FIRST_VARARG {len(bindings.runtime_args)}"
    yield f"#define TILESIM_FIRST_COMMON_VARARG {bindings.first_common_vararg}"
    yield f"#define TILESIM_COMPILE_TIME_VARARGS {bindings.compile_time_varargs}"
    yield '#include "tilesim_names.h"'
    if bindings.scratchpads:
        yield '#include "api/scratchpad.h"'
    arguments = {name: f"RtaArg<uint32_t>{{{4 * n}}}" for n, name in enumerate(bindings.runtime_args)}
    arguments |= {
        name: f"CrtaArg<uint32_t>{{{4 * n}}}" for n, name in enumerate(bindings.common_runtime_args)
    }
    arguments |= {name: f"CtaVal<uint32_t>{{{word}u}}" for name, word in constants.items()}
    tensors = {
        name: f"tensor_accessor::TensorBindingToken<{each.compile_time_arg}, {4 * each.common_arg}>"
        f"{{{{{FORMAT_CODES.get(each.format, _NO_FORMAT)}}}}}"
        for name, each in bindings.tensors.items()
    }
    scratchpads = {
        n: f"ScratchpadBindingToken{{{s.common_arg}, {s.bytes}}}" for n, s in bindings.scratchpads.items()
    }
    spaces = (
        ("args", {name: f"experimental::{value}" for name, value in arguments.items()}, None),
        (
            "dfb",
            {name: f"tilesim::buffer({index})" for name, index in bindings.buffers.items()},
            "DFBBindingToken<>",
        ),
        (
            "sem",
            {name: f"SemaphoreBindingToken{{{number}}}" for name, number in bindings.semaphores.items()},
            None,
        ),
        ("tensor", tensors, "tensor_accessor::NullTensorBindingToken"),
        ("scratch", scratchpads, "ScratchpadBindingToken"),
    )
    for space, tokens, absent in spaces:
        yield f"namespace {space} {{"
        yield from (f"constexpr auto {name} = ::{value};" for name, value in tokens.items())
        if absent:
            yield "template <::internal::TemplateString tilesim_name> constexpr auto get_token_if_present() {"
            yield from (f'if constexpr (tilesim_name == "{name}") return &{name}; else' for name in tokens)
            yield f"return static_cast<const ::{absent}*>(nullptr); }}"
        if space == "tensor":
            yield from (f"using {name}_t = std::remove_const_t<decltype({name})>;" for name in tokens)
            for name, members in bindings.tensor_tuples.items():
                yield f"constexpr auto {name} = std::make_tuple({', '.join(members)});"
        yield "}"
