"""Decides whether nodes can be one tile-wise kernel, and sizes its buffers."""

from dataclasses import replace

from tilesim.expr.chain import DstOverflowError
from tilesim.expr.graph import Node, Sides
from tilesim.expr.kernel import REPEATED_BY_BROADCAST, Memory, compute_lines, refuse_inner_transposes
from tilesim.expr.slots import Slot, bytes_of
from tilesim.expr.target import Target, UnfitError
from tilesim.expr.tilewise.division import Division, divisions
from tilesim.expr.tilewise.exchange import SEMAPHORES
from tilesim.expr.tilewise.kernels import TilewiseKernels
from tilesim.expr.tilewise.passes import Pass, Passes
from tilesim.expr.tilewise.steps import Evaluate
from tilesim.program import Buffer, Program


class Tilewise:
    """Element-wise nodes of one shape, its reductions along one axis, and nodes of their results."""

    _division: Division
    _passes: Passes
    _prefetches: bool

    def __init__(self, nodes: list[Node], outputs: list[Node], target: Target) -> None:
        self.nodes, self.outputs, self._target = nodes, outputs, target
        self._spilled: set[Node] = set()
        self._fit_l1(divisions(nodes, outputs, _domain(nodes), target))
        self.cores = target.device.cores[: self._division.cores]
        self.constants, self.packed = self._passes.constants, self._passes.packed

    def program(self, name: str, memory: Memory) -> Program:
        kernels = TilewiseKernels(self._passes, self._division, memory, self._prefetches)
        return Program(
            name,
            reader=kernels.reader,
            compute=kernels.compute,
            writer=kernels.writer,
            buffers=[self._buffer(slot) for slot in self._passes.slots.made],
            semaphores=[0] * SEMAPHORES * len(self._passes.exchanges),
            fp32_dest_acc_en=True,
        )

    def schedule(self) -> list[str]:
        division, strip = self._division, "row" if self._division.axis else "column"
        lines = [f"each core takes up to {division.rounds}x{division.length} tiles, {strip} by {strip}"]
        if self._spilled:
            names = ", ".join(str(node) for node in self.nodes if node in self._spilled)
            lines.append(f"kept in L1 because Dst is full: {names}")
        for each in self._passes.passes:
            if body := self._lines(each):
                lines.append(
                    f"once for the {strip}:" if each.per_strip else f"for each {division.chunk}-tile chunk:"
                )
                lines += [f"  {line}" for line in body]
        return lines

    def _lines(self, this_pass: Pass) -> list[str]:
        def named(slot: Slot) -> str:
            return slot.name + (" (resident)" if self._passes.lives[slot].is_resident else "")

        lines = [
            f"reader   pool {each.outbox.name} among the {each.peers} cores that share these tiles"
            for each in this_pass.exchanges
        ]
        lines += [f"reader   read {named(stream.slot)}" for stream in this_pass.loads]
        for step in this_pass.steps:
            batch = min(step.chain.batch, self._division.chunk) if isinstance(step, Evaluate) else 1
            at_once = f", {batch} tiles in Dst at a time" if batch > 1 and not this_pass.per_strip else ""
            lines += compute_lines(step.label + at_once, step.lines())
        return lines + [f"writer   write {stream.use}" for stream in this_pass.stores]

    def _fit_l1(self, candidates: list[Division]) -> None:
        shortest = min(candidates, key=lambda division: division.length)
        smaller = [replace(shortest, chunk=chunk) for chunk in (4, 2, 1) if chunk < shortest.chunk]
        for self._division in candidates + smaller:
            self._passes = self._fit_dst()
            for self._prefetches in (True, False):
                needed = self._count_pages()
                if needed <= self._target.l1_bytes:
                    return
        raise UnfitError(f"it would need {needed:,} bytes of L1, and {self._target.l1_bytes:,} are free")

    def _fit_dst(self) -> Passes:
        while True:
            try:
                return Passes(self.nodes, self.outputs, self._spilled, self._division, self._target)
            except DstOverflowError as overflow:
                self._spilled.add(overflow.held)

    def _count_pages(self) -> int:
        """Buffers that a dataflow kernel shares are larger, so that it can work beside compute."""
        division, passes = self._division, self._passes
        shared = {stream.slot for each in passes.passes for stream in (*each.loads, *each.stores)}
        overlaps_units = self._prefetches and division.rounds > 1
        full_passes = sum(not each.per_strip for each in passes.passes)
        for slot, life in passes.lives.items():
            if life.is_resident:
                slot.pages = (
                    division.chunk * division.chunks * (2 if slot in shared and overlaps_units else 1)
                )
            elif slot not in shared:
                slot.pages = slot.pages if life.per_strip else division.chunk
            elif life.per_strip:
                slot.pages = min(2, division.rounds)
            elif overlaps_units and full_passes > 1:
                slot.pages = division.chunk * max(2, division.chunks)
            else:
                slot.pages = division.chunk * min(2, division.rounds * division.chunks)
        return bytes_of(passes.slots.made)

    def _buffer(self, slot: Slot) -> Buffer:
        """A resident buffer holds whole units, and the last peer's may have fewer chunks."""
        division, life = self._division, self._passes.lives.get(slot)
        if division.peers == 1 or not (life and life.is_resident):
            return slot.buffer(self.cores)
        chunks = [len(division.spans(division.units(rank)[0], False)) for rank in range(division.cores)]
        pages = [slot.pages // division.chunks * count for count in chunks]
        return slot.buffer(self.cores, dict(zip(self.cores, pages, strict=True)))


def _domain(nodes: list[Node]) -> Sides:
    """The shape that is swept."""
    reductions = [node for node in nodes if node.is_reduction]
    if len({(node.uses[0].sides, node.axis) for node in reductions}) > 1:
        raise UnfitError("it would reduce along two axes, or over two shapes")
    whole = reductions[0].uses[0].sides if reductions else nodes[-1].sides
    shapes = {whole, *(node.sides for node in reductions)}
    refuse_inner_transposes(nodes)
    if any(node.sides not in shapes for node in nodes):
        raise UnfitError(REPEATED_BY_BROADCAST)
    return whole
