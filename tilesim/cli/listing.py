"""`tilesim list`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from tilesim.cli.output import JsonOption, print_json, print_report

if TYPE_CHECKING:
    from tilesim.workload.catalogue import Parameter

_DEVICE_KEYS = {"name", "grid", "clock_ghz", "l1_bytes", "link_bytes", "dram_banks"}


def list_library(
    workload: Annotated[
        str | None, typer.Argument(help="Show the parameters of this workload, or of your own .py file.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show the workloads and the devices, or the parameters of one workload."""
    from tilesim.chip import PRESETS, load_device
    from tilesim.reports.sections import pairs, sections, table
    from tilesim.workload.catalogue import parameters_of
    from tilesim.workload.loader import find_workload, library, opened

    workloads: list[dict[str, Any]] = []
    for source in [find_workload(workload)] if workload else library().values():
        with opened(source) as loaded:
            parameters = parameters_of(loaded)
        params = [parameter._asdict() for parameter in parameters]
        workloads.append({"name": source.name, "summary": loaded.summary, "params": params})
        if workload and not as_json:
            _print_workload(source.name, loaded.summary, parameters)
    devices = [] if workload else [load_device(name).model_dump(include=_DEVICE_KEYS) for name in PRESETS]
    if as_json:
        print_json({"workloads": workloads, "devices": devices})
    elif devices:
        summaries = pairs((each["name"], each["summary"]) for each in workloads)
        title = "Workloads ('tilesim list NAME' shows the parameters of one)"
        print_report(sections([(title, summaries), ("Devices", table(list(map(_device_row, devices))))]))


def _print_workload(name: str, summary: str, parameters: "list[Parameter]") -> None:
    from rich.padding import Padding
    from rich.table import Column, Table
    from rich.text import Text

    from tilesim.reports.wording import as_yaml

    names, defaults = Column(style="cyan", no_wrap=True), Column(max_width=18, overflow="fold")
    table = Table.grid(names, defaults, Column(overflow="fold"), padding=(0, 2))
    for each in parameters:
        table.add_row(each.name, "(required)" if each.required else as_yaml(each.default), each.explanation)
    print_report(Text.assemble((name, "bold"), "  ", summary))
    print_report(Padding(table, (0, 0, 1, 2), expand=False))


def _device_row(device: dict[str, Any]) -> dict[str, str]:
    return {
        "device": device["name"],
        "grid": "{}x{}".format(*device["grid"]),
        "clock": f"{device['clock_ghz']:g} GHz",
        "L1 a core": f"{device['l1_bytes'] // 1024:,} KiB",
        "link": f"{device['link_bytes']} B/cycle",
        "DRAM banks": str(device["dram_banks"]),
    }
