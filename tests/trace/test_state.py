"""The state that a trace gives at each event is the engine's own at that moment."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tilesim as ts
from tests.trace import scenarios
from tilesim.engine import buffers, compute, control, noc
from tilesim.engine.time import Observers, Operation, Print, Stall, locate, observes
from tilesim.trace.causes import find_causes
from tilesim.trace.schema import LANES, NONE, ROLES, WAITS, Kind
from tilesim.trace.state import History


class Witness:
    """Looks into the engine itself: at each processor's event, and at the end of some cycles."""

    def __init__(self):
        self.moments, self.probes, self.transfers, self.done, self.written = [], [], [], {}, {}

    @observes(control.Opened)
    def opened(self, event):
        self.timeline = event.chip.timeline

    @observes(Operation, Stall)
    def look(self, processor, event):
        core, changes = processor.core.index, {}
        match event:
            case compute.Meet() | compute.SetAccumulation():
                return
            case Print(processors=waiting) if waiting:
                return
            case buffers.PushBack(buffer=buffer):
                changes["pushing", core, buffer.address, buffer.index] = buffer.pushed
            case buffers.PopFront(buffer=buffer):
                changes["popping", core, buffer.address, buffer.index] = buffer.popped
            case noc.Transfer():
                self.transfers.append((processor.now, event))
            case compute.AcquireDst() | compute.MatrixStep() | compute.VectorStep() | compute.CommitDst():
                half = event.registers.math_half
                written = sum(1 << tile for tile, kind in enumerate(half.values._kinds) if kind)
                self.written[half] = written
                changes["dst", core, half] = (
                    "ready" if isinstance(event, compute.CommitDst) else "math",
                    written,
                )
            case compute.TakeDst(registers=registers):
                changes["dst", core, registers.pack_half] = "pack", self.written[registers.pack_half]
            case compute.ReleaseDst(registers=registers):
                changes["dst", core, registers.pack_half] = None
        lane = core * LANES + ROLES.index(processor.role)
        for later in reversed(range(event.tiles if isinstance(event, compute.Pack) else 1)):
            cycle = processor.now - later * getattr(event, "tile_cycles", 0)
            self.moments.append((cycle, lane, locate(*processor.site).line, changes))

    @observes(noc.Itinerary)
    def finished(self, times):
        self.done[times.number] = times.done

    @observes(control.events.CommandStarted)
    def command_started(self, event):
        self.timeline.call_at(event.command.start + 1, lambda: self.probe(event.command))

    def probe(self, command):
        now, first = self.timeline.now, command.loaded.words_address
        if command.ended.triggered:
            return
        for core in command.cores:
            words = np.frombuffer(core.read(first, 1024, now), "<u4")[::4].tolist()
            self.probes.append((now, core.index, first, words, list(core.allocator.blocks)))
        self.timeline.call_at(now + 311, lambda: self.probe(command))


def check_against_the_engine(record, scenario, **options):
    witness = Witness()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tilesim.host.simulation.Observers", lambda observers: Observers([*observers, witness]))
        trace = record(scenario, **options)
    history, state = History(trace), {}
    events = np.flatnonzero(trace.on_processor).tolist()
    moments = sorted(witness.moments, key=lambda moment: moment[0])
    for event, (cycle, lane, line, changes) in zip(events, moments, strict=True):
        state |= changes
        assert (trace.end[event], trace.lane[event], trace.site_of(event).line) == (cycle, lane, line)
        core = lane // LANES
        if changes or event % 16 == 0:
            assert history.doing(lane, event - 1) == event
            for fill in history.buffers(core, event):
                place = core, fill.buffer.address, fill.buffer.slot
                assert (fill.pushed, fill.popped) == tuple(
                    state.get((k, *place), 0) for k in ("pushing", "popping")
                )
            held = [(half.holder, half.written) for half in history.dst(core, event) if half.holder != "free"]
            assert sorted(held) == sorted(v for key, v in state.items() if key[:2] == ("dst", core) and v)

    assert witness.probes
    for cycle, core, first, words, blocks in witness.probes:
        event = trace.event_at(cycle)
        shown = {word.address: word.value for word in history.words(core, event)}
        assert [shown.get(first + 16 * number, 0) for number in range(len(words))] == words
        assert history.l1_blocks(core, event) == blocks
        flying = [
            (witness.done[transfer.number], transfer.size)
            for issued, transfer in witness.transfers
            if issued <= cycle < witness.done[transfer.number]
            and core
            in (transfer.port.processor.core.index, transfer.peer.index, *getattr(transfer, "targets", ()))
        ]
        numbers = history.in_flight(core, event, cycle)
        assert sorted(
            zip(trace.transfers.done[numbers], trace.transfers.size[numbers], strict=True)
        ) == sorted(flying)

    for core, result in enumerate(trace.summary.cores):
        assert trace.ending.l1_peak_bytes[core] == result.l1_peak_bytes
        for role, spent in result.kernels.items():
            recorded = trace.activity_cycles[core, ROLES.index(role)].tolist()
            assert recorded[:-1] == [spent.get(name, 0) for name in (*WAITS, "work")]
    stalls = trace.where(Kind.STALL)
    assert (find_causes(trace)[stalls] != NONE).all()


quick = settings(
    max_examples=10,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@quick
@given(tiles=st.integers(1, 9), cores=st.integers(1, 3), pages=st.integers(1, 4), work=st.integers(0, 5))
def test_pipelines(record, tiles, cores, pages, work):
    check_against_the_engine(record, scenarios.relu, tiles=tiles, cores=cores, pages=pages, work=work)


@quick
@given(
    cores=st.integers(2, 6),
    delays=st.lists(st.integers(0, 900), min_size=1, max_size=3),
    rounds=st.integers(1, 3),
)
def test_semaphores(record, cores, delays, rounds):
    check_against_the_engine(record, scenarios.relay, cores=cores, delays=delays, rounds=rounds)


@pytest.mark.parametrize(
    "scenario",
    [
        scenarios.library("reduce", cores=7),
        scenarios.library("matmul", m=96, k=128, n=64, strategy="multicast", in0_block_w=1),
        scenarios.send,
    ],
)
def test_collectives_and_multicasts(record, scenario):
    check_against_the_engine(record, scenario)


def test_values_are_those_of_the_tensors(record):
    trace = record(scenarios.relu, tiles=5, cores=1, trace_values=True)
    x = np.random.default_rng(0).integers(-99, 100, (5, 32, 32))
    history = History(trace)
    given_, made = (fill.buffer for fill in history.buffers(0, int(trace.where(Kind.END)[0])))
    for page in range(5):
        assert (history.page_values(given_, page) == x[page]).all()
        assert (history.page_values(made, page) == np.maximum(x[page], 0)).all()
    assert history.page_values(made, 5) is None


def test_a_semaphore_filled_by_a_read(record):
    async def reader(k):
        if k.group.rank == 0:
            k.noc_async_read(k.get_noc_addr(1, 0, k.get_semaphore(1)), k.get_semaphore(0), 4)
            await k.noc_async_read_barrier()

    trace = record(lambda session: scenarios.launch(session, 2, reader=reader, semaphores=[0, 9]))
    assert [word.value for word in History(trace).words(0, int(trace.where(Kind.END)[0]))] == [9, 9]


def test_freed_memory_leaves_the_map(record):
    def scenario(session):
        session.tensor(np.zeros((32, 32)), memory="l1", name="brief").free()
        session.load(ts.Program("idle", buffers=[ts.Buffer(3, 1, "float32")]))

    history = History(record(scenario))
    labels = [[block.label for block in history.l1_blocks(0, event)] for event in range(4)]
    assert labels == [["brief"], [], ["buffer 3"], []]


def test_at_a_deadlock_every_increment_has_landed_and_nothing_is_in_flight(record):
    async def reader(k):
        k.noc_semaphore_inc(k.get_noc_addr(1, 0, k.get_semaphore(0)), 1)
        await k.noc_semaphore_wait(k.get_semaphore(1), 1)

    trace = record(lambda session: scenarios.launch(session, 1, reader=reader, semaphores=[0, 0]))
    history, cycle = History(trace), int(trace.end[trace.fault])
    assert trace.transfers.done[0] > cycle  # its acknowledgement
    assert [word.value for word in history.words(1, trace.fault)] == [1, 0]
    assert history.in_flight(0, trace.fault, cycle) == history.in_flight(1, trace.fault, cycle) == []
