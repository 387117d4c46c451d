"""The host's part in a workload on rows: its parameters, its tensors, its buffers and its one command."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt, field_validator

from tilesim.host.session import Session
from tilesim.numerics import format_named
from tilesim.program import Buffer, Program, Tensor
from tilesim.rowwise.rows import Rows
from tilesim.workload import params
from tilesim.workload.params import FloatFormat, MathFidelity

Memory = Literal["dram", "l1"]


class Params(params.Params):
    """What the workloads on rows have in common."""

    shape: tuple[PositiveInt, ...] = Field(default=(500, 300), min_length=1)
    """The input's shape. A core takes 32 rows at a time."""
    format: FloatFormat = "bfloat16"
    """The number format of the input. It cannot be float16."""
    output_format: FloatFormat | None = None
    """That of the result, if it is another."""
    memory: Memory = "dram"
    """Where the input's tiles are interleaved."""
    output_memory: Memory | None = None
    """The same for the result, if it is elsewhere."""
    shard_shape: tuple[PositiveInt, PositiveInt] | None = None
    """If given, each core instead holds this many rows and columns of the input and of the result."""
    cores: PositiveInt | None = None
    """The most cores that share an interleaved input."""
    math_fidelity: MathFidelity = "HiFi4"
    """How many bits a product multiplies."""
    fp32_dest_acc_en: bool = True
    """Whether Dst and the values between steps are float32, or else bfloat16."""

    @field_validator("format", "output_format")
    @classmethod
    def _goes_with_bfloat16(cls, format: str | None) -> str | None:
        if format == "float16":
            raise ValueError("the card cannot mix float16 with these kernels' bfloat16 constants.")
        return format


class Space(NamedTuple):
    """A buffer on every core that is used. For a tensor, it has its format, and lies over it if sharded."""

    cb: int
    name: str
    pages: int
    holds: Tensor | str | None = None  # or a format, which by default is Dst's
    unpack_to_dest: bool = False


class Launch:
    """Makes the output at once, so that a shape that the device cannot hold is refused before any work."""

    def __init__(self, session: Session, params: Params) -> None:
        self._session, self._params = session, params
        self.rows = Rows.plan(
            session.device, params.shape, params.fp32_dest_acc_en, params.cores, params.shard_shape
        )
        placement = self.rows.placement(params.output_memory or params.memory)
        self.out = session.empty(params.shape, params.output_format or params.format, **placement, name="out")
        self._sharded = [self.out] if self.rows.shard else []

    def input(self, draw: Callable[..., Any], name: str) -> tuple[NDArray[Any], Tensor]:
        """Values from `draw(size=)`, and a tensor of them in the input's format and place."""
        shape, placement = self._params.shape, self.rows.placement(self._params.memory)
        values = np.broadcast_to(draw(size=shape if self._session.values else ()), shape)
        tensor = self._session.tensor(values, self._params.format, **placement, name=name)
        self._sharded += [tensor] if self.rows.shard else []
        return values, tensor

    def run(
        self,
        name: str,
        kernels: ModuleType,
        spaces: Callable[[Rows], Iterable[Space]],
        *arguments: Any,
        semaphores: Sequence[int] = (),
    ) -> None:
        """Run the module's `reader`, `compute` and `writer` with the rows and the arguments.

        Cores give up holding whole rows if the buffers for that would take more L1 than is left.
        """
        session, rows = self._session, self.rows
        size = sum(space.pages * format_named(self._format(space)).tile_bytes for space in spaces(rows))
        self.rows = rows = replace(rows, resident=bool(rows.shard) or size <= session.l1_available_bytes)
        program = Program(
            name,
            reader=kernels.reader,
            compute=kernels.compute,
            writer=kernels.writer,
            buffers=[self._buffer(space) for space in spaces(rows) if space.pages],
            semaphores=semaphores,
            math_fidelity=self._params.math_fidelity,
            fp32_dest_acc_en=self._params.fp32_dest_acc_en,
        )
        loaded = session.load(program)
        loaded.wait(loaded.submit(name, group=rows.cores, args=[rows, *arguments]))
        loaded.stop()

    def _format(self, space: Space) -> str:
        if isinstance(space.holds, Tensor):
            return space.holds.format
        return space.holds or ("float32" if self._params.fp32_dest_acc_en else "bfloat16")

    def _buffer(self, space: Space) -> Buffer:
        buffer = partial(Buffer, space.cb, cores=self.rows.cores, name=space.name)
        if isinstance(space.holds, Tensor) and space.holds in self._sharded:
            return buffer(tensor=space.holds)
        format = self._format(space)
        return buffer(space.pages, format, unpack_to_dest=space.unpack_to_dest and format == "float32")
