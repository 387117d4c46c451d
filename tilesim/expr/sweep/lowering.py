"""Decides whether nodes can be one sweep, and sizes its buffers."""

from dataclasses import replace

from tilesim.expr.chain import DstOverflowError
from tilesim.expr.graph import Node, Sides
from tilesim.expr.kernel import Memory
from tilesim.expr.slots import Slot, bytes_of
from tilesim.expr.sweep.division import divide
from tilesim.expr.sweep.kernels import SweepKernels
from tilesim.expr.sweep.passes import Pass, Passes
from tilesim.expr.sweep.steps import Evaluate
from tilesim.expr.target import Target, UnfitError
from tilesim.program import Program


class Sweep:
    """Element-wise nodes of one shape, its reductions along one axis, and nodes of their results."""

    def __init__(self, nodes: list[Node], outputs: list[Node], target: Target) -> None:
        self.nodes, self.outputs, self._target = nodes, outputs, target
        self._division = divide(nodes, _domain(nodes), target)
        self._spilled: set[Node] = set()
        self._passes = self._fit_l1()
        self.cores = target.device.cores[: self._division.cores]
        self.constants, self.packed = self._passes.constants, self._passes.packed

    def program(self, name: str, memory: Memory) -> Program:
        kernels = SweepKernels(self._passes, self._division, memory)
        return Program(
            name,
            reader=kernels.reader,
            compute=kernels.compute,
            writer=kernels.writer,
            buffers=[slot.buffer(self.cores) for slot in self._passes.slots.made],
            semaphores=[0] * len(self._passes.exchanges),
            fp32_dest_acc_en=True,
        )

    def schedule(self) -> list[str]:
        division, strip = self._division, "row" if self._division.axis else "column"
        lines = [
            f"each core takes up to {division.rounds} x {division.length} tiles, along a {strip} of tiles"
        ]
        if self._spilled:
            names = ", ".join(str(node) for node in self.nodes if node in self._spilled)
            lines.append(f"kept in L1 because Dst is full: {names}")
        for each in self._passes.passes:
            if body := self._lines(each):
                lines.append(
                    f"once for the {strip}:" if each.per_strip else f"for each {division.chunk} tiles:"
                )
                lines += [f"  {line}" for line in body]
        return lines

    def _lines(self, this_pass: Pass) -> list[str]:
        def named(slot: Slot) -> str:
            return slot.name + (" (resident)" if self._passes.lives[slot].is_resident else "")

        lines = [
            f"writer   send {each.outbox.name} to the {each.peers} cores that share these tiles"
            for each in this_pass.exchanges
        ]
        lines += [f"reader   read {named(stream.slot)}" for stream in this_pass.loads]
        for step in this_pass.steps:
            batch = min(step.chain.batch, self._division.chunk) if isinstance(step, Evaluate) else 1
            at_once = f", {batch} tiles in Dst at a time" if batch > 1 and not this_pass.per_strip else ""
            lines += [f"compute  {step.label}{at_once}", *(f"           {line}" for line in step.lines())]
        return lines + [f"writer   write {stream.use}" for stream in this_pass.stores]

    def _fit_l1(self) -> Passes:
        while True:
            passes = self._fit_dst()
            for prefetches in (True, False):
                needed = self._count_pages(passes, prefetches)
                if needed <= self._target.l1_bytes:
                    return passes
            if self._division.chunk == 1:
                raise UnfitError(
                    f"it would need {needed:,} bytes of L1, and {self._target.l1_bytes:,} are free"
                )
            self._division = replace(self._division, chunk=self._division.chunk // 2)

    def _fit_dst(self) -> Passes:
        while True:
            try:
                return Passes(self.nodes, self.outputs, self._spilled, self._division, self._target)
            except DstOverflowError as overflow:
                self._spilled.add(overflow.held)

    def _count_pages(self, passes: Passes, prefetches: bool) -> int:
        """Buffers that a dataflow kernel shares are doubled, so that it can work beside compute."""
        division = self._division
        shared = {stream.slot for each in passes.passes for stream in (*each.loads, *each.stores)}
        for slot, life in passes.lives.items():
            turns = division.rounds * (1 if life.per_strip or life.is_resident else division.chunks)
            copies = 2 if slot in shared and turns > 1 and (prefetches or not life.is_resident) else 1
            if not life.per_strip:
                slot.pages = copies * division.chunk * (division.chunks if life.is_resident else 1)
            elif slot in shared:
                slot.pages = copies
        return bytes_of(passes.slots.made)


def _domain(nodes: list[Node]) -> Sides:
    """The shape that is swept."""
    inside = set(nodes)
    reductions = [node for node in nodes if node.is_reduction]
    if len({(node.uses[0].sides, node.axis) for node in reductions}) > 1:
        raise UnfitError("it would reduce along two axes, or over two shapes")
    whole = reductions[0].uses[0].sides if reductions else nodes[-1].sides
    shapes = {whole, *(node.sides for node in reductions)}
    for node in nodes:
        for use in node.uses:
            if use.node in inside and use.transposed:
                raise UnfitError(f"{use.node} is needed transposed too, and other cores have those tiles")
    if any(node.sides not in shapes for node in nodes):
        raise UnfitError("a value would be computed again for every tile that it is broadcast to")
    return whole
