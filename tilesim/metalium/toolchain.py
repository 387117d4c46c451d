"""Compiles a kernel for RISC-V with the clang in the ziglang package, and keeps what it has compiled."""

import hashlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import RLock

from tilesim.errors import InputError
from tilesim.metalium import lowest_layer
from tilesim.metalium.cpu import CODE, PRIVATE, STACK_BYTES
from tilesim.metalium.image import Image, read_elf
from tilesim.metalium.installation import Installation

_PACKAGE = Path(__file__).parent
_LIBRARIES = "libcxx/include", "include", "libc/include/riscv32-linux-musl", "libc/include/generic-musl"
_FLAGS = (
    *("--target=riscv32-unknown-elf", "-march=rv32im", "-mno-relax", "-std=c++20", "-O2", "-nostdinc"),
    *(
        "-fno-exceptions",
        "-fno-rtti",
        "-fno-threadsafe-statics",
        "-fno-use-cxa-atexit",
        "-ffunction-sections",
    ),
    # Keep a kernel's mistakes, and the lines that they are on, from being optimised away.
    *("-fno-strict-aliasing", "-fno-finite-loops", "-fno-delete-null-pointer-checks", "-fno-strict-return"),
    *("-gline-tables-only", "-gdwarf-4", "-mllvm", "-enable-tail-merge=false"),
    *("-Wno-everything", "-ferror-limit=5", "-fconstexpr-steps=100000000"),
    *("-D_LIBCPP_ABI_VERSION=1", "-D_LIBCPP_ABI_NAMESPACE=__1", "-D_LIBCPP_HAS_MUSL_LIBC=1"),
    "-D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
    "-D_LIBCPP_ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
    *("-D_LIBCPP_PSTL_BACKEND_SERIAL", "-D_GNU_SOURCE"),
)
_LAYOUT = f"""
MEMORY {{ code : ORIGIN = {CODE}, LENGTH = 1M  variables : ORIGIN = {PRIVATE + STACK_BYTES}, LENGTH = 1M }}
SECTIONS {{
  .text : {{ *(.text*) }} > code
  .data : {{
    __init_array_start = .; KEEP(*(.init_array*)) __init_array_end = .;
    *(.*rodata* .*data* .*bss*)
  }} > variables
}}
"""
_NO_METALIUM = "\nOnly the commonest calls are declared, since TT_METAL_HOME names no Metalium."
_MOST_SECONDS = 600
_making = RLock()


def zig(*arguments: str | Path, folder: Path) -> subprocess.CompletedProcess[str]:
    caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(folder))
    try:
        return subprocess.run(
            [zig_folder() / "zig", *arguments],
            cwd=folder,
            env=os.environ | caches,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_MOST_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise InputError("compile_error", f"The compiler had not finished after {_MOST_SECONDS} s.") from None


@cache
def zig_folder() -> Path:
    package = find_spec("ziglang")
    if not (package and package.origin and find_spec("elftools")):
        raise InputError("missing_extra", "C++ kernels need a compiler: pip install 'tilesim[metalium]'.")
    return Path(package.origin).parent


def cached(name: str, key: Iterable[object], make: Callable[[Path], None]) -> Path:
    """A folder in the user's cache, which `make` fills the first time. It appears whole or not at all."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "tilesim"
    folder = home / f"{name}-{_digest(repr([_own_version(), *key]).encode())}"
    if not folder.exists():
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            with TemporaryDirectory(dir=home) as scratch:
                draft = Path(scratch, "draft")
                draft.mkdir()
                make(draft)
                with suppress(OSError):  # another process may have been quicker
                    draft.rename(folder)
        except OSError as error:
            advice = "Set XDG_CACHE_HOME to a folder with room."
            raise InputError("cannot_write", f"Cannot write {home}: {error.strerror}. {advice}") from None
    return folder


class Toolchain:
    """For the compute kernels, or else the readers and writers, of one architecture."""

    def __init__(self, installation: Installation | None, architecture: str, is_compute: bool) -> None:
        self._key = installation, architecture, is_compute
        self._metalium = installation.include_folders(architecture) if installation else []
        self._api = [_PACKAGE, zig_folder()]
        self._free = [_PACKAGE]
        self._patches = lowest_layer.patches(installation) if installation and not is_compute else []
        if installation:
            metal = installation.root / "tt_metal"
            self._api += [metal / part for part in ("hw", "tt-llk", "api", "hostdevcommon")]
            self._free.append(metal / "hw/inc/api/compute")

    def image(self, source: Path, unit: str) -> Image:
        """Compile `unit`, which includes `source`. It is compiled again if a file that it read changes."""

        def compile_in(folder: Path) -> None:
            (folder / "unit.cpp").write_text(unit)
            self.compile(folder, source.parent, "-c", "-MMD", "unit.cpp")
            read = re.split(r"(?<!\\)\s+", (folder / "unit.d").read_text().replace("\\\n", "").strip())
            paths = [re.sub(r"\\([ #])|\$(\$)", r"\1\2", name) for name in read if os.path.isabs(name)]
            self._link(folder)
            api, free = (_is_under([*each, folder, self._headers]) for each in (self._api, self._free))
            image = read_elf(folder / "unit.elf", source, api, free)
            for scratch in folder.iterdir():
                scratch.unlink()
            (folder / "read.json").write_text(json.dumps({path: _digest_of(path) for path in paths}))
            with (folder / "image.npz").open("wb") as file:
                image.save(file)

        key = *self._key, self._headers, self._patches, unit
        folder = cached("kernel", key, compile_in)
        with suppress(Exception):  # a damaged entry is as good as a stale one
            read = json.loads((folder / "read.json").read_text())
            if all(_digest_of(path) == digest for path, digest in read.items()):
                return Image.load(folder / "image.npz")
        shutil.rmtree(folder, ignore_errors=True)
        return Image.load(cached("kernel", key, compile_in) / "image.npz")

    def compile(self, folder: Path, beside: Path, *arguments: str) -> None:
        includes = (f"-I{each}" for each in (self._headers, _PACKAGE / "include", beside, *self._metalium))
        precompiled = "-include-pch", self._precompiled / "layer.pch", "-Xclang", "-fno-validate-pch"
        patched = []
        for number, (path, old, new) in enumerate(self._patches):
            (folder / f"patched{number}").write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
            patched += ["-Xclang", "-remap-file", "-Xclang", f"{path};patched{number}"]
        result = zig("clang", *_flags(), *precompiled, *includes, *patched, *arguments, folder=folder)
        require(result, "" if self._metalium else _NO_METALIUM)

    @cached_property
    def _headers(self) -> Path:
        headers = lowest_layer.headers(*self._key)

        def write(folder: Path) -> None:
            for name, text in headers.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text)

        return cached("headers", headers.items(), write)

    @property
    def _precompiled(self) -> Path:
        def precompile(folder: Path) -> None:
            header = "-x", "c++-header", self._headers / "tilesim_layer.h", "-o", "layer.pch"
            require(zig("clang", *_flags(), f"-I{_PACKAGE / 'include'}", *header, folder=folder))

        with _making:
            return cached("precompiled", [self._headers], precompile)

    def _link(self, folder: Path) -> None:
        (folder / "layout.ld").write_text(_LAYOUT)
        command = "ld.lld", "-T", "layout.ld", "--gc-sections", "-o", "unit.elf", "unit.o"
        if zig(*command, folder=folder).returncode:
            with _making:
                routines = cached("arithmetic", [], _compile_arithmetic)
            require(zig(*command, routines / "routines.o", folder=folder))


def _compile_arithmetic(folder: Path) -> None:
    """The routines for floats and long division take some seconds to compile, and most kernels need none."""
    options = (
        "-target",
        "riscv32-freestanding",
        "-mcpu",
        "generic_rv32+m",
        "-OReleaseSmall",
        "-ffunction-sections",
    )
    with TemporaryDirectory() as scratch:
        source, output = zig_folder() / "lib/compiler_rt.zig", f"-femit-bin={folder / 'routines.o'}"
        require(zig("build-obj", source, *options, "-fno-compiler-rt", output, folder=Path(scratch)))


def _flags() -> list[str]:
    return [*_FLAGS, *(f"-isystem{zig_folder() / 'lib' / library}" for library in _LIBRARIES)]


def require(result: subprocess.CompletedProcess[str], advice: str = "") -> None:
    if result.returncode:
        said = re.sub(r"In file included from unit\.cpp:\d+:\n", "", result.stderr).strip()
        raise InputError("compile_error", f"The kernel does not compile.\n{said}{advice}")


def _is_under(folders: list[Path]) -> Callable[[str], bool]:
    prefixes = tuple(f"{os.path.normpath(folder)}{os.sep}" for folder in folders)
    return lambda file: file.startswith(prefixes)


@cache
def _own_version() -> object:
    """Everything of tilesim's and of the compiler's that a cached result depends on."""
    own = [*sorted((_PACKAGE / "include").rglob("*.h")), _PACKAGE / "image.py", Path(__file__)]
    compiler = next(zig_folder().glob("zig*")).stat()
    return (
        [_digest_of(path) for path in own],
        _PACKAGE,
        zig_folder(),
        compiler.st_size,
        compiler.st_mtime_ns,
        _LAYOUT,
    )


def _digest_of(path: str | Path) -> str:
    return _digest(Path(path).read_bytes())


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]
