"""Decides whether nodes can be one product's kernel, and chooses its blocks."""

from functools import partial

from tilesim import blocked
from tilesim.api import Compute, Dataflow
from tilesim.chip import Coordinates
from tilesim.errors import InputError
from tilesim.expr.constants import Constants
from tilesim.expr.graph import Node, Use
from tilesim.expr.ir import tiles_in
from tilesim.expr.kernel import Memory, compute_lines
from tilesim.expr.padding import Padding
from tilesim.expr.product.hooks import Epilogue, Prologue, share_of
from tilesim.expr.product.parts import separate
from tilesim.expr.slots import Slot, Slots, bytes_of
from tilesim.expr.target import Target, UnfitError
from tilesim.numerics import TILE, format_named
from tilesim.program import Program

_SCHEME_BUFFERS = 16, 24, 25


class FusedProduct:
    def __init__(self, nodes: list[Node], outputs: list[Node], target: Target) -> None:
        self.nodes, self.outputs, self._target = nodes, outputs, target
        parts, padding = separate(nodes, outputs), Padding(nodes)
        self._node, self._slots = parts.product, Slots(target, _SCHEME_BUFFERS)
        self._depth = self._node.uses[0].sides[1]
        self.constants = Constants(self._slots, target.plain_format)
        self.packed = [use.node for use in self._node.uses if use.node in nodes]

        shared = self._slots, self.constants, target
        self._prologues = [
            Prologue(chain, use, self._depth % TILE > 0 and not padding.is_zero(use.node), *shared)
            for chain, use in zip(parts.operands, self._node.uses, strict=True)
        ]
        [result] = outputs
        self._epilogue = Epilogue(
            [self._node, *parts.epilogue], Use(result), not padding.is_zero(result), *shared
        )
        self._plan = self._choose_blocks()
        self._require_gain()
        self.cores = self._plan.group.cores

    def program(self, name: str, memory: Memory) -> Program:
        plan, epilogue = self._plan, self._epilogue
        scheme = blocked.Product(
            plan,
            in0=self._prologues[0].operand(memory),
            in1=self._prologues[1].operand(memory),
            out=memory.tensors[self.outputs[0]],
            epilogue=partial(epilogue.finish, plan) if epilogue.chain.lines() else None,
            read_for_epilogue=partial(epilogue.read, plan, memory) if epilogue.feeds else None,
        )

        async def reader(k: Dataflow) -> None:
            if memory.masks and self._needs_masks(k.core):
                await self.constants.read_masks(k, memory.masks, scheme.reader_noc(k.core))
            await scheme.reader(k)

        async def compute(k: Compute) -> None:
            await self.constants.take(k, self._needs_masks(k.core))
            await scheme.compute(k)
            epilogue.pop(k, held=True)
            self.constants.release(k, self._needs_masks(k.core))

        return Program(
            name,
            reader=reader,
            compute=compute,
            writer=scheme.writer,
            buffers=[*scheme.buffers(), *(slot.buffer(self.cores) for slot in self._own_slots())],
            semaphores=scheme.semaphores,
            math_fidelity=self._target.math_fidelity,
            fp32_dest_acc_en=True,
        )

    def schedule(self) -> list[str]:
        plan, epilogue = self._plan, self._epilogue
        left, right = (", ".join(slot.name for slot in each.feeds.values()) for each in self._prologues)
        step = [f"reader   multicast {left} along its row", f"writer   multicast {right} down its column"]
        for each in self._prologues:
            if each.prepared:
                step += compute_lines(
                    each.label, [*each.chain.lines(), f"pack_tile(d0, {each.prepared.name})"]
                )
        step += compute_lines(
            f"{self._node} += matmul_block, {_by(plan.subblock)} tiles in Dst at a time", []
        )
        end = [
            f"reader   read {slot.name}{' (once)' * (use in epilogue.held)}"
            for use, slot in epilogue.feeds.items()
        ]
        if calls := epilogue.chain.lines():
            end += compute_lines(f"{epilogue.label}, with {self._node} in d0", calls)
        return [
            f"each core makes up to {_by(plan.per_core)} tiles, in blocks of {_by(plan.out_block)}",
            f"for each {plan.in0_block_w}-tile step of K:",
            *(f"  {line}" for line in step),
            "after the last step:",
            *(f"  {line}" for line in [*end, f"writer   write {self.outputs[0]}"]),
        ]

    def _choose_blocks(self) -> blocked.Plan:
        target, (m, n), (width, height) = self._target, self._node.tiles, self._target.device.grid
        self._epilogue.size_buffers((-(-m // height), -(-n // width)))
        in0, in1 = map(self._extra_bytes, self._prologues)
        try:
            plan = blocked.plan_product(
                target.device,
                (m, tiles_in(self._depth), n),
                format=target.format,
                math_fidelity=target.math_fidelity,
                fp32_dest_acc_en=True,
                dst_tiles=self._epilogue.chain.batch,
                l1_bytes=max(1, target.l1_bytes - bytes_of(self._own_slots())),
                extra_bytes=(in0, in1, 0),
            )
        except InputError:
            raise UnfitError(f"its blocks would not fit in {target.l1_bytes:,} bytes of L1") from None
        self._epilogue.size_buffers(plan.per_core)
        return plan

    def _extra_bytes(self, prologue: Prologue) -> int:
        """For each tile of a block, beyond the one double-buffered feed that the planner counts."""
        fed = sum(slot.tile_bytes for slot in prologue.feeds.values())
        prepared = prologue.prepared.tile_bytes if prologue.prepared else 0
        return 2 * max(0, fed - format_named(self._target.format).tile_bytes) + prepared

    def _require_gain(self) -> None:
        """Every core that multiplies a tile prepares it too, which only a cheap chain can afford."""
        plan, target = self._plan, self._target
        blocks = [-(-share // block) for share, block in zip(plan.per_core, plan.out_block, strict=True)]
        for axis, prologue in enumerate(self._prologues):
            cycles, tiles = target.tile_cycles(prologue.nodes), prologue.result.node.tile_count
            fused = cycles * plan.k * plan.per_core[axis] * blocks[1 - axis]
            alone = max(cycles * -(-tiles // target.device.core_count), target.dram_cycles(2 * tiles))
            if fused > alone + target.device.launch.command_cycles:
                raise UnfitError("every core that shares the operand would repeat it, which is slower")

    def _own_slots(self) -> list[Slot]:
        """Those that the scheme does not make buffers for."""
        theirs = {slot for prologue in self._prologues for slot in prologue.slots}
        return [slot for slot in self._slots.made if slot not in theirs]

    def _needs_masks(self, core: Coordinates) -> bool:
        rows, columns = share_of(self._plan, core)
        in_operands = any(prologue.chain.fill is not None for prologue in self._prologues)
        return in_operands or self.constants.are_masks_needed(rows[-1], columns[-1])


def _by(size: tuple[int, int]) -> str:
    return f"{size[0]}x{size[1]}"
