"""Runs a lesson's script, as written or after an edit, in this process."""

import contextlib
import io
import os
import runpy
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import tilesim as ts

LESSONS = Path(__file__).parents[2] / "lessons"
SCRIPTS = sorted(LESSONS.glob("[0-9][0-9]_*.py"))


class Ending(NamedTuple):
    output: str
    code: str | None  # a tilesim error's code, or "assert"
    message: str


def run(script, source, arguments=()):
    """Run `source` under the script's name, in an empty folder."""
    output = io.StringIO()
    code, message = None, ""
    with tempfile.TemporaryDirectory() as name:
        copy = Path(name).resolve() / script.name
        copy.write_text(source, encoding="utf-8")
        with (
            contextlib.chdir(name),
            contextlib.redirect_stdout(output),
            mock.patch.object(sys, "path", [str(LESSONS), *sys.path]),
            mock.patch.object(sys, "argv", [str(copy), *arguments]),
        ):
            try:
                runpy.run_path(str(copy), run_name="__main__")
            except (ts.TilesimError, AssertionError) as error:
                code = getattr(error, "code", "assert")
                message = f"{type(error).__name__}: {error}".replace(f"{copy.parent}{os.sep}", "")
    return Ending(output.getvalue(), code, message)


def edited(source, diff):
    """Apply a diff whose hunks are parted by `@@` lines. Each must fit one place, at any indentation."""
    lines = source.splitlines()
    for hunk in diff.split("@@\n"):
        old, new = ([line[1:] for line in hunk.splitlines() if line[:1] != sign] for sign in "+-")
        places = [
            (start, indent)
            for start, line in enumerate(lines)
            for indent in [" " * (len(line) - len(old[0]))]
            if lines[start : start + len(old)] == _indented(old, indent)
        ]
        assert len(places) == 1, f"this hunk fits {len(places)} places in the script:\n{hunk}"
        [(start, indent)] = places
        lines[start : start + len(old)] = _indented(new, indent)
    return "\n".join(lines) + "\n"


def _indented(lines, indent):
    return [textwrap.indent(line, indent) for line in lines]
