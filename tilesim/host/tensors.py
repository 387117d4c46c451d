"""Putting tensors in a device's memory, and reading them back."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim import limits
from tilesim.chip import Coordinates
from tilesim.engine.allocator import Allocator, Block, find_room
from tilesim.engine.machine import Machine
from tilesim.engine.memory import ALL_SKIPPED, Skipped
from tilesim.errors import InputError, suggest
from tilesim.host import l1
from tilesim.host.layout import Layout
from tilesim.program import Tensor, list_cores

MEMORIES = ("dram", "l1")
L1_ALIGNMENT = 16

Shards = Mapping[Coordinates, Iterable[int]]


class Stored(NamedTuple):
    layout: Layout
    stride: int  # from one page to the next on a node
    pages: Mapping[int, NDArray[np.intp]]  # that each node holds, in order
    blocks: l1.Blocks


class Tensors:
    def __init__(self, machine: Machine, finish_commands: Callable[[], None]) -> None:
        self._machine = machine
        self._finish_commands = finish_commands
        # Every bank gives a tensor the same addresses, and a NoC address has 32 bits for them.
        self._dram = Allocator(0, min(machine.spec.dram_bank_bytes, 2**32))
        self._stored: dict[Tensor, Stored] = {}
        self._made = 0

    def make(
        self, layout: Layout, array: NDArray[Any] | None, memory: str, shards: Shards | None, name: str | None
    ) -> Tensor:
        if memory not in MEMORIES:
            raise InputError("bad_tensor", f"There is no memory {memory!r}. {suggest(memory, MEMORIES)}")
        memory = memory if shards is None else "l1"
        name = name or f"tensor {self._made}"
        machine = self._machine
        alignment = machine.spec.dram_read_alignment if memory == "dram" else L1_ALIGNMENT
        stride = -(-layout.page_bytes // alignment) * alignment
        limits.TENSOR_BYTES.check(layout.pages * stride, f"The size in bytes of {name}")
        skipped = not (machine.values or layout.format.is_integer)
        data = None if array is None or skipped else layout.encode(array)

        pages = self._deal(layout.pages, memory) if shards is None else self._shard(layout.pages, shards)
        if memory == "dram":
            blocks = self._allocate_dram(name, max(map(len, pages.values()), default=0) * stride)
        else:
            # Interleaved pages lie at one address, so every core that holds any keeps room for the most.
            most = max(map(len, pages.values()), default=0)
            sizes = {core: (most if shards is None else len(held)) * stride for core, held in pages.items()}
            [blocks] = l1.allocate(machine, [l1.Request(name, sizes)], from_top=True)

        homes = [(0, 0)] * layout.pages
        for node, held in pages.items():
            for slot, page in enumerate(held.tolist()):
                homes[page] = node, blocks[node].address + slot * stride
        addresses = {block.address for block in blocks.values()}
        tensor = Tensor(
            self,
            name=name,
            shape=layout.shape,
            format=layout.format.name,
            layout=layout.name,
            memory=memory,
            page_bytes=layout.page_bytes,
            address=addresses.pop() if len(addresses) == 1 else None,
            homes=homes,
        )
        self._made += 1
        self._stored[tensor] = stored = Stored(layout, stride, pages, blocks)
        self._fill(stored, data, skipped)
        if machine.observer:
            machine.observer.tensor_made(tensor, blocks, array is not None)
        return tensor

    def stored(self, tensor: Tensor) -> Stored:
        if tensor not in self._stored:
            raise InputError("bad_tensor", f"{tensor.name} has been freed, or belongs to another session.")
        return self._stored[tensor]

    def with_likely_causes(self, message: str) -> str:
        """The message of a fault or a wrong result, and any mismatch of formats that may lie behind it."""
        causes = [tensor._mismatch for tensor in self._stored if tensor._mismatch not in message]
        return "\n".join([message, *causes[:1]])

    def read(self, tensor: Tensor) -> NDArray[Any]:
        layout, stride, pages, blocks = self.stored(tensor)
        self._finish_commands()
        if self._machine.observer:
            self._machine.observer.tensor_read(tensor)
        data = np.empty((layout.pages, layout.page_bytes), np.uint8)
        for node, held in pages.items():
            payload = self._machine.nodes[node].memory.read(blocks[node].address, len(held) * stride)
            if isinstance(payload, Skipped):
                if layout.format.is_integer:
                    raise InputError(
                        "skipped_value",
                        f"{tensor.name} came from floating-point data, which timing only skips.",
                    )
                return np.full(layout.shape, np.nan, np.float32)
            data[held] = np.frombuffer(payload, np.uint8).reshape(len(held), stride)[:, : layout.page_bytes]
        return layout.decode(data)

    def free(self, tensor: Tensor) -> None:
        blocks = self.stored(tensor).blocks
        for loaded in self._machine.programs:
            if any(buffer.tensor is tensor for buffer in loaded.program.buffers):
                raise InputError(
                    "bad_tensor", f"Stop '{loaded.program.name}' first: it lies over {tensor.name}."
                )
        self._finish_commands()
        if self._machine.observer:
            self._machine.observer.tensor_freed(tensor, blocks)
        if tensor.memory == "l1":
            l1.release(self._machine, blocks)
        else:
            for block in set(blocks.values()):
                self._dram.release(block)
        del self._stored[tensor]
        tensor._homes = ()

    def _deal(self, pages: int, memory: str) -> dict[int, NDArray[np.intp]]:
        nodes = self._machine.banks if memory == "dram" else self._machine.cores
        return {node.index: np.arange(first, pages, len(nodes)) for first, node in enumerate(nodes[:pages])}

    def _shard(self, pages: int, shards: Shards) -> dict[int, NDArray[np.intp]]:
        if not isinstance(shards, Mapping) or not all(isinstance(s, Iterable) for s in shards.values()):
            raise InputError("bad_tensor", "`shards` maps each core to its pages, as in {(0, 0): [0, 1]}.")
        cores = list_cores(list(shards), self._machine.spec, "`shards`") if shards else []
        held = [np.array(list(listed), np.intp) for listed in shards.values()]
        if not np.array_equal(np.sort(np.concatenate([np.arange(0), *held])), np.arange(pages)):
            raise InputError(
                "bad_tensor", f"`shards` must name each of the tensor's {pages} pages exactly once."
            )
        return {self._machine.core_at[core].index: h for core, h in zip(cores, held, strict=True) if len(h)}

    def _allocate_dram(self, name: str, size: int) -> l1.Blocks:
        if not size:
            return {}
        address = find_room([self._dram], size, self._machine.spec.dram_read_alignment, from_top=False)
        if address is None:
            free = self._dram.end - self._dram.used
            raise InputError(
                "dram_overflow", f"{name} needs {size:,} bytes of each DRAM bank; {free:,} are free."
            )
        block = Block(address, size, name)
        self._dram.take(block)
        for bank in self._machine.banks:
            bank.memory.grow(address + size)
        return {bank.index: block for bank in self._machine.banks}

    def _fill(self, stored: Stored, data: NDArray[np.uint8] | None, skipped: bool) -> None:
        for node, held in stored.pages.items():
            memory, address = self._machine.nodes[node].memory, stored.blocks[node].address
            size = len(held) * stored.stride
            if skipped:
                memory.write(address, size, ALL_SKIPPED)
                continue
            padded = np.zeros((len(held), stored.stride), np.uint8)
            if data is not None:
                padded[:, : data.shape[1]] = data[held]
            memory.write(address, size, padded.tobytes())
