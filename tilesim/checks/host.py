"""What the host does: giving out memory, and ordering commands."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tilesim.checks.clocks import Clock, Vector, join, merge
from tilesim.checks.segments import Region
from tilesim.checks.shadow import Shadow
from tilesim.checks.state import WORDS_BYTES, State
from tilesim.engine.allocator import Block
from tilesim.engine.commands import Command, LoadedProgram
from tilesim.engine.machine import Machine
from tilesim.engine.observer import Observer
from tilesim.engine.processor import Processor
from tilesim.program import Tensor


@dataclass(eq=False)
class _Order:
    """What a command knows when it starts, and what knowing of its end would tell."""

    start: Vector
    after_starts: set["_Order"] = field(default_factory=set)
    after_ends: set["_Order"] = field(default_factory=set)
    returns: list[Clock] = field(default_factory=list)
    end: Vector | None = None
    awaited: bool = False


class HostChecks(Observer):
    def __init__(self, state: State) -> None:
        self._state = state
        self._tensors: dict[Tensor, list[tuple[Shadow, Region]]] = {}
        self._buffers: dict[LoadedProgram, list[tuple[Shadow, Region]]] = {}
        self._orders: dict[Command, _Order] = {}  # until the host has waited
        self._queued: defaultdict[int, list[_Order]] = defaultdict(list)  # on a core, since an exclusive one

    def attached(self, machine: Machine) -> None:
        self._state.attach(machine)
        self._known = self._state.nothing  # by the host

    def tensor_made(self, tensor: Tensor, blocks: dict[int, Block], filled: bool) -> None:
        held = Counter(node for node, _ in tensor._homes)
        regions = self._tensors[tensor] = []
        # Interleaved pages get room for the fullest node's on every node, which is not all theirs.
        stride = min((blocks[node].size // pages for node, pages in held.items()), default=0)
        for node, pages in held.items():
            block, shadow = blocks[node], self._state.shadows[node]
            region = Region(block.address, block.address + pages * stride, tensor.name, tensor)
            shadow.allocate(region, filled)
            regions.append((shadow, region))

    def tensor_read(self, tensor: Tensor) -> None:
        self._state.results.host_reads(self._tensors[tensor])

    def tensor_freed(self, tensor: Tensor, blocks: dict[int, Block]) -> None:
        self._state.results.forget(tensor)
        for shadow, region in self._tensors.pop(tensor):
            shadow.free(region.start, region.end)

    def program_loaded(self, loaded: LoadedProgram) -> None:
        regions = self._buffers[loaded] = []
        for core, shadow, buffers in zip(
            self._state.machine.cores, self._state.shadows, loaded.buffers, strict=False
        ):
            blocks = {block.address: block for block in core.allocator.blocks}
            for buffer in buffers.values():
                if buffer.description.alias is None and not buffer.description.tensor:
                    block = blocks[buffer.address]
                    regions.append((shadow, Region(block.address, block.address + block.size, block.label)))
                    shadow.allocate(regions[-1][1], filled=False)

    def program_stopped(self, loaded: LoadedProgram) -> None:
        for shadow, region in self._buffers.pop(loaded):
            shadow.free(region.start, region.end)
        words = range(loaded.words_address, loaded.words_address + WORDS_BYTES)
        for shadow in self._state.shadows:
            shadow.semaphores = {
                address: w for address, w in shadow.semaphores.items() if address not in words
            }
        for command in [command for command in self._orders if command.loaded is loaded]:
            self.host_waited(command)

    def command_submitted(self, command: Command) -> None:
        order = self._orders[command] = _Order(self._known)
        for core in command.cores:
            queued = self._queued[core.index]
            while queued and queued[-1].awaited:
                queued.pop()
            order.after_starts.update(queued[-1:])
            if command.exclusive:
                order.after_ends.update(queued)
                queued.clear()
            queued.append(order)

    def command_started(self, command: Command) -> None:
        order = self._orders[command]
        for earlier in order.after_starts:
            order.start = join(order.start, earlier.start)
        for earlier in order.after_ends:
            assert earlier.end is not None
            order.start = join(order.start, earlier.end)
        order.after_starts, order.after_ends = set(), set()

    def kernel_started(self, processor: Processor) -> None:
        if processor.role != "math":
            self._state.actor(processor).learn(self._orders[processor.job.command].start)

    def kernel_returned(self, processor: Processor) -> None:
        if processor.role != "math":
            self._orders[processor.job.command].returns.append(self._state.actors[processor].release())

    def command_ended(self, command: Command) -> None:
        order = self._orders[command]
        order.end, order.returns = merge(order.start, order.returns), []

    def host_waited(self, command: Command | None) -> None:
        for each in [command] if command else list(self._orders):
            if order := self._orders.pop(each, None):
                assert order.end is not None
                self._known = join(self._known, order.end)
                order.awaited = True
        self._state.results.review(command)
