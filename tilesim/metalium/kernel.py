"""A kernel in C++, written for TT-Metalium."""

import os
import struct
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from tilesim.api import Compute, Dataflow
from tilesim.engine.compute import Pipeline
from tilesim.engine.control import Chip, Command, Job, LoadedProgram
from tilesim.engine.memory import Core
from tilesim.engine.movers import Mover
from tilesim.errors import InputError
from tilesim.metalium.compute import ComputeExecution
from tilesim.metalium.execution import Launch, Numbering, Steps
from tilesim.metalium.image import Image
from tilesim.metalium.installation import find_installation
from tilesim.metalium.mover import BANK_ROW, MoverExecution
from tilesim.metalium.toolchain import Toolchain
from tilesim.metalium.unit import Settings, unit
from tilesim.outputs import protect
from tilesim.program import CompiledKernel, Group, Tensor

_IN_DRAM = 2  # among the flags of a TensorAccessor's arguments

toolchain = cache(Toolchain)


class CppKernel(CompiledKernel):
    """A C++ source file, which can stand wherever a Python kernel does. It is compiled when first submitted.

    `get_arg_val` reads the command's `args`, or what `runtime_args(*args)` makes of them. A float gives its
    bits, a tensor its address, and a list its items. Among `compile_time_args`, an interleaved tensor gives
    the two words of its `TensorAccessorArgs`. `noc` is 0 for a reader and 1 for a writer by default.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        *,
        defines: Mapping[str, object] | None = None,
        compile_time_args: Iterable[Any] = (),
        named_compile_time_args: Mapping[str, Any] | None = None,
        runtime_args: Callable[..., Iterable[Any]] | None = None,
        common_runtime_args: Iterable[Any] = (),
        noc: int | None = None,
        math_approx_mode: bool = False,
    ) -> None:
        path = _find(source, Path(sys._getframe(1).f_code.co_filename).parent)
        if noc not in (None, 0, 1):
            raise InputError("bad_program", f"There is no NoC {noc!r}: they are 0 and 1.")
        protect(path)
        named = {name: next(_words([value])) for name, value in (named_compile_time_args or {}).items()}
        constants = list(_words(compile_time_args, accessors=True))
        self._settings = Settings(
            path, dict(defines or {}), constants, named, math_approx_mode=math_approx_mode
        )
        self._noc = noc
        self._runtime_args = runtime_args
        self._common_runtime_args = list(_words(common_runtime_args))
        self._numbering: Numbering | None = None  # unless it is the logical one
        self._images: WeakKeyDictionary[LoadedProgram, dict[object, Image]] = WeakKeyDictionary()

    def __repr__(self) -> str:
        return f"CppKernel({self._settings.source.name!r})"

    def _job(
        self, chip: Chip, command: Command, unit: Mover | Pipeline, group: Group, args: Sequence[Any]
    ) -> Job:
        role, core = unit.caller.kernel, unit.caller.core
        image = self._image(chip, command.loaded, role, core)
        words = list(_words(self._runtime_args(*args) if self._runtime_args else args))
        width, height = chip.spec.grid
        numbering = self._numbering or Numbering(range(width), range(height), range(width * height))
        launch = Launch(image, words, self._common_runtime_args, numbering)

        def run(job: Job) -> Steps:
            if isinstance(unit, Pipeline):
                compute = Compute(chip, job, group)
                return compute._hosting(ComputeExecution(compute, launch).steps())
            return MoverExecution(Dataflow(chip, job, group), launch).steps()

        return Job(command, unit, image.sites[0], run, cuts_corners=True)

    def _image(self, chip: Chip, loaded: LoadedProgram, role: str, core: Core) -> Image:
        images, spec = self._images.setdefault(loaded, {}), chip.spec
        if role not in images:
            if max(*spec.grid, spec.dram_banks) > BANK_ROW or not spec.dram_banks:
                problem = (
                    f"C++ kernels need a device with DRAM, and at most {BANK_ROW} banks, rows and columns."
                )
                raise InputError("bad_program", problem)
            # One compilation serves every core, so it knows of the buffers on any, and of this core's first.
            everywhere = (*loaded.buffers, loaded.buffers[core.index])
            buffers = {index: buffer.description for each in everywhere for index, buffer in each.items()}
            settings = replace(self._settings, noc=int(role == "writer") if self._noc is None else self._noc)
            installation = find_installation()
            text = unit(settings, role, loaded.program, buffers, spec, standalone=not installation)
            images[role] = toolchain(installation, spec.architecture, role == "compute").image(
                settings.source, text
            )
        return images[role]


def _find(source: str | os.PathLike[str], callers_folder: Path) -> Path:
    paths = [(folder / Path(source).expanduser()).absolute() for folder in (Path(), callers_folder)]
    if installation := find_installation():
        paths.append(installation.source(str(source)))
    if found := next(filter(os.path.isfile, paths), None):
        return found
    problem = f"There is no kernel {source} in the current folder, or beside the Python file that names it"
    advice = "For one of Metalium's own, set TT_METAL_HOME to its checkout, or to the unzipped ttnn wheel."
    raise InputError(
        "no_such_kernel", f"{problem}, or in Metalium." if installation else f"{problem}. {advice}"
    )


def _words(values: Iterable[Any], accessors: bool = False) -> Iterator[int]:
    for value in values:
        if isinstance(value, Integral) and -(2**31) <= int(value) < 2**32:
            yield int(value) % 2**32
        elif isinstance(value, Real) and not isinstance(value, Integral):
            yield struct.unpack("<I", struct.pack("<f", value))[0]
        elif isinstance(value, Tensor) and not accessors:
            yield value.address
        elif isinstance(value, Tensor) and not value._is_sharded:
            yield from (_IN_DRAM if value.memory == "dram" else 0, value._page_stride)
        elif isinstance(value, Iterable) and not isinstance(value, str | Mapping):
            yield from _words(value, accessors)
        else:
            raise InputError(
                "bad_arguments", f"A C++ kernel's arguments are 32-bit words, and {value!r} gives none."
            )
