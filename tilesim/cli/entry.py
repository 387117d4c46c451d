"""Runs a command, and turns every way that it can end into an exit status and one message."""

import contextlib
import io
import os
import sys
import traceback
from collections.abc import Sequence

import typer

from tilesim.cli.app import app
from tilesim.cli.output import print_json, stdout_kept_for_json
from tilesim.errors import InputError, KernelError, TilesimError
from tilesim.outputs import forget_inputs
from tilesim.workload.failures import as_error, error_json

FAULT, BAD_INPUT, INTERRUPTED, CLOSED_PIPE = 1, 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    as_json = "--json" in words
    forget_inputs()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name that the terminal cannot show is no reason to fail
    with stdout_kept_for_json() if as_json else contextlib.nullcontext():
        try:
            status = _invoke(words)
            sys.stdout.flush()
        except (Exception, KeyboardInterrupt) as exception:
            if os.environ.get("TILESIM_TRACEBACK"):
                traceback.print_exc()
            status, error = _explained(exception)
            earlier = error.warnings if isinstance(error, KernelError) else []
            fields = {"warnings": list(map(error_json, earlier))} if earlier else {}
            with contextlib.suppress(OSError):
                print_json({"error": error_json(error), **fields}) if as_json else sys.stdout.flush()
            with contextlib.suppress(OSError):
                print(*(f"warning: {_named(each)}\n\n" for each in earlier), sep="", end="", file=sys.stderr)
                print(f"error: {_named(error) if isinstance(error, KernelError) else error}", file=sys.stderr)
    _drop_unwritable_output()
    return status


def _named(fault: TilesimError) -> str:
    """The manual lists a kernel's faults by code, and an `ignore` comment needs it."""
    return f"{fault}\nThe code of this fault is {fault.code}."


def _invoke(words: list[str]) -> int:
    # Typer's own main loop would swallow Ctrl-C and closed pipes.
    command = typer.main.get_command(app)
    try:
        with command.make_context("tilesim", words) as context:
            command.invoke(context)
    except typer.Exit as end:
        return end.exit_code
    return 0


def _explained(exception: BaseException) -> tuple[int, TilesimError]:
    match exception:
        case typer.TyperException():
            command = getattr(getattr(exception, "ctx", None), "command_path", "tilesim")
            problem = exception.format_message()
            ending = "" if problem.endswith((".", "?", "?)")) else "."
            return BAD_INPUT, InputError("usage", f"{problem}{ending} See '{command} --help'.")
        case KeyboardInterrupt():
            return INTERRUPTED, TilesimError(
                "interrupted", " ".join(["Interrupted.", *map(str, exception.args)])
            )
        case BrokenPipeError():
            return CLOSED_PIPE, TilesimError("closed_pipe", "The output was closed before all was written.")
    error = as_error(exception)
    return BAD_INPUT if isinstance(error, InputError) else FAULT, error


def _drop_unwritable_output() -> None:
    """Python flushes once more as it exits, and would complain again of a closed pipe or a full disk."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
