"""A chain: element-wise nodes that are computed for one tile without leaving Dst."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tilesim.api import Compute
from tilesim.expr.constants import Constants
from tilesim.expr.graph import COPIES, Node, Sides, Use
from tilesim.expr.operations import BINARY, UNARY
from tilesim.expr.padding import filled_part
from tilesim.expr.slots import Slot
from tilesim.expr.target import DST_TILES, UnfitError

Position = tuple[int, int]  # a tile's row and column


class Call(NamedTuple):
    """One call of the kernel API."""

    name: str
    slots: tuple[Slot, ...]
    registers: tuple[int, ...]
    numbers: tuple[float, ...] = ()
    options: Mapping[str, str] = {}

    def __str__(self) -> str:
        words = [slot.name for slot in self.slots]
        words += [f"d{register}" for register in self.registers] + [f"{number:g}" for number in self.numbers]
        return f"{self.name}({', '.join(words + [f'{key}={value}' for key, value in self.options.items()])})"


class DstOverflowError(UnfitError):
    """`held` is the value that has lain in Dst for longest, and so is the best one to keep in L1 instead."""

    def __init__(self, held: Node) -> None:
        super().__init__(f"its chain would need more than Dst's {DST_TILES} tiles")
        self.held = held


@dataclass
class Chain:
    """The calls leave the result in register 0. Each tile in Dst has its own, and shares the others."""

    constants: Constants
    sides: Sides
    calls: list[Call] = field(default_factory=list)
    registers: int = 1
    fill: float | None = None

    def __post_init__(self) -> None:
        for call in self.calls:
            for slot in call.slots:
                slot.meets_matrix_unit |= call.name != "copy_tile"

    @property
    def slots(self) -> list[Slot]:
        return list(dict.fromkeys(slot for call in self.calls for slot in call.slots))

    @property
    def batch(self) -> int:
        """The tiles that Dst holds at once."""
        return DST_TILES + 1 - self.registers

    def pad_with(self, fill: float) -> None:
        self.constants.add_masks(self.sides)
        self.fill, self.registers = fill, max(self.registers, 3 if fill else 2)

    def run(self, k: Compute, positions: Sequence[Position], tiles_in: Mapping[Slot, Sequence[int]]) -> None:
        """Compute Dst tile i for the i-th position. Its operand in a slot is `tiles_in[slot][i]`."""
        spare = len(positions)
        for dst, position in enumerate(positions):
            registers = [dst, *range(spare, DST_TILES)]
            for name, slots, used, numbers, options in self.calls:
                tiles = [tiles_in[slot][dst] if slot in tiles_in else 0 for slot in slots]
                buffers = [slot.index for slot in slots]
                getattr(k, name)(*buffers, *tiles, *[registers[r] for r in used], *numbers, **options)
            if self.fill is not None:
                self.constants.mask(k, filled_part(self.sides, *position), dst, spare, self.fill)

    async def run_and_pack(
        self, k: Compute, positions: Sequence[Position], starts: Mapping[Slot, int], targets: Sequence[Slot]
    ) -> None:
        """Take a batch at a time through Dst, into reserved pages. Slots not in `starts` hold one tile."""
        for first in range(0, len(positions), self.batch):
            batch = positions[first : first + self.batch]
            await k.tile_regs_acquire()
            self.run(k, batch, {slot: range(at + first, at + len(positions)) for slot, at in starts.items()})
            k.tile_regs_commit()
            await k.tile_regs_wait()
            for target in targets:
                for dst in range(len(batch)):
                    k.pack_tile(dst, target.index)
            k.tile_regs_release()

    def lines(self) -> list[str]:
        masking = [] if self.fill is None else [f"at an edge, set the padding of d0 to {self.fill:g}"]
        return [*map(str, self.calls), *masking]


class ChainBuilder:
    """Chooses the calls and registers for `inside`. Every other operand comes from `slot_of` it.

    `gather(node, register)` gives the calls that fetch a reduction. A product is in register 0 already.
    """

    def __init__(
        self,
        inside: Iterable[Node],
        slot_of: Callable[[Use], Slot],
        constants: Constants,
        *,
        multiplies_exactly: bool = True,
        gather: Callable[[Node, int], list[Call]] | None = None,
    ) -> None:
        self._inside = set(inside)
        self._slot_of, self._constants, self._gather = slot_of, constants, gather
        self._on_matrix_unit = ("add", "sub", "mul") if multiplies_exactly else ("add", "sub")
        self._reads_left = Counter(
            use.node for node in self._inside if node.is_elementwise for use in node.uses
        )
        self._needs: dict[Node, int] = {}
        self._held = {node: 0 for node in self._inside if node.op == "matmul"}
        self._busy = set(self._held.values())
        self._calls: list[Call] = []
        self._registers = 1

    def build(self, result: Use) -> Chain:
        self._operand(result, result.sides)
        return Chain(self._constants, result.sides, self._calls, self._registers)

    def _compute(self, node: Node) -> None:
        if node in self._held:
            return
        if node.is_reduction:
            assert self._gather
            register = self._take()
            self._calls += self._gather(node, register)
        else:
            inner = [use.node for use in node.uses if use.node in self._inside]
            for operand in sorted(inner, key=self._need, reverse=True):
                self._compute(operand)
            register = self._binary(node) if node.op in BINARY else self._unary(node)
        self._held[node] = register

    def _need(self, node: Node) -> int:
        """Sethi and Ullman's count of registers. Taking the needier operand first keeps it low."""
        if node not in self._needs:
            needs = sorted(self._need(use.node) for use in node.uses if use.node in self._inside)
            self._needs[node] = max((need + 1 - order for order, need in enumerate(needs)), default=0)
        return self._needs[node]

    def _unary(self, node: Node, name: str = "", *numbers: float) -> int:
        register = self._operand(node.uses[0], node.sides)
        if self._finish_reading(node, [register]) != [register]:  # it is needed again, so work on a copy
            original, register = register, self._take()
            self._calls.append(Call("copy_dest_values", (), (original, register)))
        self._busy.add(register)
        if node.op not in COPIES:
            self._calls.append(
                Call(f"{node.op if node.op in UNARY else name}_tile", (), (register,), numbers)
            )
        return register

    def _binary(self, node: Node) -> int:
        op, (left, right) = node.op, node.operands
        if BINARY[op].commutes and (not isinstance(left, Use) or node.broadcasts(left)):
            left, right = right, left
        if BINARY[op].symbol and not isinstance(right, Use):
            return self._unary(node, f"{op}_unary", right)
        if op == "sub" and not isinstance(left, Use):
            return self._unary(node, "rsub_unary", left)
        if isinstance(left, Use) and isinstance(right, Use) and self._suits_matrix_unit(node, left, right):
            options = _broadcasting(right, node.sides)
            is_blank = not (self._calls or self._held)  # any later register may hold an earlier value
            name, register = f"{op}_tiles_bcast" if options else f"{op}_tiles", self._take()
            if op == "mul" and not is_blank:  # the matrix unit adds a product to what is there
                self._calls.append(Call("fill_tile", (), (register,), (0,)))
            self._calls.append(
                Call(name, (self._slot_of(left), self._slot_of(right)), (register,), (), options)
            )
            return register
        registers = [self._operand(operand, node.sides) for operand in (left, right)]
        self._finish_reading(node, registers)
        register = self._take()
        self._calls.append(Call(BINARY[op].call, (), (*registers, register)))
        return register

    def _suits_matrix_unit(self, node: Node, left: Use, right: Use) -> bool:
        """It is several times as fast as the vector unit, but reads only L1, and cuts float32 short."""
        return (
            node.op in self._on_matrix_unit
            and not node.broadcasts(left)
            and not any(use.node in self._inside or use.transposed for use in (left, right))
            and not any(self._slot_of(use).format == "float32" for use in (left, right))
        )

    def _operand(self, operand: Use | float, sides: Sides) -> int:
        """Bring an operand into a register."""
        if isinstance(operand, Use) and operand.node in self._inside:
            self._compute(operand.node)
            return self._held[operand.node]
        register = self._take()
        if not isinstance(operand, Use):
            call = Call("fill_tile", (), (register,), (operand,))
        elif options := _broadcasting(operand, sides):
            slots = self._constants.uniform(0), self._slot_of(operand)
            call = Call("add_tiles_bcast", slots, (register,), (), options)
        else:
            call = Call(
                "transpose_tile" if operand.transposed else "copy_tile",
                (self._slot_of(operand),),
                (register,),
            )
        self._calls.append(call)
        return register

    def _finish_reading(self, node: Node, registers: list[int]) -> list[int]:
        """Free those of a node's operand registers that nothing else will read, and return them."""
        for use in node.uses:
            self._reads_left[use.node] -= 1
            if not self._reads_left[use.node]:
                self._held.pop(use.node, None)
        freed = [register for register in registers if register not in self._held.values()]
        self._busy.difference_update(freed)
        return freed

    def _take(self) -> int:
        """Always the lowest, so that register 0 is never left empty and ends with the result."""
        register = min(set(range(DST_TILES + 1)) - self._busy)
        if register == DST_TILES:
            raise DstOverflowError(next(iter(self._held)))
        self._busy.add(register)
        self._registers = max(self._registers, register + 1)
        return register


def _broadcasting(use: Use, sides: Sides) -> dict[str, str]:
    repeats = use.sides[0] != sides[0], use.sides[1] != sides[1]
    dims = {(True, True): "scalar", (True, False): "row", (False, True): "col"}
    return {"dim": dims[repeats]} if any(repeats) else {}
