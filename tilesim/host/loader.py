"""Giving a program its buffers and semaphores in every core's L1."""

from itertools import count

from tilesim.engine.buffers import CircularBuffer
from tilesim.engine.control import WORD_STRIDE, WORDS_BYTES, Chip, LoadedProgram
from tilesim.errors import InputError
from tilesim.host import l1
from tilesim.host.tensors import Tensors
from tilesim.numerics import Arithmetic
from tilesim.program import Buffer, Program, list_cores


def load(chip: Chip, tensors: Tensors, program: Program) -> tuple[LoadedProgram, list[l1.Blocks]]:
    """The loaded program, and the L1 to release when it stops."""
    pages = {buffer: _pages_by_core(chip, tensors, buffer) for buffer in program.buffers}
    owners = _owners(chip, pages)
    words_address = _find_words(chip)

    # A buffer with storage of its own gets enough of it for every alias too.
    sizes: dict[Buffer, dict[int, int]] = {buffer: {} for buffer in pages if buffer.alias is None}
    for (buffer, core), owner in owners.items():
        sizes[owner][core] = max(sizes[owner].get(core, 0), pages[buffer][core] * buffer.page_bytes)
    blocks = {buffer: _under(chip, tensors, buffer, sizes[buffer]) for buffer in sizes if buffer.tensor}
    allocated = [buffer for buffer in sizes if not buffer.tensor]
    granted = l1.allocate(chip, [l1.Request(repr(b), sizes[b], b.address) for b in allocated], from_top=False)
    blocks.update(zip(allocated, granted, strict=True))

    buffers: list[dict[int, CircularBuffer]] = [{} for _ in chip.cores]
    for (buffer, core), owner in owners.items():
        buffers[core][buffer.index] = CircularBuffer(buffer, blocks[owner][core].address, pages[buffer][core])
    words = b"".join((value % 2**32).to_bytes(WORD_STRIDE, "little") for value in program.semaphores)
    for each in chip.cores:
        each.contents.write(words_address, WORDS_BYTES, words.ljust(WORDS_BYTES, b"\0"))
    formats = [buffer.format for buffer in program.buffers]
    arithmetic = Arithmetic.of(
        chip.spec.architecture, program.math_fidelity, program.fp32_dest_acc_en, formats
    )
    return LoadedProgram(program, buffers, words_address, arithmetic), granted


def _pages_by_core(chip: Chip, tensors: Tensors, buffer: Buffer) -> dict[int, int]:
    spec, subject = chip.spec, f"Buffer {buffer.index}"
    if buffer.index >= spec.max_buffers:
        raise InputError(
            "bad_buffer", f"{subject} is past the {spec.max_buffers} that a {spec.name} core has."
        )
    if isinstance(buffer.pages, dict):
        listed = list_cores(list(buffer.pages), spec, subject) if buffer.pages else []
        pages = {chip.core_at[core].index: buffer.pages[core] for core in listed}
    elif buffer.tensor:
        sizes = tensors.storage(buffer.tensor).sizes
        pages = {core: buffer.pages or size // buffer.page_bytes for core, size in sizes.items()}
    else:
        pages = dict.fromkeys(range(spec.core_count), buffer.pages or 0)
    if buffer.cores is not None:
        chosen = [chip.core_at[core].index for core in list_cores(buffer.cores, spec, subject)]
        pages = {core: pages.get(core, 0) for core in chosen}
    return {core: number for core, number in pages.items() if number}


def _owners(chip: Chip, pages: dict[Buffer, dict[int, int]]) -> dict[tuple[Buffer, int], Buffer]:
    """Whose storage each buffer uses on each of its cores."""
    at: dict[tuple[int, int], Buffer] = {}
    for buffer, cores in pages.items():
        for core in cores:
            if at.setdefault((buffer.index, core), buffer) is not buffer:
                raise InputError(
                    "bad_buffer", f"Two buffers on {chip.cores[core].name} have index {buffer.index}."
                )
    owners = {}
    for (_, core), buffer in at.items():
        owner = buffer if buffer.alias is None else at.get((buffer.alias, core))
        if owner is None or owner.alias is not None:
            raise InputError(
                "bad_buffer",
                f"Buffer {buffer.index} is an alias of buffer {buffer.alias}, "
                f"which has no storage of its own on {chip.cores[core].name}.",
            )
        owners[buffer, core] = owner
    return owners


def _under(chip: Chip, tensors: Tensors, buffer: Buffer, sizes: dict[int, int]) -> l1.Blocks:
    """The blocks of the tensor that a buffer lies over, once they are known to be large enough."""
    assert buffer.tensor
    blocks = tensors.storage(buffer.tensor).blocks
    for core, size in sizes.items():
        held = blocks[core].size if core in blocks else 0
        if size > held:
            raise InputError(
                "bad_buffer",
                f"Buffer {buffer.index} takes {size:,} bytes on {chip.cores[core].name}, "
                f"where {buffer.tensor.name} has {held:,}.",
            )
    return blocks


def _find_words(chip: Chip) -> int:
    taken = {loaded.words_address for loaded in chip.programs}
    # Address 0 is left unused, so that a null pointer is not a semaphore.
    address = next(a for a in count(WORDS_BYTES, WORDS_BYTES) if a not in taken)
    if address + WORDS_BYTES > chip.spec.l1_reserved_bytes:
        raise InputError(
            "l1_overflow",
            f"l1_reserved_bytes has room for the semaphores of only {len(taken)} programs.",
        )
    return address
