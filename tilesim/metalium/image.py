"""A compiled kernel: its instructions, its variables, and the line of C++ behind each instruction."""

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from numpy.typing import NDArray

from tilesim.engine.time import Place, Site, locate
from tilesim.metalium.cpu import CODE, PRIVATE, STACK_BYTES

Frame = tuple[str, int, str]  # a file, a line and a function


@dataclass(eq=False)
class Image:
    """A site is an image and an index into its `places`, of which the first is the start of the kernel."""

    code: NDArray[np.int32]  # as `cpu.run` takes it
    data: NDArray[np.uint8]  # what private memory starts with, above the stack
    symbols: dict[str, int]
    places: list[Place]

    @cached_property
    def sites(self) -> list[Site]:
        return [(self, index) for index in range(len(self.places))]

    def text(self, address: int) -> str:
        """A string constant."""
        start = max(address - PRIVATE - STACK_BYTES, 0)
        return self.data[start : start + 4096].tobytes().partition(b"\0")[0].decode(errors="replace")

    def save(self, file: IO[bytes]) -> None:
        np.savez(file, code=self.code, data=self.data, tables=json.dumps([self.symbols, self.places]))

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            symbols, places = json.loads(arrays["tables"].item())
            return cls(arrays["code"], arrays["data"], symbols, [Place(*place) for place in places])


@locate.register
def _locate_in_cpp(image: Image, index: int) -> Place:
    return image.places[index]


def read_elf(
    path: Path, source: Path, is_api: Callable[[str], bool], is_free: Callable[[str], bool]
) -> Image:
    """An instruction's site is its innermost line that is not in the API. A free file's cost nothing."""
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as file:
        elf: Any = ELFFile(file)
        words = np.frombuffer(elf.get_section_by_name(".text").data(), "<i4")
        data = np.frombuffer(elf.get_section_by_name(".data").data(), np.uint8)
        table = list(elf.get_section_by_name(".symtab").iter_symbols())
        stacks = _stacks(elf.get_dwarf_info(), len(words))
    symbols = {each.name: each["st_value"] for each in table if each["st_info"]["bind"] == "STB_GLOBAL"}

    own = {stack: tuple(f for f in stack if f[1] and not is_api(f[0])) for stack in dict.fromkeys(stacks)}
    lines: dict[tuple[str, str], list[int]] = {}
    for name, line, function in {frame for stack in own.values() for frame in stack}:
        lines.setdefault((name, function), []).append(line)
    start = min(lines.get((str(source), "kernel_main"), [1]))
    indices: dict[tuple[Frame, ...], int] = {((str(source), start, "kernel_main"),): 0}
    rows = {
        stack: (
            indices.setdefault(frames, len(indices)) if frames else -1,
            not (stack and is_free(stack[0][0])),
        )
        for stack, frames in own.items()
    }
    places = []
    for (name, line, function), *callers in indices:
        span = lines.get((name, function), [line])
        called_from = ", from ".join(f"{name}:{line}" for name, line, _ in callers)
        places.append(Place(name, line, function, min(span), max(span), called_from))
    return Image(
        np.column_stack([words, [rows[stack] for stack in stacks]]).astype(np.int32), data, symbols, places
    )


def _stacks(dwarf: Any, instructions: int) -> list[tuple[Frame, ...]]:
    """For each instruction, its own line and then those of the inlined calls that led to it."""
    unit = next(dwarf.iter_CUs())  # any others are the compiler's routines for arithmetic
    program = dwarf.line_program_for_CU(unit)
    folders = [unit.get_top_DIE().attributes["DW_AT_comp_dir"].value, *program["include_directory"]]
    paths = (os.path.join(folders[0], folders[file.dir_index], file.name) for file in program["file_entry"])
    files = ["", *(os.path.normpath(os.fsdecode(path)) for path in paths)]

    def rows(start: int, end: int) -> range:
        return range((start - CODE) // 4, (end - CODE) // 4) if start >= CODE else range(0)

    scopes: list[tuple[str, tuple[Frame, ...]]] = [("", ())] * instructions

    def visit(entry: Any, function: str, callers: tuple[Frame, ...]) -> None:
        for child in entry.iter_children():
            fields = {name.removeprefix("DW_AT_"): each.value for name, each in child.attributes.items()}
            named = (
                child.get_DIE_from_attribute("DW_AT_abstract_origin")
                if "abstract_origin" in fields
                else child
            )
            name = named.attributes["DW_AT_name"].value.decode() if "DW_AT_name" in named.attributes else ""
            call = (
                ((files[fields["call_file"]], fields["call_line"], function),)
                if "call_file" in fields
                else ()
            )
            scope = name.partition("<")[0], call + callers
            for start, end in _ranges(dwarf, fields):
                for row in rows(start, end):
                    scopes[row] = scope
            visit(child, *scope)

    visit(unit.get_top_DIE(), "", ())
    stacks: list[tuple[Frame, ...]] = [()] * instructions
    for state, following in pairwise(entry.state for entry in program.get_entries() if entry.state):
        for row in () if state.end_sequence else rows(state.address, following.address):
            stacks[row] = ((files[state.file], state.line, scopes[row][0]), *scopes[row][1])
    return stacks


def _ranges(dwarf: Any, fields: dict[str, Any]) -> Iterator[tuple[int, int]]:
    if "high_pc" in fields:
        yield fields["low_pc"], fields["low_pc"] + fields["high_pc"]
    elif "ranges" in fields:
        # Each function has a section of its own, so these are addresses, and not offsets from a base.
        for each in dwarf.range_lists().get_range_list_at_offset(fields["ranges"]):
            yield each.begin_offset, each.end_offset
