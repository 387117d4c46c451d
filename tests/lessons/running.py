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

from tilesim import cli

LESSONS = Path(__file__).parents[2] / "lessons"
SCRIPTS = sorted(LESSONS.glob("[0-9][0-9]_*.py"))


class Ending(NamedTuple):
    output: str
    code: str | None = None  # a tilesim error's code, or another exception's name
    message: str = ""


def run(script, source, arguments=()):
    """Run `source` under the script's name, from a folder of its own."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as output:
        copy = Path(folder).resolve() / script.name
        copy.write_text(source, encoding="utf-8")
        try:
            with mock.patch.multiple(sys, path=[str(LESSONS), *sys.path], argv=[str(copy), *arguments]):
                runpy.run_path(str(copy), run_name="__main__")
        except Exception as error:
            name = type(error).__name__
            message = f"{name}: {error}".replace(f"{copy.parent}{os.sep}", "")
            return Ending(output.getvalue(), getattr(error, "code", name), message)
    return Ending(output.getvalue())


def explained(script, source):
    """What `tilesim explain` says, at 80 columns, of the script's trace."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        ending = run(script, source, ["--trace", "run.trace"])
        assert ending.code is None, ending.message
        with mock.patch.dict(os.environ, COLUMNS="80"), contextlib.redirect_stdout(io.StringIO()) as output:
            assert cli.main(["explain", "run.trace"]) == 0
    return output.getvalue()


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
