"""Runs a trace's steps as reader and writer kernels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tilesim.api.roles import Dataflow
from tilesim.chip import Coordinates, DeviceSpec, load_device
from tilesim.engine.machine import Progress
from tilesim.errors import InputError
from tilesim.host.replay.events import read_recording
from tilesim.host.replay.layout import recognise
from tilesim.host.replay.steps import INCREMENT, MULTICAST, READ, WAIT, WRITE, Script, Step, script_of
from tilesim.host.session import Session
from tilesim.program import Buffer, Program, Tensor

# The profiler's own time between a barrier's two events: on a Wormhole they are 79 cycles apart when
# there is nothing to wait for. Half of it comes before the wait begins, and so may be hidden by it.
EMPTY_BARRIER_CYCLES = 79
_CYCLES_BEFORE_WAIT = 33

_CHIPS = ("wormhole", "blackhole")
_SCRATCH = 0


@dataclass(frozen=True)
class Replay:
    device: DeviceSpec
    recorded_on: str
    cycles: int  # predicted, from the first event to the last
    recorded_cycles: int
    cores: int
    transfers: int
    noc_bytes: int
    dram_bytes: int
    unknown_types: dict[str, int]
    not_predicted: dict[str, int]


def replay_trace(
    path: Path,
    device: DeviceSpec | None = None,
    *,
    recorded_on: DeviceSpec | None = None,
    trace: Path | None = None,
    progress: Progress | None = None,
) -> Replay:
    """Predict a trace on `device`, or on the chip that recorded it, which is recognised if not given."""
    recording = read_recording(path)
    chips = [recorded_on] if recorded_on else [*map(load_device, _CHIPS), *filter(None, [device])]
    layout = recognise(recording, chips)
    script = script_of(recording, layout)
    device = _large_enough(device or layout.chip, script)
    steps = [step for kernel in script.steps.values() for step in kernel]
    area = -(-max(1, *(step.size for step in steps)) // 64) * 64
    if area > device.l1_free_bytes:
        problem = f"has a transfer of {max(step.size for step in steps):,} bytes, more than a core can hold"
        raise InputError("bad_noc_trace", f"{path} {problem} ({device.l1_free_bytes:,}).")
    cores = sorted({core for core, _ in script.steps}, key=lambda core: core[::-1])
    player = _Player(
        script, max(0, EMPTY_BARRIER_CYCLES - _CYCLES_BEFORE_WAIT - device.dataflow.barrier_cycles)
    )
    # A trace has no addresses, so everything moves to and from one area, and there is nothing to check.
    with Session(device, values=False, checks=False, trace=trace, progress=progress) as session:
        banks = session.empty((device.dram_banks, area // 4), "float32", "row_major", name="banks")
        scratch = Buffer(index=_SCRATCH, pages=1, format="float32", page_bytes=area)
        run = session.load(Program("replay", reader=player.reader, writer=player.writer, buffers=[scratch]))
        result = run.wait(run.submit("replay", group=cores, args=[banks]))
    return Replay(
        device=device,
        recorded_on=layout.chip.name,
        cycles=player.last_event,
        recorded_cycles=script.recorded_cycles,
        cores=len(cores),
        transfers=sum(step.size > 0 for step in steps),
        noc_bytes=result.noc_bytes,
        dram_bytes=result.dram_bytes,
        unknown_types=dict(script.unknown_types),
        not_predicted=dict(script.not_predicted),
    )


def _large_enough(device: DeviceSpec, script: Script) -> DeviceSpec:
    """The device with a grid that holds every core in the trace, whose card may have had other rows off."""
    cores = {core for core, _ in script.steps}
    cores.update(core for steps in script.steps.values() for step in steps for core in step.cores)
    grid = tuple(max(size, *(core[axis] + 1 for core in cores)) for axis, size in enumerate(device.grid))
    return device if grid == device.grid else load_device(device, grid=grid)


class _Player:
    def __init__(self, script: Script, cycles_after_wait: int) -> None:
        self._steps = script.steps
        self._cycles_after_wait = cycles_after_wait
        self.last_event = 0

    async def reader(self, k: Dataflow, banks: Tensor) -> None:
        await self._play(k, self._steps.get((k.core, "reader"), []), banks)

    async def writer(self, k: Dataflow, banks: Tensor) -> None:
        await self._play(k, self._steps.get((k.core, "writer"), []), banks)

    async def _play(self, k: Dataflow, steps: Sequence[Step], banks: Tensor) -> None:
        began = event_at = k.now
        local = k.get_write_ptr(_SCRATCH)
        used: set[int] = set()
        for step in steps:
            if event_at + step.gap > k.now:  # the gap includes the last call's own cost
                k.spend(event_at + step.gap - k.now)
            event_at = k.now
            if step.action == WAIT:
                k.spend(_CYCLES_BEFORE_WAIT)
                for noc in [step.noc] if step.noc >= 0 else sorted(used) or [0]:
                    for barrier in step.barriers:
                        await getattr(k, barrier)(noc=noc)
                k.spend(self._cycles_after_wait)
            elif step.size:
                used.add(step.noc)
                _issue(k, step, local, banks)
        self.last_event = max(self.last_event, event_at - began)


def _issue(k: Dataflow, step: Step, local: int, banks: Tensor) -> None:
    if step.action == MULTICAST:
        _multicast(k, step, local, step.cores[0], step.cores[-1])
        return
    if step.cores:
        remote = k.get_noc_addr(*step.cores[0], local)
    else:
        remote = k.get_page_noc_addr(step.bank % banks.pages, banks)
    if step.action == READ:
        k.noc_async_read(remote, local, step.size, noc=step.noc)
    elif step.action == WRITE:
        k.noc_async_write(local, remote, step.size, noc=step.noc)
    elif step.action == INCREMENT:
        k.noc_semaphore_inc(remote, 1, noc=step.noc)


def _multicast(k: Dataflow, step: Step, local: int, first: Coordinates, last: Coordinates) -> None:
    """A trace does not say whether the sender was a receiver, so it is one only if nobody else is."""
    remote = k.get_noc_multicast_addr(*first, *last, local)
    if others := len(step.cores) - (k.core in step.cores):
        k.noc_async_write_multicast(local, remote, step.size, others, noc=step.noc)
    else:
        k.noc_async_write_multicast_loopback_src(local, remote, step.size, 1, noc=step.noc)
