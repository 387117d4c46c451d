"""Headers that replace Metalium's lowest layer: the low-level kernels (LLK), and the NoC's registers.

Every function of that layer becomes a call on the simulator, which stops at any that it does not model.
The API above it is Metalium's own, and the names come from the user's installation.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from tilesim.metalium.installation import Installation

# Functions that need no call on the simulator, since their whole effect is modelled at another.
IMPLIED = {
    "The port takes transfers when it has room": """
        noc_cmd_buf_ready noc_available_transactions noc_clear_outstanding_req_cnt inc_noc_counter_val
        ncrisc_noc_counters_init noc_local_state_init noc_cmd_buf_clear_targ_addr_mid
        noc_cmd_buf_clear_ret_addr_mid""",
    "The unpacker's or the packer's part of the same call does this": """
        llk_math_hw_configure llk_math_pack_sync_init llk_pack_dest_init llk_init_packer_dest_offset_registers
        llk_math_reconfig_data_format llk_math_reconfig_data_format_srca llk_math_reconfig_data_format_srcb
        llk_math_reconfig_remap llk_math_reduce_uninit llk_math_fast_tilize_uninit llk_unpack_A_uninit
        llk_math_eltwise_unary_datacopy_uninit llk_unpack_AB_reduce_block_max_row_uninit
        llk_unpack_AB_reduce_block_max_row_uninit_runtime _configure_copy_zero_flag_state_
        set_addr_mod_base""",
    "Math's part of the same call does this": """
        llk_unpack_wait_for_dest_available llk_unpack_dest_section_done llk_unpack_set_srcb_dummy_valid""",
    "The stages are one program, so a post always comes before its wait": """
        t6_semaphore_init t6_semaphore_post t6_semaphore_get""",
    "Every tile is 32 by 32": "llk_unpack_reconfig_tile_shape_srca llk_unpack_reconfig_tile_shape_srcb",
    "The stages keep a pop or a push behind their earlier work": "llk_unpack_dummy llk_pack_dummy",
}
_KEPT = """llk_defs.h llk_sfpu_types.h llk_operands.h llk_outputs.h ckernel_defs.h ckernel_structs.h
    ckernel_instr_params.h ckernel_ops.h"""
_LOW_LEVEL_KERNEL = (
    r"\b(_?llk_\w+|t6_\w+|dbg_(?:thread|get)_\w+|_sfpu_\w*check_|_configure_copy_zero\w+)\s*[<(]"
)
_OF_THE_VECTOR_UNIT = r"\b(void|vFloat|vInt|vUInt) (\w+)\("
_OF_THE_NOC = r"\b(?:void|bool|uint32_t)\s+(\w+)\("

# Blackhole has its own faster ways to do these. They give the same values, and tilesim times them the same.
_AS_ON_WORMHOLE = "api/compute/tilize.h", "api/compute/matmul.h"
_WITH_POINTERS = "api/dataflow/dataflow_buffer.h"  # for math alone, its buffers would have none
# What GCC accepts and clang does not, in the headers of readers and writers: each file, and what to replace.
_GCC_ONLY = (
    ("tt_metal/hw/inc/api/dataflow/endpoints.h", ".template get_noc_addr_from", ".get_noc_addr_from"),
    (
        "ttnn/cpp/ttnn/operations/normalization/layernorm/device/kernels/dataflow/layernorm_dataflow_utils.h",
        "RemoteNocCoord[N]",
        "RemoteNocCoord[N ? N : 1]",
    ),
)
_OWN = Path(__file__).parent / "include"


def headers(installation: Installation | None, architecture: str, is_compute: bool) -> dict[str, str]:
    """The text of each, by name. Most are empty, since tilesim_layer.h declares every function."""
    texts = dict.fromkeys(("chlkc_descriptors.h", "noc_nonblocking_api.h", "internal/firmware_common.h"), "")
    routines: dict[str, str] = {}  # and what each returns
    if not installation:
        own = (_OWN / "tilesim_standalone.h").read_text()
        texts |= dict.fromkeys(re.findall(r"\bapi/[\w/]+\.h", own), "")
        functions = set(re.findall(r"\b((?:llk|ncrisc|noc_fast)_\w+)[<(]", own))
    elif is_compute:
        folders = installation.lowest_layer(architecture)
        found = (path.relative_to(folder) for folder in folders for path in folder.rglob("*.h"))
        texts |= {path.as_posix(): "" for path in sorted(found) if path.name not in _KEPT.split()}
        api = _text_of((installation.root / "tt_metal/hw/inc/api/compute").rglob("*.h"))
        functions = set(re.findall(_LOW_LEVEL_KERNEL, api + _text_of(folders[0].rglob("llk_*.h"))))
        functions |= {
            "t6_semaphore_init",
            "t6_semaphore_post",
            "t6_semaphore_get",
            "t6_semaphore_wait_on_zero",
        }
        functions |= {"tensix_sync"}
        functions |= {"set_addr_mod_base", "clear_addr_mod_base"}
        vector = _text_of(path for folder in folders[::3] for path in folder.parent.rglob("*sfpu*.h"))
        routines = dict.fromkeys(re.findall(r"sfpu::(\w+)[<()]", api), "void")
        routines |= {
            name: kind for kind, name in re.findall(_OF_THE_VECTOR_UNIT, vector) if "llk_" not in name
        }
        texts[_WITH_POINTERS] = _swapping(_WITH_POINTERS, "UCK_CHLKC_MATH", "TILESIM_NOT_MATH")
        if architecture == "blackhole":
            texts |= {name: _swapping(name, "ARCH_BLACKHOLE", "ARCH_WORMHOLE") for name in _AS_ON_WORMHOLE}
            texts |= dict.fromkeys(
                re.findall(
                    r'#include "(llk_\w+\.h)',
                    _text_of(installation.root / "tt_metal/hw/inc" / name for name in _AS_ON_WORMHOLE),
                ),
                "",
            )
    else:
        chip = installation.root / "tt_metal/hw/inc/internal/tt-1xx" / architecture
        functions = set(re.findall(_OF_THE_NOC, _text_of([chip / "noc_nonblocking_api.h"])))

    implied = " ".join(IMPLIED.values()).split()
    functions -= set(re.findall(r"(?:void|define) (_?llk_\w+)", (_OWN / "tilesim_compute.h").read_text()))
    lines = [f"TILESIM_{'IMPLIED' if name in implied else 'FUNCTION'}({name})" for name in sorted(functions)]
    if is_compute:
        lines = ['#include "tilesim_sfpi.h"', "namespace ckernel {", *lines, "namespace sfpu {"]
        for name, kind in sorted(routines.items()):
            lines.append(f"TILESIM_{'ROUTINE' if kind == 'void' else 'OF_VECTORS'}({name})")
        lines.append("}}")
    return texts | {"tilesim_layer.h": "\n".join(['#include "tilesim_call.h"', *lines, ""])}


def patches(installation: Installation) -> list[tuple[Path, str, str]]:
    """The compiler reads a copy of each of these files, with that text replaced."""
    return [
        (installation.root / name, old, new)
        for name, old, new in _GCC_ONLY
        if (installation.root / name).exists()
    ]


def _swapping(header: str, macro: str, other: str) -> str:
    """Metalium's header, read with one macro defined in place of another."""
    before, after = f"#undef {macro}\n#define {other}", f"#undef {other}\n#define {macro}"
    return f'#pragma once\n#include "api/compute/common.h"\n{before}\n#include_next "{header}"\n{after}\n'


def _text_of(paths: Iterable[Path]) -> str:
    return re.sub(r"//.*", "", "\n".join(path.read_text(errors="replace") for path in paths))
