"""Where Metalium's headers and kernel sources are."""

import os
import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from tilesim.errors import InputError

_LONG_NAMES = {"wormhole": "wormhole_b0", "blackhole": "blackhole"}


@dataclass(frozen=True)
class Installation:
    """`root` holds tt_metal/ and ttnn/. It is a checkout of tt-metal, or the ttnn package."""

    root: Path

    def lowest_layer(self, architecture: str) -> list[Path]:
        """The folders of the low-level kernels (LLK), which tilesim replaces but for their constants."""
        name, metal = _LONG_NAMES[architecture], self.root / "tt_metal"
        api, library = metal / "hw/ckernels" / name / "metal", metal / f"tt-llk/tt_llk_{name}"
        return [
            *(api / part for part in ("llk_api", "llk_api/llk_sfpu", "llk_io")),
            *(library / part for part in ("llk_lib", "common/inc", "common/inc/sfpu")),
        ]

    def include_folders(self, architecture: str) -> list[Path]:
        chip = f"tt_metal/hw/inc/internal/tt-1xx/{architecture}"
        folders = (
            *("", "ttnn", "ttnn/cpp", "tt_metal", "tt_metal/api", "tt_metal/hostdevcommon/api"),
            *("tt_metal/hw/inc", f"{chip}/..", chip, f"{chip}/noc", f"{chip}/wormhole_b0_defines"),
            *("tt_metal/tt-llk/common", "tt_metal/tt-llk/tools/include"),
        )
        return [Path(os.path.normpath(self.root / each)) for each in folders] + self.lowest_layer(
            architecture
        )

    def source(self, name: str) -> Path:
        """A kernel's file. In a wheel, names begin with the folder of the package."""
        return self.root / re.sub(r"^ttnn/(?=ttnn/|tt_metal/)", "", name)


def find_installation() -> Installation | None:
    if home := os.environ.get("TT_METAL_HOME"):
        for root in (Path(home).expanduser().absolute() / folder for folder in ("", "ttnn")):
            if (root / "tt_metal/hw/inc/api").is_dir():
                return Installation(root)
        raise InputError(
            "no_metalium",
            f"TT_METAL_HOME is {home}, which has no tt_metal/hw/inc/api. "
            "Set it to a checkout of tt-metal, or to an unzipped ttnn wheel, of version 0.81.",
        )
    package = find_spec("ttnn")
    return Installation(Path(package.origin).parent) if package and package.origin else None
