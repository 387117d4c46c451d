"""`tilesim replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
        str | None, typer.Option(help="The chip that recorded it. [default: told from its coordinates]")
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
    from tilesim.outputs import protect

    protect(file)
    with progress_bar() as show:
        result = replay_trace(
            file,
            load_device(device) if device else None,
            recorded_on=load_device(recorded_on) if recorded_on else None,
            trace=trace,
            progress=lambda cycle, *_: show(f"Replaying, at cycle {cycle:,}", 0, None),
        )
    if as_json:
        print_json(
            {
                **vars(result),
                "device": result.device.name,
                "microseconds": result.device.microseconds(result.cycles),
            }
        )
    else:
        _report(result, trace)


def _report(result: "Replay", trace: Path | None) -> None:
    from rich.table import Table

    device, (width, height) = result.device, result.device.grid
    predicted = elapsed(result.cycles, device.microseconds(result.cycles))
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_row("Predicted", f"{predicted} on {device.name}, {width}x{height} cores")
    table.add_row("Recorded", f"{result.recorded_cycles:,} cycles on {result.recorded_on}")
    if result.recorded_cycles:
        table.add_row("Difference", f"{result.cycles / result.recorded_cycles - 1:+.1%} in cycles")
    table.add_row("Issuing cores", f"{result.cores:,}")
    table.add_row("Transfers", f"{result.transfers:,}")
    table.add_row("Bytes", f"{result.noc_bytes:,}, of which {result.dram_bytes:,} to or from DRAM")
    for title, counts in (("Unknown types", result.unknown_types), ("Not predicted", result.not_predicted)):
        if counts:
            table.add_row(title, "\n".join(f"{count:,} x {name}" for name, count in counts.items()))
    if trace:
        table.add_row("Trace", str(trace))
    print_report(table)
