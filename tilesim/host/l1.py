"""Finding room in the L1 of many cores at once."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tilesim.engine.control import Chip
from tilesim.engine.memory import Block, find_room
from tilesim.errors import InputError

Blocks = dict[int, Block]  # by node


class Request(NamedTuple):
    label: str
    sizes: Mapping[int, int]  # by core
    address: int | None = None  # where it must be

    @property
    def is_even(self) -> bool:
        return len(set(self.sizes.values())) <= 1


def allocate(chip: Chip, requests: Sequence[Request], *, from_top: bool) -> list[Blocks]:
    """Meet every request or none. One that is the same size on all its cores gets one address on all."""
    granted: list[Blocks] = [{} for _ in requests]
    # Even requests go first, since the others would leave them no address in common.
    order = sorted(range(len(requests)), key=lambda i: (not requests[i].is_even, -len(requests[i].sizes)))
    plan = [(i, cores) for i in order for cores in _placed_together(requests[i])]
    for i, cores in plan:
        allocators = [chip.cores[core].allocator for core in cores]
        size = requests[i].sizes[cores[0]]
        wanted = requests[i].address
        address = find_room(allocators, size, chip.spec.dram_read_alignment, from_top=from_top, at=wanted)
        if address is None:
            for blocks in granted:
                release(chip, blocks)
            if wanted is not None:
                problem = f"The {size:,} bytes of L1 at {wanted:,} are not free for {requests[i].label}."
                raise InputError("l1_overflow", problem)
            raise _overflow(
                chip,
                requests,
                min(range(len(chip.cores)), key=lambda core: _spare(chip, requests, core)),
            )
        for core, allocator in zip(cores, allocators, strict=True):
            granted[i][core] = block = Block(address, size, requests[i].label)
            allocator.take(block)
    for core in {core for blocks in granted for core in blocks}:
        chip.cores[core].allocator.note_peak()
    return granted


def release(chip: Chip, blocks: Blocks) -> None:
    for core, block in blocks.items():
        chip.cores[core].allocator.release(block)


def _placed_together(request: Request) -> list[list[int]]:
    return [list(request.sizes)] if request.is_even and request.sizes else [[core] for core in request.sizes]


def _spare(chip: Chip, requests: Sequence[Request], core: int) -> int:
    wanted = sum(request.sizes.get(core, 0) for request in requests)
    return chip.spec.l1_free_bytes - chip.cores[core].allocator.used - wanted


def _overflow(chip: Chip, requests: Sequence[Request], core: int) -> InputError:
    spec, spare = chip.spec, _spare(chip, requests, core)
    contents = [(block.size, block.label) for block in chip.cores[core].allocator.blocks]
    contents += [(request.sizes[core], request.label) for request in requests if core in request.sizes]
    lines = [
        f"L1 overflows on {chip.cores[core].name}: it needs {spec.l1_free_bytes - spare:,} bytes, and has "
        f"{spec.l1_free_bytes:,} once firmware has taken its part of {spec.l1_bytes:,}.",
        *(f"  {size:>11,}  {label}" for size, label in sorted(contents, reverse=True)),
    ]
    if spare >= 0:
        lines.append("The free bytes are in pieces, or at different addresses on different cores.")
    return InputError("l1_overflow", "\n".join(lines))
