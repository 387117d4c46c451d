"""Circular buffers, and the buffers that ports deliver into."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tilesim.arguments import whole_number
from tilesim.chip import Coordinates
from tilesim.errors import InputError, suggest
from tilesim.numerics import format_named
from tilesim.program.groups import Cores
from tilesim.program.tensor import Tensor

BUFFER_CHECKS = (
    *("push_without_reserve", "pop_without_wait", "pack_without_reserve", "tile_index", "straddled_wrap"),
    *("two_producers", "two_consumers", "pages_left", "page_not_held", "out_of_bounds"),
    *("data_race", "missing_read_barrier", "missing_write_barrier", "wrong_noc", "source_in_use"),
    *("flag_overtakes_data", "uninitialised", "stale_data", "blank_lanes", "partial_scaler"),
    *("wrong_format", "mixed_exponents", "accumulation_left_on"),
)


class Buffer:
    """A circular buffer of `pages` pages in the L1 of each of `cores` (by default, of every core).

    A page is one tile of `format` unless `page_bytes` says otherwise. `pages` may map each core to its
    own count. `alias` is the index of another buffer whose storage this one shares. `tensor` lays the
    buffer over an L1 tensor, which then supplies the defaults. `unpack_to_dest` lets `copy_tile` carry
    float32 into Dst whole, where it would otherwise be cut to TF32. `name` labels it in reports.
    `address` says where in L1 its own storage must be.
    `ignore` lists the codes of checks to switch off for this buffer.
    """

    def __init__(
        self,
        index: int,
        pages: int | Mapping[Coordinates, int] | None = None,
        format: str | None = None,
        page_bytes: int | None = None,
        cores: Cores | None = None,
        *,
        alias: "int | Buffer | None" = None,
        tensor: Tensor | None = None,
        unpack_to_dest: bool = False,
        address: int | None = None,
        name: str | None = None,
        ignore: Iterable[str] = (),
    ) -> None:
        self.index = whole_number(index, "A buffer's index", least=0)
        self.name = None if name is None else str(name)
        self.cores = cores
        self.address = None if address is None else whole_number(address, "A buffer's address", least=0)
        self.alias = alias.index if isinstance(alias, Buffer) else alias
        self.tensor = tensor
        self.unpack_to_dest = unpack_to_dest
        self.ignore = frozenset([ignore] if isinstance(ignore, str) else ignore)
        for code in self.ignore - set(BUFFER_CHECKS):
            problem = f"Buffer {index} has no check {code!r} to ignore. {suggest(code, BUFFER_CHECKS)}"
            raise InputError("bad_buffer", problem)

        if tensor is None and (pages is None or format is None):
            raise InputError("bad_buffer", f"Buffer {index} needs both `pages` and `format`.")
        if tensor is not None and (tensor.memory != "l1" or alias is not None):
            raise InputError("bad_buffer", f"Buffer {index} can lie only over a tensor in L1, with no alias.")
        number_format = format_named(tensor.format if tensor and format is None else str(format))
        if page_bytes is None:
            page_bytes = tensor.page_bytes if tensor else number_format.tile_bytes
        self.format = number_format.name
        self.page_bytes = whole_number(page_bytes, f"The page size of buffer {index}")

        subject = f"The page count of buffer {index}"
        self.pages: int | dict[Coordinates, int] | None = None
        if isinstance(pages, Mapping):
            self.pages = {core: whole_number(count, subject, least=0) for core, count in pages.items()}
        elif pages is not None:
            self.pages = whole_number(pages, subject)

    def __repr__(self) -> str:
        return f"buffer {self.index}" + (f" ({self.name})" if self.name else "")


@dataclass(frozen=True)
class Arrival:
    """Where tiles from other cores land: `pages` pages of `buffer`, in slots of `tiles` pages each."""

    buffer: int
    pages: int
    tiles: int = 1

    def __post_init__(self) -> None:
        whole_number(self.pages, "An arrival's page count", least=0)
        whole_number(self.tiles, "An arrival's tile count")
