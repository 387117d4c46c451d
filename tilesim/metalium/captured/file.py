"""The file of a captured program, and reading it."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from tilesim.chip import Coordinates
from tilesim.documents import Document, Origin, validate
from tilesim.errors import InputError
from tilesim.limits import PROGRAM_BYTES
from tilesim.metalium.unit import Bindings
from tilesim.outputs import protect

VERSION = 1

Word = Annotated[int, Field(ge=0, lt=2**32)]
Size = Annotated[int, Field(gt=0, lt=2**32)]
Position = Annotated[int, Field(ge=0, lt=63)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _OnCores(_Part):
    cores: list[tuple[Position, Position, Position, Position]]  # rectangles, by two corners

    @property
    def listed(self) -> list[Coordinates]:
        cores = (
            (x, y) for x0, y0, x1, y1 in self.cores for y in range(y0, y1 + 1) for x in range(x0, x1 + 1)
        )
        return list(dict.fromkeys(cores))


class Device(_Part):
    arch: Literal["wormhole", "blackhole"]
    grid: tuple[Size, Size]
    dram_banks: Size
    noc_x: list[Position]
    noc_y: list[Position]


class Shards(_Part):
    kind: Literal["height", "width", "block"]
    shape: tuple[Size, Size]
    cores: list[tuple[Position, Position]] = Field(min_length=1)


class Tensor(_Part):
    name: Annotated[str, Field(pattern=r"^\w[\w .-]*$")]
    role: Literal["input", "output"]
    shape: list[Size]
    padded_shape: list[Size]
    format: str
    layout: Literal["tile", "row_major"]
    memory: Literal["dram", "l1"]
    address: Word
    page_bytes: Size
    aligned_page_bytes: Size
    pages: Size
    range: tuple[float, float] = -1, 1
    whole: bool = False
    shards: Shards | None = None


class CircularBuffer(_OnCores):
    index: Word
    format: str
    page_bytes: Size
    bytes: Size
    address: Word
    tensor: str | None = None


class Semaphore(_OnCores):
    id: Annotated[int, Field(ge=0, lt=16)]
    initial_value: Word


class ComputeConfig(_Part):
    math_fidelity: str = "HiFi4"
    math_approx_mode: bool = False
    fp32_dest_acc_en: bool = False
    dst_full_sync_en: bool = False
    unpack_dst_formats: dict[int, str] = {}
    pack_src_formats: dict[int, str] = {}


class Kernel(_OnCores):
    source: str
    processor: Literal["brisc", "ncrisc", "compute"]
    noc: Literal[0, 1] | None = None
    noc_mode: Literal["dedicated", "dynamic"] = "dedicated"
    config: ComputeConfig = ComputeConfig()
    defines: dict[str, str | int] = {}
    compile_time_args: list[Word] = []
    named_compile_time_args: dict[str, Word] = {}
    common_runtime_args: list[Word] = []
    runtime_args: list[tuple[Position, Position, list[Word]]] = []
    bindings: Bindings | None = None


class ProgramFile(_Part):
    version: Literal[1]
    name: str = "program"
    ttnn: str = ""
    call: Any = None  # these four are for people, and a run never reads them
    reference: Any = None
    measured: Any = None
    measured_ns: Any = None
    device: Device
    tensors: list[Tensor]
    circular_buffers: list[CircularBuffer] = []
    semaphores: list[Semaphore] = []
    kernels: list[Kernel] = Field(min_length=1)


def read_program(path: Path) -> ProgramFile:
    protect(path)
    try:
        with path.open("rb") as file:
            content = file.read(PROGRAM_BYTES.most + 1)
        PROGRAM_BYTES.check(max(len(content), path.stat().st_size), f"The size of {path} in bytes")
        data = json.loads(content)
    except OSError as error:
        raise InputError("cannot_read", f"Cannot read {path}: {error.strerror or error}.") from None
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise InputError("bad_program", f"{path} is not JSON: {error}.") from None
    if not isinstance(data, dict):
        raise InputError("bad_program", f"{path} is not a captured program, which is a JSON object.")
    if data.get("version", VERSION) != VERSION:
        problem = (
            f"{path}: this release reads version {VERSION} of captured programs, not {data['version']!r}."
        )
        raise InputError("unsupported_version", problem)
    return validate(ProgramFile, Document(data, {(): Origin(str(path))}, path.parent))
