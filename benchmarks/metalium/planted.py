"""Plants one bug at a time in Metalium's own kernels, and sees whether the error names its line.

    python -m benchmarks.metalium.planted FILE.json ...

Each kind of bug is planted at up to six lines that the programs run, drawn at random. A changed line must be
named itself. A deleted line cannot be, so the error must name a call that it guarded: a transfer before a
barrier, say, or the first use of a buffer after a wait. Those lines are taken from the run with no bug.
A call is not deleted where that is no bug: one for no pages, a constant's, or an init that another follows.
"""

import json
import os
import random
import re
import shutil
import sys
from collections import Counter, defaultdict
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest import mock

import tilesim as ts
from benchmarks.metalium import metalium
from tilesim.engine.time import locate
from tilesim.metalium.captured.running import run_program
from tilesim.metalium.execution import Execution, parse

LINES_EACH = 6
READ, WRITE = r"noc_(fast_read|read_with)", r"noc_(fast_write|write_with)"
UNPACK, PACK = r"llk_unpack_(?!.*init)(A|tilize_block)", r"llk_(matmul_)?pack$"
MATH = r"llk_math_(eltwise_binary|eltwise_unary_datacopy|matmul|reduce)$|vector$"


class Kind(NamedTuple):
    statement: str  # which is on a line of its own
    becomes: str
    call: str  # that the statement makes
    before: str = "$^"  # the earlier calls that it guards
    after: tuple = ()  # and the later ones, of which the first of each pattern counts


KINDS = {
    "no read barrier": Kind(r".*read_barrier\(\);", ";", "reads_flushed", READ, ["cb_push"]),
    "no write barrier": Kind(
        r".*(write_barrier|writes_flushed)\(\);", ";", "writes_(flushed|sent)", WRITE, ["cb_pop"]
    ),
    "no reserve": Kind(r".*reserve_back\(.*\);", ";", "cb_reserve", after=[PACK, READ, "cb_push"]),
    "no wait": Kind(r".*wait_front\(.*\);", ";", "cb_wait", after=[UNPACK, WRITE, "cb_pop"]),
    "no acquire": Kind(r"tile_regs_acquire\(\);", ";", "wait_for_dest", after=[MATH, UNPACK]),
    "no Dst wait": Kind(r"tile_regs_wait\(\);", ";", "wait_for_math", after=[PACK]),
    "no init": Kind(
        r"\w+_init(<.*>)?\(.*\);", ";", "llk_unpack_AB?(_matmul|_reduce)?_init", after=[MATH, UNPACK]
    ),
    "pushes too many": Kind(r"(.*push_back)\((.*)\);", r"\1(\2 + 1);", "cb_push"),
    "pops too many": Kind(r"(.*pop_front)\((.*)\);", r"\1(\2 + 1);", "cb_pop"),
    "packs past Dst": Kind(r"(pack_tile(?:<true>)?)\((.*)\);", r"\1(16 + \2);", PACK),
    "wild pointer": Kind(r"(.*push_back.*;)", r"*(volatile int*)0x40000000 = 0; \1", "cb_push"),
    "endless loop": Kind(r"(.*pop_front.*;)", r"for (volatile int n = 1; n; n = n + 2 & 15); \1", "cb_pop"),
}


def calls_of(program):
    """What each kernel calls, in order: the name, the arguments, and the file and line."""
    calls, find = defaultdict(list), Execution._handler

    def noting(self, key):
        handler, name = find(self, key), parse(self._image.text(key))[0]

        def noted(*arguments):
            calls[self].append((name, arguments, locate(*self._caller.site)[:2]))
            handler(*arguments)

        self._handlers[key] = noted
        return noted

    with mock.patch.object(Execution, "_handler", noting):
        try:
            run_program(program)
        except ts.TilesimError as error:
            print(f"left out   {program.stem} fails with no bug planted: {error.code}", flush=True)
            return []
    return {kernel._image: sequence for kernel, sequence in reversed(calls.items())}.values()


def guarded(kind, calls, at):
    """The lines that the call at that position guards. A buffer's calls guard only that buffer's uses."""
    name, arguments, _ = calls[at]

    def nearest(pattern):
        for other, given, line in calls[at + 1 :]:
            is_of_buffer = not is_for_pages or "noc" in other or arguments[0] in given[: 1 + ("llk" in other)]
            if "init" in name and re.search(kind.call, other):
                break
            if re.search(pattern, other) and is_of_buffer:
                return {line}
        return set()

    is_for_pages = name.startswith("cb_")
    moved = [given[0] for other, given, _ in calls if other in ("cb_push_back", "cb_pop_front")]
    if is_for_pages and (not arguments[1] or moved.count(arguments[0]) < 2):
        return set()
    since_the_last = takewhile(lambda call: call[0] != name, reversed(calls[:at]))
    transfers = {line for other, _, line in since_the_last if re.search(kind.before, other)}
    return transfers.union(*map(nearest, kind.after))


def bugs_in(program):
    """For each kind and line, the lines that would locate that bug."""
    bugs = defaultdict(set)
    for calls in calls_of(program):
        for at, (name, _, (file, line)) in enumerate(calls[:3000]):
            for label, kind in KINDS.items():
                if re.search(kind.call, name) and re.fullmatch(kind.statement, line_text(file, line)):
                    bugs[label, file, line] |= guarded(kind, calls, at) if kind.after else {(file, line)}
    return {bug: lines for bug, lines in bugs.items() if lines}


def line_text(file, line):
    return Path(file).read_text().splitlines()[line - 1].partition("//")[0].strip()


def verdict(program, kind, file, line, wanted):
    original = Path(file).read_text()
    lines = original.splitlines()
    lines[line - 1] = re.fullmatch(kind.statement, line_text(file, line)).expand(kind.becomes)
    Path(file).write_text("\n".join(lines))
    try:
        report, _ = run_program(program)
        code, message = next(((each["code"], each["message"]) for each in report["warnings"]), ("", ""))
    except ts.TilesimError as error:
        code, message = error.code, error.message
    finally:
        Path(file).write_text(original)
    named = {(name, int(number)) for name, number in re.findall(r"^  (\S+):(\d+),", message, re.MULTILINE)}
    return "located" if named & wanted else "elsewhere" if code else "unreported", code


def main(programs):
    found = {bug: (program, wanted) for program in programs for bug, wanted in bugs_in(program).items()}
    verdicts, rng = Counter(), random.Random(0)
    for label, kind in KINDS.items():
        bugs = sorted(bug for bug in found if bug[0] == label)
        for bug in rng.sample(bugs, min(LINES_EACH, len(bugs))):
            (program, wanted), (_, file, line) = found[bug], bug
            result, code = verdict(program, kind, file, line, wanted)
            verdicts[result] += 1
            print(f"{result:10} {label:16} {code:22} {program.stem}, {Path(file).name}:{line}", flush=True)
    print(json.dumps(verdicts))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for part in ("tt_metal", "ttnn"):
            shutil.copytree(
                metalium().root / part,
                Path(scratch, part),
                ignore=shutil.ignore_patterns("pre-compiled"),
            )
        os.environ |= {"TT_METAL_HOME": scratch, "XDG_CACHE_HOME": scratch}
        main(list(map(Path, sys.argv[1:])))
