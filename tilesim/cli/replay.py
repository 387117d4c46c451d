"""`tilesim replay`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tilesim.cli.output import JsonOption, print_json, print_report
from tilesim.quantities import elapsed

if TYPE_CHECKING:
    from tilesim.host.replay import Replay


def replay(
    file: Annotated[Path, typer.Argument(help="A JSON trace from TT-Metalium's NoC profiler.")],
    device: Annotated[
        str | None, typer.Option(help="A preset or a device file. [default: the chip that recorded it]")
    ] = None,
    recorded_on: Annotated[
        str | None, typer.Option(help="The chip that recorded it. [default: inferred from its coordinates]")
    ] = None,
    mirrored: Annotated[
        Literal["none", "dram", "all"] | None,
        typer.Option(help="Which targets on NoC 1 are in its mirrored coordinates. [default: inferred]"),
    ] = None,
    trace: Annotated[
        Path | None, typer.Option(help="Record the replay in this file, to view or explain.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Predict a NoC trace that was recorded on a card, on that chip or another."""
    from tilesim.chip import load_device
    from tilesim.cli.progress import progress_bar
    from tilesim.host.replay import replay_trace
    from tilesim.reports.sections import pairs

    with progress_bar() as show:
        result = replay_trace(
            file.expanduser(),
            load_device(device) if device else None,
            recorded_on=load_device(recorded_on) if recorded_on else None,
            mirrored=mirrored,
            trace=trace,
            progress=lambda cycle, *_: show(f"Replaying, at cycle {cycle:,}", 0, None),
        )
    microseconds = result.device.microseconds(result.cycles)
    if as_json:
        print_json(vars(result) | {"device": result.device.name, "microseconds": microseconds})
    else:
        print_report(pairs(_rows(result, trace)))


def _rows(result: "Replay", trace: Path | None) -> Iterator[tuple[str, str]]:
    device, (width, height) = result.device, result.device.grid
    is_copied = result.software_cycles == result.cycles
    title = "Copied" if is_copied else "At least" if result.is_lower_bound else "Predicted"
    time = elapsed(result.cycles, device.microseconds(result.cycles))
    yield title, f"{time} on {device.name}, {width}x{height} cores"
    yield "Recorded", f"{result.recorded_cycles:,} cycles on {result.recorded_on}"
    if title == "Predicted" and result.recorded_cycles:
        yield "Difference", f"{result.cycles / result.recorded_cycles - 1:+.1%} in cycles"
        yield (
            "Software time",
            f"{result.software_cycles / result.cycles:.0%} of the prediction, kept as recorded",
        )
    yield "Issuing cores", f"{result.cores:,}"
    yield "Transfers", f"{result.transfers:,}"
    yield "Bytes", f"{result.noc_bytes:,}, of which {result.dram_bytes:,} to or from DRAM"
    for title, counts in (("Unknown types", result.unknown_types), ("Not predicted", result.not_predicted)):
        if counts:
            yield title, "\n".join(f"{count:,} x {name}" for name, count in counts.items())
    yield from (("Note", note) for note in result.notes)
    if trace:
        yield "Trace", str(trace)
