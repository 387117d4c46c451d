"""The share of Metalium's kernel files that compile for Wormhole.

    python -m benchmarks.metalium.compiling [--sample N] [WORD]

A kernel's arguments and defines come from host code, which this does not have. So every name that it uses is
declared, every compile-time argument is 2 (or else 0), static assertions are dropped, and a macro that the
host should define is 1. It checks the syntax and the types, and makes no code.
"""

import argparse
import random
import re
from collections import Counter
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import tilesim as ts
from benchmarks.metalium import metalium
from tilesim.metalium.kernel import toolchain
from tilesim.metalium.unit import Bindings, Settings, entry_point, unit

METALIUM, SPEC = metalium(), ts.Session("wormhole").device
OPERATIONS = METALIUM.root / "ttnn"
BUFFERS = {index: ts.Buffer(index, 2, "bfloat16") for index in range(SPEC.max_buffers)}


@cache
def text_of(path):
    return re.sub(r"//.*|/\*(?s:.*?)\*/", "", path.read_text(errors="replace"))


OWN_NAMES = {  # that Metalium's headers have, and so tilesim must supply
    name
    for path in (METALIUM.root / "tt_metal").rglob("*.h")
    for name in re.findall(r"(?:#define|constexpr [\w:]+) ([A-Z]\w+)", text_of(path))
}


def with_includes(path, seen):
    seen.add(path)
    for name in re.findall(r'#include [<"](.*)[>"]', text_of(path)):
        places = (
            (folder / name).resolve()
            for folder in (path.parent, METALIUM.root, OPERATIONS, OPERATIONS / "cpp")
        )
        for place in [place for place in places if place.is_file() and place not in seen][:1]:
            with_includes(place, seen)
    return seen


def first_error(path, text, value, defines):
    def names(space):
        return set(re.findall(rf"(?<![\w:]){space}::(\w++)(?![<(:])", text)) - {"AccessPattern"}

    bindings = Bindings(
        compile_time_varargs=value,
        buffers=dict.fromkeys(names("dfb"), 0),
        semaphores=dict.fromkeys(names("sem"), 0),
        tensors={
            name.removesuffix("_t"): {"compile_time_arg": 0, "common_arg": 0, "format": "bfloat16"}
            for name in names("tensor")
        },
        scratchpads={name: {"common_arg": 0, "bytes": 64} for name in names("scratch")},
    )
    named = dict.fromkeys(names("args") | set(re.findall(r'compile_time_arg_val\(\s*"(\w+)"', text)), value)
    named |= {name: value for names in (entry_point(text_of(path)) or ())[1:] for name in names}
    has_names = re.search(r"\b(args|dfb|tensor)::|kernel_args.h", text)
    settings = Settings(path, defines, [value] * 256, named, bindings if has_names else None)
    role = (
        "compute"
        if "/compute" in str(path) or re.search(r"api/compute|tile_regs_|compute_kernel", text_of(path))
        else "reader"
    )
    with TemporaryDirectory() as folder:
        Path(folder, "unit.cpp").write_text(unit(settings, role, ts.Program("any"), BUFFERS, SPEC, False))
        try:
            compiler = toolchain(METALIUM, "wormhole", role == "compute")
            compiler.compile(Path(folder), path.parent, "-fsyntax-only", "-ferror-limit=1", "unit.cpp")
        except ts.InputError as error:
            return (
                re.search(r"\S*: (fatal )?error: .*|$", error.message)[0].replace(f"{METALIUM.root}/", "")
                or "?"
            )
    return None


def error_with_stand_ins(path, text):
    defines = {"static_assert(...)": ""}
    while error := first_error(path, text, 2, defines):
        name = re.search(r"undeclared identifier '([A-Z][A-Z_\d]+)'|$", error)[1]
        if not name or name in OWN_NAMES or {name, f"{name}(...)"} & defines.keys():
            return (
                error
                if re.search("not found|undeclared", error) or first_error(path, text, 0, defines)
                else None
            )
        is_code = "ACTIVATIONS" in name or re.search(rf"\b{name}\s*\(", text)
        defines |= {f"{name}(...)": ""} if is_code else {name: 1}
    return None


def kind_of(path, text):
    if "quasar" in str(path):
        return "for another chip"
    is_networked = re.search(r"#include .*(fabric|ethernet|socket)", text)
    return "for several chips" if is_networked else "for one chip"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="", help="only the files whose paths match this")
    parser.add_argument("--sample", type=int)
    options = parser.parse_args()
    paths = [path for path in sorted(OPERATIONS.rglob("*.cpp")) if re.search(options.word, str(path))]
    paths = [path for path in paths if re.search(r"\bkernel_main\(|\bTT_KERNEL\b", text_of(path))]
    files, compiled = Counter(), Counter()
    for path in random.Random(0).sample(paths, options.sample) if options.sample else paths:
        text = "\n".join(map(text_of, with_includes(path, set())))
        kind = kind_of(path, text)
        if error := error_with_stand_ins(path, text):
            print(f"{kind}: {path.relative_to(OPERATIONS)}\n    {error}", flush=True)
        else:
            compiled[kind] += 1
        files[kind] += 1
    print(*(f"{compiled[kind]} of {count} {kind}" for kind, count in files.items()), sep="\n")
    print(f"{compiled.total()} of {files.total()} in all")
