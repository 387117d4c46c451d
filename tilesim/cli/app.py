"""The table of commands. A command's module imports anything heavy inside its function."""

from typing import Annotated

import typer

from tilesim.cli import capture, inspect, listing, new, place, plot, predict, replay, run, sweep, traces

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,  # plain help starts several times sooner
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from tilesim.workload.release import release

        print(f"tilesim {release()}")
        raise typer.Exit


@app.callback()
def _tilesim(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Simulate kernels on a many-core accelerator: their results, cycles and memory."""


app.command("run")(run.run)
app.command("view")(traces.view)
app.command("explain")(traces.explain)
app.command("diff")(traces.diff)
app.command("export")(traces.export)
app.command("sweep")(sweep.sweep)
app.command("new")(new.new)
app.command("list")(listing.list_library)
app.command("place")(place.place)
app.command("plot")(plot.plot)
app.command("replay")(replay.replay)
app.command("predict")(predict.predict)
app.command("inspect")(inspect.inspect)
app.command("capture")(capture.capture)
