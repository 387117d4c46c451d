"""What to try next. Each sentence is given only when the run's own figures support it."""

from collections.abc import Callable, Iterator

import numpy as np

from tilesim.quantities import byte_size, counted
from tilesim.trace.container import Column
from tilesim.trace.evidence import SATURATED, TURNS_MATTER, Evidence
from tilesim.trace.model import WORK
from tilesim.trace.schema import BARRIERS, NONE, READER, WRITER, Kind
from tilesim.trace.traffic import link_name, sums

_MATTERS = 0.2  # of the critical path
_LATENCY_MATTERS = 0.1  # less, since batching removes nearly all of it
_LOPSIDED = 0.8  # of the traffic
_REREAD = 1.5  # times over
_UNEVEN = 1.5  # times the mean
_BUSY_LINK = 0.6  # of the time
_REPEATED = 4  # times, before a call counts as a habit
_FEW_TRANSFERS = 16  # to a barrier
_BARRIERS_OF = {Kind.READ: ("read",), Kind.ATOMIC: ("atomic",)}

Advice = Iterator[str]


def advise(evidence: Evidence) -> list[dict[str, str]]:
    """Advice on the run's bound, and then on whatever else takes much of its time."""
    limits = evidence.limits
    others = [name for name in sorted(limits, key=lambda name: -limits[name]) if name != "launch"]
    causes = [
        evidence.bound,
        "buffer",
        *(name for name in others if limits[name] >= _MATTERS * evidence.running),
    ]
    if limits["latency"] >= _LATENCY_MATTERS * evidence.running:
        causes.append("latency")
    if limits["launch"] >= _MATTERS * evidence.trace.cycles:
        causes.append("launch")
    advice = {text: cause for cause in causes[::-1] for text in _ADVISERS[cause](evidence)}
    return [
        {"cause": advice[text], "text": text}
        for text in sorted(advice, key=lambda t: causes.index(advice[t]))
    ]


def _on_buffers(evidence: Evidence) -> Advice:
    doing = {READER: "reading", WRITER: "writing"}
    for turns in evidence.turns:
        if (saving := evidence.saving(turns)) < TURNS_MATTER * evidence.running:
            continue
        first, second = (doing.get(role, "computing") for role in (turns.producer, turns.consumer))
        sides = "packing and unpacking" if first == second == "computing" else f"{first} and {second}"
        for buffer, wanted in turns.full.values():
            size = "one page" if buffer.pages == 1 else f"{buffer.pages} pages"
            if buffer.pages >= 2 * wanted:
                problem = f"has {size} and keeps filling up, so {sides} take turns"
            else:
                filled = "" if buffer.pages == 1 else f" and is filled {wanted} at a time"
                problem = f"has {size}{filled}, so {sides} never overlap"
            pages = 2 * (buffer.pages if buffer.pages >= 2 * wanted else wanted)
            yield (
                f"B{str(buffer)[1:]} {problem}. "
                f"Give it {pages} pages: overlap can save up to {saving:,} cycles."
            )


def _on_dram(evidence: Evidence) -> Advice:
    loads = evidence.bank_bytes
    if not loads.any():
        return
    yield from _on_filling(evidence)
    if is_uneven := loads.max() > _UNEVEN * loads.mean():
        yield (
            f"DRAM bank {loads.argmax()} carries {loads.max() / loads.sum():.0%} of the DRAM traffic, "
            f"and there are {len(loads)} banks. "
            "Spread the accesses: consecutive pages of a tensor lie in different banks."
        )
    if (times := _times_read(evidence)) >= _REREAD:
        yield _on_rereading(times)
    elif not is_uneven:
        yield (
            f"The run moves {byte_size(loads.sum())} to and from DRAM, and reads little of it twice. "
            "Move fewer bytes: use a smaller format such as bfloat8_b, or keep tensors in L1."
        )


def _on_rereading(times: float) -> str:
    return (
        f"Each byte that is read from DRAM is read {times:,.1f} times. "
        "Read it once, and keep it in L1 or multicast it to the cores that share it."
    )


def _times_read(evidence: Evidence) -> float:
    transfers = evidence.trace.transfers
    reads = transfers.is_dram & transfers.is_read & transfers.is_booked
    sizes = transfers.size[reads]
    _, distinct = np.unique(
        transfers.peer[reads] * 2**42 + transfers.remote_address[reads], return_index=True
    )
    return float(sizes.sum() / max(1, sizes[distinct].sum()))


def _on_links(evidence: Evidence) -> Advice:
    trace, transfers = evidence.trace, evidence.trace.transfers
    if not evidence.link_bytes:
        return
    yield from _on_filling(evidence)
    ((link, load),) = evidence.link_bytes.most_common(1)
    elsewhere = max((size for other, size in evidence.link_bytes.items() if other.noc != link.noc), default=0)
    busy = load / trace.device.link_bytes / evidence.running
    has_spare_dram = evidence.bank_cycles.max(initial=0) < SATURATED * evidence.running
    if busy >= _BUSY_LINK and elsewhere < (1 - _LOPSIDED) * load and has_spare_dram:
        yield (
            f"The link {link_name(trace, link)} is busy for {busy:.0%} of the time that kernels run, "
            f"and NoC {1 - link.noc} is {'nearly ' if elsewhere else ''}idle. "
            f"Send half of the transfers with noc={1 - link.noc}."
        )
    if (times := _times_read(evidence)) >= _REREAD:
        yield _on_rereading(times)
    nodes = trace.device.core_count + trace.device.dram_banks
    for ends, others, verb, fix in (
        (transfers.source, transfers.target, "supplies", "Multicast what they share, or spread the data."),
        (transfers.target, transfers.source, "receives", "Combine the data on the way, as a tree does."),
    ):
        loads = sums(ends, transfers.size, nodes)
        hub = int(loads.argmax())
        partners = len(np.unique(others[(ends == hub) & ~transfers.is_dram]))
        if loads[hub] > _LOPSIDED * loads.sum() and partners > 2:
            share, name = loads[hub] / loads.sum(), trace.device.node_name(hub).capitalize()
            yield f"{name} {verb} {share:.0%} of all bytes, in exchanges with {partners} cores. {fix}"


def _on_filling(evidence: Evidence) -> Advice:
    """Transfers before the first arithmetic and after the last have nothing to hide behind."""
    trace, (events, _) = evidence.trace, evidence.on_path("math")
    if evidence.limits["math"] < _MATTERS * evidence.running or len(trace.where(Kind.LAUNCH)) != 1:
        return
    before = int(trace.end[events.min()] - trace.duration[events.min()]) - evidence.limits["launch"]
    after = trace.cycles - int(trace.end[events.max()])
    if before + after >= _MATTERS * evidence.running and len(events) >= _FEW_TRANSFERS:
        yield (
            f"Math waits {before:,} cycles for its first operands, and results take {after:,} more to leave "
            "once it is done. Nothing overlaps that traffic: keep those tensors in L1, or make them smaller."
        )


def _on_latency(evidence: Evidence) -> Advice:
    trace = evidence.trace
    events, cycles = evidence.on_path("latency")
    if not len(events):
        return
    worst = _costliest(trace.site, events, cycles)
    own = trace.lanes.of(trace.lane[worst])
    awaiting = [BARRIERS.index(name) for name in _BARRIERS_OF.get(trace.kind[worst], ("write", "flush"))]
    barriers = int(((trace.kind[own] == Kind.BARRIER) & np.isin(trace.a[own], awaiting)).sum())
    each = np.count_nonzero(trace.kind[own] == trace.kind[worst]) / max(1, barriers)
    if barriers >= _REPEATED and each < _FEW_TRANSFERS:
        yield (
            f"The kernel at {trace.site_of(worst)} waits for a round trip after every "
            f"{'transfer' if each <= 1 else f'{each:.2g} transfers'}. Issue more before each barrier, "
            "with the buffer pages to hold them."
        )


def _costliest(keys: Column, events: Column, cycles: Column) -> int:
    """An event with the key that has the most cycles."""
    _, examples, which = np.unique(keys[events], return_index=True, return_inverse=True)
    return int(events[examples[sums(which, cycles, len(examples)).argmax()]])


def _on_issue(evidence: Evidence) -> Advice:
    trace, (events, cycles) = evidence.trace, evidence.on_path("issue")
    if len(events) >= _REPEATED:
        site = trace.site_of(_costliest(trace.site, events, cycles))
        yield (
            f"Transfers average {byte_size(trace.c[events].mean())} and take {cycles.mean():.0f} cycles "
            f"each to issue, most at {site}. Make them fewer and larger."
        )


def _on_math(evidence: Evidence) -> Advice:
    trace, (events, cycles) = evidence.trace, evidence.on_path("math")
    if not len(events):
        return
    worst = _costliest(trace.a, events, cycles)
    starts = trace.lanes.of(trace.lane[worst])
    starts = starts[(trace.kind[starts] == Kind.START) & (starts < worst)]
    operation = trace.texts[trace.a[worst]]
    if trace.kind[worst] == Kind.COMPUTE and operation in ("matmul", "mul") and len(starts):
        fidelity = trace.texts[trace.tables["programs"]["fidelity"][trace.b[starts[-1]]]]
        if fidelity != "LoFi":
            yield (
                f"Most of the math is {operation} at {fidelity}. If the result can bear it, "
                f"lower math_fidelity to {'LoFi' if fidelity == 'HiFi2' else 'HiFi2'}."
            )
    yield from _on_sharing(evidence)


def _on_sharing(evidence: Evidence) -> Advice:
    device, work = evidence.trace.device, evidence.trace.activity_cycles[:, :, WORK].max(axis=1)
    used = np.count_nonzero(work)
    if used and work.max() > _UNEVEN * work.sum() / used:
        name, times = device.node_name(int(work.argmax())).capitalize(), work.max() * used / work.sum()
        yield f"{name} works {times:.1f} times as long as the average core. Share the work more evenly."
    elif 0 < used <= _LOPSIDED * device.core_count:
        yield f"The run uses {used} of {device.core_count} cores. Spread the work over more of them."


def _on_unpack(evidence: Evidence) -> Advice:
    trace, (events, cycles) = evidence.trace, evidence.on_path("unpack")
    is_unpacking = trace.kind[events] == Kind.UNPACK
    events, cycles = events[is_unpacking], cycles[is_unpacking]
    operations = {trace.texts[number] for number in np.unique(trace.a[events]).tolist()}
    if "matmul" in operations:
        yield (
            "The unpacker feeds matmul more slowly than it multiplies. Use matmul_block with more Dst tiles, "
            "which unpacks each operand once for several products, or a smaller format."
        )
    elif len(events):
        worst = _costliest(trace.site, events, cycles)
        operands = [trace.buffer(number) for number in (trace.b[worst], trace.c[worst]) if number != NONE]
        widest = max(operands, key=lambda buffer: buffer.page_bytes)
        fixes = []
        if np.isin(trace.a[trace.where(Kind.PACK)], (trace.b[worst], trace.c[worst])).any():
            fixes.append("Keep values in Dst from one step to the next.")
        if widest.format == "float32":
            fixes.append("Use bfloat16 there if the result can bear it: it has half the bytes to unpack.")
        if fixes:
            found = f"Most unpacking is of {widest.format} from {widest}, at {trace.site_of(worst)}."
            yield " ".join([found, *fixes])
    yield from _on_sharing(evidence)


def _on_pack(evidence: Evidence) -> Advice:
    events, cycles = evidence.on_path("pack")
    if len(events):
        buffer = evidence.trace.buffer(evidence.trace.a[_costliest(evidence.trace.a, events, cycles)])
        yield (
            f"Most packing is of {buffer.format} into {buffer}. "
            "Keep partial results in Dst, or pack a smaller format."
        )
    yield from _on_sharing(evidence)


def _on_line(limit: str, problem: str, fix: str) -> Callable[[Evidence], Advice]:
    def adviser(evidence: Evidence) -> Advice:
        events, cycles = evidence.on_path(limit)
        if (evidence.trace.site[events] != NONE).sum() >= _REPEATED:
            site, most = next((site, most) for site, most in evidence.by_line(events, cycles) if site)
            yield f"{problem} take {cycles.sum():,} cycles, {most:,} of them at {site}. {fix}"

    return adviser


def _on_launch(evidence: Evidence) -> Advice:
    trace, cycles = evidence.trace, evidence.limits["launch"]
    commands = len(trace.where(Kind.LAUNCH))
    if commands > 1:
        yield (
            f"Launches take {cycles:,} cycles, over {counted(commands, 'command')}. Fuse commands, "
            "or submit the next before waiting for the last, without exclusive, so that launches overlap."
        )
    elif commands and evidence.bound == "launch":
        yield f"The launch alone takes {cycles:,} cycles. Give the command more work to judge its kernels."


_ADVISERS: dict[str, Callable[[Evidence], Advice]] = {
    "buffer": _on_buffers,
    "dram": _on_dram,
    "link": _on_links,
    "latency": _on_latency,
    "issue": _on_issue,
    "unpack": _on_unpack,
    "math": _on_math,
    "pack": _on_pack,
    "synchronisation": _on_line("synchronisation", "Hand-overs and signals", "Move more data with each."),
    "scalar": _on_line(
        "scalar", "Loads, stores and scalar work", "Move that work to compute or to the host."
    ),
    "launch": _on_launch,
}
