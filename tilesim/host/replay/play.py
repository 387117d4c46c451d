"""Runs a trace's steps as reader and writer kernels."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tilesim.api import Dataflow
from tilesim.chip import Coordinates, DeviceSpec, load_device
from tilesim.engine.control import Progress
from tilesim.errors import InputError
from tilesim.host.replay.layout import Layout, recognise
from tilesim.host.replay.steps import EVERYTHING, INCREMENT, MULTICAST, READ, READS, WAIT, Script, Step
from tilesim.host.session import Session
from tilesim.program import Buffer, Program, Tensor
from tilesim.quantities import counted

# The profiler's own time between a barrier's two events: on a Wormhole they are 79 cycles apart when
# there is nothing to wait for. Half of it comes before the wait begins, and so may be hidden by it.
EMPTY_BARRIER_CYCLES = 79
_CYCLES_BEFORE_WAIT = 33
# The profiler counts a size in chunks of 32 bytes, with 8 bits or, in later versions, 12.
_SIZE_CAPS = (255 * 32, 4095 * 32)
_SCRATCH = 0


@dataclass(frozen=True)
class Replay:
    device: DeviceSpec
    recorded_on: str
    cycles: int  # predicted, from the first event to the last
    software_cycles: int  # those of them that are gaps kept from the recording
    is_lower_bound: bool
    recorded_cycles: int
    cores: int
    transfers: int
    noc_bytes: int
    dram_bytes: int
    unknown_types: dict[str, int]
    not_predicted: dict[str, int]
    notes: list[str]


class _Move(NamedTuple):
    """A step with its far end on any device: some logical cores, or a bank. With neither, nothing moves."""

    step: Step
    cores: tuple[Coordinates, ...] = ()
    bank: int | None = None

    @property
    def is_transfer(self) -> bool:
        return bool(self.cores) or self.bank is not None


def replay_trace(
    path: Path,
    device: DeviceSpec | None = None,
    *,
    recorded_on: DeviceSpec | None = None,
    mirrored: str | None = None,
    trace: Path | None = None,
    progress: Progress | None = None,
) -> Replay:
    """Predict a trace on `device`, or on the chip that recorded it, which is recognised if not given."""
    script = Script(path)
    layout = Layout(recorded_on, script, mirrored) if recorded_on else recognise(script, device, mirrored)
    moves = {}
    for (place, role), steps in script.steps.items():
        if place not in layout.cores:
            problem = (
                f"{place} is not a worker core of {layout.chip.name}. Places must be physical, on NoC 0."
            )
            raise script.recording.processors[place, role][0].error(problem)
        moves[layout.cores[place], role] = [_placed(step, layout, script) for step in steps]
    transfers = [move for each in moves.values() for move in each if move.is_transfer]
    blind = {processor: _back_to_back(each) for processor, each in moves.items() if _lacks_barriers(each)}
    issuers = sorted({core for core, _ in moves}, key=lambda core: core[::-1])

    # The card may have had other rows switched off, so the grid grows to hold every core in the trace.
    asked, used = device or layout.chip, {*issuers, *(core for move in transfers for core in move.cores)}
    grid = tuple(max(size, *(core[axis] + 1 for core in used)) for axis, size in enumerate(asked.grid))
    device = load_device(asked, grid=grid, die={"fused_columns": (), "fused_rows": ()})
    largest = max((move.step.size for move in transfers), default=1)
    area = -(-largest // 64) * 64
    if area > device.l1_free_bytes:
        problem = f"has a transfer of {largest:,} bytes, more than a core can hold"
        raise InputError("bad_noc_trace", f"{path} {problem} ({device.l1_free_bytes:,}).")

    player = _Player(
        moves | blind, max(0, EMPTY_BARRIER_CYCLES - _CYCLES_BEFORE_WAIT - device.dataflow.barrier_cycles)
    )
    # A trace has no addresses, so everything moves to and from one area, and there is nothing to check.
    with Session(device, values=False, checks=False, trace=trace, progress=progress) as session:
        banks = session.empty((device.dram_banks, area // 4), "float32", "row_major", name="banks")
        scratch = Buffer(index=_SCRATCH, pages=1, format="float32", page_bytes=area)
        run = session.load(Program("replay", reader=player.reader, writer=player.writer, buffers=[scratch]))
        result = run.wait(run.submit("replay", group=issuers, args=[banks]))
    cycles, software_cycles = max(player.endings)

    notes = [layout.remark, *_doubts(script, len(blind), is_copied=cycles == software_cycles)]
    if grid != asked.grid and asked is not layout.chip:
        notes.append("The grid was enlarged to {}x{}, to hold every core in the trace.".format(*grid))
    if any((move.bank or 0) >= device.dram_banks for move in transfers):
        notes.append(
            f"The trace uses more than {counted(device.dram_banks, 'bank')}, so its banks share them."
        )
    return Replay(
        device=device,
        recorded_on=layout.chip.name,
        cycles=cycles,
        software_cycles=software_cycles,
        is_lower_bound=bool(blind),
        recorded_cycles=script.recorded_cycles,
        cores=len(issuers),
        transfers=len(transfers),
        noc_bytes=result.noc_bytes,
        dram_bytes=result.dram_bytes,
        unknown_types=dict(script.unknown_types),
        not_predicted=dict(script.not_predicted),
        notes=list(filter(None, notes)),
    )


def _placed(step: Step, layout: Layout, script: Script) -> _Move:
    if step.action == MULTICAST:
        if cores := layout.cores_between(step.places[0], step.places[1], step.noc):
            return _Move(step, tuple(cores))
        script.not_predicted[f"{step.type} to no worker"] += 1
    elif step.places:
        place = layout.target(step.places[0], step.noc)
        if place in layout.cores:
            return _Move(step, (layout.cores[place],))
        if place in layout.banks and step.action != INCREMENT:
            return _Move(step, bank=layout.banks[place])
        script.not_predicted[f"{step.type} with {place}, which is no worker or bank"] += 1
    return _Move(step)


def _lacks_barriers(moves: list[_Move]) -> bool:
    actions = {move.step.action for move in moves if move.is_transfer} - {INCREMENT}
    barriers = {call for move in moves for call in move.step.barriers}
    return READS not in barriers if READ in actions else bool(actions) and not barriers


def _back_to_back(moves: list[_Move]) -> list[_Move]:
    """Where barriers were not recorded, any gap may be a wait, so none is kept and one barrier ends all."""
    rest = (move._replace(step=move.step._replace(gap=0)) for move in moves[1:])
    return [moves[0], *rest, _Move(Step(0, WAIT, barriers=EVERYTHING)), _Move(Step(0))]


def _doubts(script: Script, without_barriers: int, *, is_copied: bool) -> Iterator[str]:
    if without_barriers:
        yield (
            f"The barriers of {counted(without_barriers, 'processor')} are missing, so waits cannot be told "
            "from software time. The transfers were issued back to back, which gives a lower bound. Recent "
            "profilers record barriers only in their debug dump mode (TT_METAL_NOC_DEBUG_DUMP=1)."
        )
    if is_copied:
        yield "The last processor to end waits at no barrier, so its time is copied from the recording."
    sizes = [step.size for step in script.transfers()]
    if (largest := max(sizes, default=0)) in _SIZE_CAPS:
        yield (
            f"The trace has {counted(sizes.count(largest), 'transfer')} of {largest:,} bytes. Some profilers "
            "cap every larger size at that, so the bytes and cycles may be too few."
        )


class _Player:
    def __init__(self, moves: dict[tuple[Coordinates, str], list[_Move]], cycles_after_wait: int) -> None:
        self._moves = moves
        self._cycles_after_wait = cycles_after_wait
        self.endings: list[tuple[int, int]] = []  # of each processor: its last event, and its gaps in all

    async def reader(self, k: Dataflow, banks: Tensor) -> None:
        await self._play(k, self._moves.get((k.core, "reader"), []), banks)

    async def writer(self, k: Dataflow, banks: Tensor) -> None:
        await self._play(k, self._moves.get((k.core, "writer"), []), banks)

    async def _play(self, k: Dataflow, moves: list[_Move], banks: Tensor) -> None:
        began = event_at = k.now
        local = k.get_write_ptr(_SCRATCH)
        used: set[int] = set()
        for move in moves:
            step = move.step
            if event_at + step.gap > k.now:  # the gap includes the last call's own cost
                k.spend(event_at + step.gap - k.now)
            event_at = k.now
            if step.action == WAIT:
                k.spend(_CYCLES_BEFORE_WAIT)
                for noc in [step.noc] if step.noc >= 0 else sorted(used) or [0]:
                    for barrier in step.barriers:
                        await getattr(k, barrier)(noc=noc)
                k.spend(self._cycles_after_wait)
            elif move.is_transfer:
                used.add(step.noc)
                _issue(k, move, local, banks)
        self.endings.append((event_at - began, sum(move.step.gap for move in moves)))


def _issue(k: Dataflow, move: _Move, local: int, banks: Tensor) -> None:
    step, cores, bank = move
    # A trace does not say whether a multicast's sender received it too, so it does only if nobody else does.
    if step.action == MULTICAST and (others := len(cores) - (k.core in cores)):
        remote = k.get_noc_multicast_addr(*cores[0], *cores[-1], local)
        k.noc_async_write_multicast(local, remote, step.size, others, noc=step.noc)
        return
    remote = (
        k.get_noc_addr(*cores[0], local) if bank is None else k.get_page_noc_addr(bank % banks.pages, banks)
    )
    if step.action == READ:
        k.noc_async_read(remote, local, step.size, noc=step.noc)
    elif step.action == INCREMENT:
        k.noc_semaphore_inc(remote, 1, noc=step.noc)
    else:
        k.noc_async_write(local, remote, step.size, noc=step.noc)
