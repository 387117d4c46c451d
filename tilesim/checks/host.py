"""What the host does: giving out memory, and ordering commands."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tilesim.checks.clocks import Clock, Vector, join, merge
from tilesim.checks.lanes import LaneTracking
from tilesim.checks.segments import Region
from tilesim.checks.shadow import Shadow
from tilesim.checks.state import State
from tilesim.engine.control import WORDS_BYTES, Command, Finish, LoadedProgram, Opened, Start, events
from tilesim.engine.time import Processor, observes
from tilesim.numerics import TILE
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


class HostChecks:
    def __init__(self, state: State, lanes: LaneTracking) -> None:
        self._state = state
        self._lanes = lanes
        self._tensors: dict[Tensor, list[tuple[Shadow, Region]]] = {}
        self._buffers: dict[LoadedProgram, list[tuple[Shadow, Region]]] = {}
        self._orders: dict[Command, _Order] = {}  # until the host has waited
        self._queued: defaultdict[int, list[_Order]] = defaultdict(list)  # on a core, since an exclusive one

    @observes(Opened)
    def attached(self, event: Opened) -> None:
        chip = event.chip
        self._state.attach(chip)
        self._known = self._state.nothing  # by the host

    @observes(events.TensorMade)
    def tensor_made(self, event: events.TensorMade) -> None:
        tensor, blocks, filled = event
        held = Counter(node for node, _ in tensor._homes)
        regions = self._tensors[tensor] = []
        # Interleaved pages get room for the fullest node's on every node, which is not all theirs.
        stride = min((blocks[node].size // pages for node, pages in held.items()), default=0)
        for node, pages in held.items():
            block, shadow = blocks[node], self._state.shadows[node]
            region = Region(
                block.address,
                block.address + pages * stride,
                tensor.name,
                tensor,
                stride * (not tensor._is_sharded),
            )
            shadow.allocate(region, filled)
            regions.append((shadow, region))
        if filled and tensor.layout == "tile" and any(size % TILE for size in (1, 1, *tensor.shape)[-2:]):
            self._lanes.padded(tensor)

    @observes(events.TensorRead)
    def tensor_read(self, event: events.TensorRead) -> None:
        tensor = event.tensor
        self._state.results.host_reads(self._tensors[tensor])

    @observes(events.TensorFreed)
    def tensor_freed(self, event: events.TensorFreed) -> None:
        tensor = event.tensor
        self._state.results.forget(tensor)
        for shadow, region in self._tensors.pop(tensor):
            shadow.free(region.start, region.end)

    @observes(events.ProgramLoaded)
    def program_loaded(self, event: events.ProgramLoaded) -> None:
        loaded = event.loaded
        regions = self._buffers[loaded] = []
        for core, shadow, buffers in zip(
            self._state.chip.cores, self._state.shadows, loaded.buffers, strict=False
        ):
            blocks = {block.address: block for block in core.allocator.blocks}
            for buffer in buffers.values():
                if buffer.description.alias is None and not buffer.description.tensor:
                    block = blocks[buffer.address]
                    sharing = (other for other in buffers.values() if other.address == buffer.address)
                    ignored = {code for other in sharing for code in other.description.ignore}
                    region = Region(block.address, block.address + block.size, block.label, ignored=ignored)
                    regions.append((shadow, region))
                    shadow.allocate(regions[-1][1], filled=False)

    @observes(events.ProgramStopped)
    def program_stopped(self, event: events.ProgramStopped) -> None:
        loaded = event.loaded
        for shadow, region in self._buffers.pop(loaded):
            shadow.free(region.start, region.end)
        words = range(loaded.words_address, loaded.words_address + WORDS_BYTES)
        for shadow in self._state.shadows:
            shadow.semaphores = {
                address: w for address, w in shadow.semaphores.items() if address not in words
            }
        for command in [command for command in self._orders if command.loaded is loaded]:
            self.host_waited(events.HostWaited(command))

    @observes(events.CommandSubmitted)
    def command_submitted(self, event: events.CommandSubmitted) -> None:
        command = event.command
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

    @observes(events.CommandStarted)
    def command_started(self, event: events.CommandStarted) -> None:
        command = event.command
        order = self._orders[command]
        for earlier in order.after_starts:
            order.start = join(order.start, earlier.start)
        for earlier in order.after_ends:
            assert earlier.end is not None
            order.start = join(order.start, earlier.end)
        order.after_starts, order.after_ends = set(), set()

    @observes(Start)
    def kernel_started(self, processor: Processor, start: Start) -> None:
        if processor.role != "math":
            actor = self._state.actor(processor)
            actor.job = start.job
            actor.learn(self._orders[start.job.command].start)

    @observes(Finish)
    def kernel_returned(self, processor: Processor, finish: Finish) -> None:
        if processor.role != "math":
            self._state.polls.review(self._state.actors[processor])
            self._orders[finish.job.command].returns.append(self._state.actors[processor].release())

    @observes(events.CommandEnded)
    def command_ended(self, event: events.CommandEnded) -> None:
        command = event.command
        order = self._orders[command]
        order.end, order.returns = merge(order.start, order.returns), []

    @observes(events.HostWaited)
    def host_waited(self, event: events.HostWaited) -> None:
        command = event.command
        for each in [command] if command else list(self._orders):
            if order := self._orders.pop(each, None):
                assert order.end is not None
                self._known = join(self._known, order.end)
                order.awaited = True
        self._state.results.review(command)
