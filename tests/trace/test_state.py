"""The state that a trace gives at each event is the engine's own at that moment."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tilesim as ts
from tests.trace import scenarios
from tilesim.engine.observer import Observer, combine
from tilesim.engine.sites import line_of
from tilesim.trace.causes import find_causes
from tilesim.trace.schema import LANES, NONE, ROLES, WAITS, Kind
from tilesim.trace.state import History

LATE = 10**9  # a priority after every other in its cycle
HOOKS = """kernel_started kernel_returned stalled spent printed zone_marked reserved pushing waited popping
issued barrier_passed semaphore_set semaphore_waited loaded storing copying unpacking value_read
dst_acquired computed function_applied dst_committed dst_taken packing dst_released"""


class Witness(Observer):
    """Looks into the engine itself: at each processor's event, and at the end of some cycles."""

    def __init__(self):
        self.moments, self.probes, self.transfers, self.halves = [], [], [], {}
        for hook in HOOKS.split():
            setattr(self, hook, lambda *details, hook=hook: self.look(hook, *details))

    def attached(self, machine):
        self.machine = machine

    def look(self, hook, processor, *details):
        core, changes = processor.core.index, {}
        if hook in ("pushing", "popping"):
            buffer, pages = details
            count = buffer.pushed if hook == "pushing" else buffer.popped
            changes[hook, core, buffer.address, buffer.index] = count + pages
        elif hook == "issued":
            self.transfers.append((processor.now, details[0]))
        elif hook in ("dst_acquired", "computed", "function_applied", "dst_committed", "dst_taken"):
            half = processor.half
            holder = {"dst_committed": "ready", "dst_taken": "pack"}.get(hook, "math")
            changes["dst", core, half] = (
                holder,
                sum(1 << tile for tile, kind in enumerate(half.values._kinds) if kind),
            )
        elif hook == "dst_released":
            changes["dst", core, processor.half] = None
        lane = core * LANES + ROLES.index(processor.role)
        self.moments.append((processor.now, lane, line_of(processor.site), changes))

    def command_started(self, command):
        self.machine.clock.call_at(command.start, LATE, lambda: self.probe(command))

    def probe(self, command):
        clock, first = self.machine.clock, command.loaded.words_address
        if command.ended:
            return
        for core in command.cores:
            words = np.frombuffer(core.memory.read(first, 1024), "<u4")[::4].tolist()
            self.probes.append((clock.now, core.index, first, words, list(core.allocator.blocks)))
        clock.call_at(clock.now + 311, LATE, lambda: self.probe(command))


def check_against_the_engine(record, scenario, **options):
    witness = Witness()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tilesim.host.session.combine", lambda observers: combine([*observers, witness]))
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
            (transfer.done, transfer.size)
            for issued, transfer in witness.transfers
            if issued <= cycle < transfer.done
            and core in (transfer.issuer, transfer.peer, *getattr(transfer, "targets", ()))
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
