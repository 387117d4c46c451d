"""A session's tensors: finding them room, and making, reading and freeing them."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any

from numpy.typing import NDArray

from tilesim import limits
from tilesim.chip import Coordinates
from tilesim.engine.control import Chip, events
from tilesim.engine.memory import Allocator, Block, find_room
from tilesim.errors import InputError, suggest
from tilesim.host import l1
from tilesim.host.banded import Banded
from tilesim.host.layout import Layout
from tilesim.host.storage import Pages, SkippedError, Storage
from tilesim.program import Tensor, list_cores

MEMORIES = ("dram", "l1")
L1_ALIGNMENT = 16

Shards = Mapping[Coordinates, Iterable[int]] | Mapping[int, Iterable[int]]  # by core, or by DRAM bank


class Tensors:
    def __init__(
        self, chip: Chip, finish_commands: Callable[[], None], show_warnings: Callable[[], None]
    ) -> None:
        self._show_warnings = show_warnings
        self._chip = chip
        self._finish_commands = finish_commands
        # Every bank gives a tensor the same addresses, and a NoC address has 32 bits for them.
        self._dram = Allocator(0, min(chip.spec.dram_bank_bytes, 2**32))
        self._storages: dict[Tensor, Storage] = {}
        self._last_read: dict[Tensor, int] = {}  # how many commands had been submitted by then
        self._made = 0

    def make(
        self,
        layout: Layout,
        array: NDArray[Any] | Banded | None,
        memory: str | None,
        shards: Shards | None,
        name: str | None,
        address: int | None = None,
    ) -> Tensor:
        memory = memory or ("dram" if shards is None else "l1")
        if memory not in MEMORIES:
            raise InputError("bad_tensor", f"There is no memory {memory!r}. {suggest(memory, MEMORIES)}")
        name = str(name or f"tensor {self._made}")
        chip = self._chip
        if memory == "dram" and not chip.banks:
            message = f'{chip.spec.name} has no DRAM for {name}. Give it memory="l1", or use another device.'
            raise InputError("dram_overflow", message)
        alignment = chip.spec.dram_read_alignment if memory == "dram" else L1_ALIGNMENT
        stride = -(-layout.page_bytes // alignment) * alignment
        limits.TENSOR_BYTES.check(layout.pages * stride, f"The size in bytes of {name}")

        pages = (
            self._deal(layout.pages, memory) if shards is None else self._shard(layout.pages, shards, memory)
        )
        most = max(map(len, pages.values()), default=0)
        if memory == "dram":
            blocks = self._allocate_dram(name, most * stride, address)
        else:
            # Interleaved pages lie at one address, so every core that holds any keeps room for the most.
            sizes = {core: (most if shards is None else len(held)) * stride for core, held in pages.items()}
            [blocks] = l1.allocate(chip, [l1.Request(name, sizes, address)], from_top=True)

        storage = Storage(chip.nodes, layout, stride, pages, blocks)
        skipped = not (chip.values or layout.format.is_integer)
        storage.clear(skipped=skipped)
        if array is not None and not skipped:
            try:
                storage.write(array)
            except BaseException:
                self._release(memory, blocks)
                raise

        addresses = {block.address for block in blocks.values()}
        tensor = Tensor(
            self,
            name=name,
            shape=layout.shape,
            padded=layout.padded,
            format=layout.format.name,
            layout=layout.name,
            memory=memory,
            page_bytes=layout.page_bytes,
            page_stride=stride,
            address=addresses.pop() if len(addresses) == 1 else None,
            homes=storage.homes,
            is_sharded=shards is not None,
        )
        self._made += 1
        self._storages[tensor] = storage
        chip.observers.tell(events.TensorMade(tensor, blocks, array is not None))
        return tensor

    def storage(self, tensor: Tensor) -> Storage:
        if tensor not in self._storages:
            raise InputError("bad_tensor", f"{tensor.name} has been freed, or belongs to another session.")
        return self._storages[tensor]

    def with_likely_causes(self, message: str) -> str:
        """The message of a fault or a wrong result, and any mismatch of formats that may lie behind it."""
        causes = [tensor._mismatch for tensor in self._storages if tensor._mismatch not in message]
        return "\n".join([message, *causes[:1]])

    def read(self, tensor: Tensor, rows: slice | None) -> NDArray[Any]:
        storage, wanted = self.storage(tensor), _rows_of(tensor, rows)
        self._finish_commands()
        # An observer goes over the whole tensor, which would be slow to repeat for every band.
        submitted = self._chip.dispatcher.submitted
        if self._last_read.get(tensor) != submitted:
            self._chip.observers.tell(events.TensorRead(tensor))
            self._last_read[tensor] = submitted
            self._show_warnings()
        try:
            array = storage.read(wanted)
        except SkippedError:
            raise InputError(
                "skipped_value", f"{tensor.name} came from floating-point data, which timing only skips."
            ) from None
        return array if tensor.shape else array.reshape(())

    def free(self, tensor: Tensor) -> None:
        blocks = self.storage(tensor).blocks
        for loaded in self._chip.programs:
            if any(buffer.tensor is tensor for buffer in loaded.program.buffers):
                raise InputError(
                    "bad_tensor", f"Stop '{loaded.program.name}' first: it lies over {tensor.name}."
                )
        self._finish_commands()
        self._chip.observers.tell(events.TensorFreed(tensor))
        self._release(tensor.memory, blocks)
        del self._storages[tensor]
        self._last_read.pop(tensor, None)
        tensor._homes = ()

    def _deal(self, pages: int, memory: str) -> Pages:
        nodes = self._chip.banks if memory == "dram" else self._chip.cores
        return {node.index: range(first, pages, len(nodes)) for first, node in enumerate(nodes[:pages])}

    def _shard(self, pages: int, shards: Shards, memory: str) -> Pages:
        if not isinstance(shards, Mapping) or not all(isinstance(s, Iterable) for s in shards.values()):
            raise InputError("bad_tensor", "`shards` maps each core to its pages, as in {(0, 0): [0, 1]}.")
        nodes = self._holders(list(shards), memory) if shards else []
        held = [list(listed) for listed in shards.values()]
        named = [page for own in held for page in own]
        if not all(isinstance(page, Integral) for page in named) or sorted(named) != list(range(pages)):
            raise InputError(
                "bad_tensor", f"`shards` must name each of the tensor's {pages} pages exactly once."
            )
        return {node: own for node, own in zip(nodes, held, strict=True) if own}

    def _holders(self, keys: list[Any], memory: str) -> list[int]:
        chip = self._chip
        if memory == "l1":
            return [chip.core_at[core].index for core in list_cores(keys, chip.spec, "`shards`")]
        if not all(isinstance(key, Integral) and key in range(len(chip.banks)) for key in keys):
            raise InputError(
                "bad_tensor",
                f"With memory='dram', the keys of `shards` are banks, from 0 to {len(chip.banks) - 1}. "
                "For shards on cores, leave `memory` out.",
            )
        return [chip.banks[key].index for key in keys]

    def _allocate_dram(self, name: str, size: int, wanted: int | None) -> l1.Blocks:
        if not size:
            return {}
        address = find_room(
            [self._dram], size, self._chip.spec.dram_read_alignment, from_top=False, at=wanted
        )
        if address is None:
            free = self._dram.end - self._dram.used
            room = f"{free:,} are free" if wanted is None else f"those at {wanted:,} are not free"
            raise InputError("dram_overflow", f"{name} needs {size:,} bytes of each DRAM bank; {room}.")
        block = Block(address, size, name)
        self._dram.take(block)
        for bank in self._chip.banks:
            bank.contents.grow(address + size, skipped=not self._chip.values)
        return {bank.index: block for bank in self._chip.banks}

    def _release(self, memory: str, blocks: l1.Blocks) -> None:
        if memory == "l1":
            l1.release(self._chip, blocks)
        else:
            for block in set(blocks.values()):
                self._dram.release(block)


def _rows_of(tensor: Tensor, rows: slice | None) -> range:
    if rows is None:
        return range(tensor.shape[0] if tensor.shape else 1)
    if not (tensor.shape and isinstance(rows, slice) and rows.step in (None, 1)):
        raise InputError(
            "bad_tensor", f"`read` takes a slice of {tensor.name}'s first axis, with no step, not {rows!r}."
        )
    start, stop, _ = rows.indices(tensor.shape[0])
    return range(start, max(start, stop))
