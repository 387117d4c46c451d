"""`tilesim list`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from tilesim.cli.output import JsonOption, print_json, print_report

if TYPE_CHECKING:
    from tilesim.chip import DeviceSpec
    from tilesim.workload.loader import Workload

_DEVICE_KEYS = {"name", "grid", "clock_ghz", "l1_bytes", "link_bytes", "dram_banks"}


def list_library(
    workload: Annotated[
        str | None, typer.Argument(help="Show only this workload, or your own .py file.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show the workloads with their parameters, and the devices."""
    from tilesim.chip import PRESETS, load_device
    from tilesim.workload.loader import find_workload, library, opened

    workloads = []
    for source in [find_workload(workload)] if workload else library().values():
        with opened(source) as loaded:
            workloads.append(loaded)
    devices = [] if workload else [load_device(name) for name in PRESETS]
    if as_json:
        print_json(
            {
                "workloads": [_workload_json(each) for each in workloads],
                "devices": [device.model_dump(include=_DEVICE_KEYS) for device in devices],
            }
        )
        return
    for each in workloads:
        _print_workload(each)
    if devices:
        _print_devices(devices)


def _workload_json(workload: "Workload") -> dict[str, Any]:
    from tilesim.workload.catalogue import parameters_of

    parameters = [parameter._asdict() for parameter in parameters_of(workload)]
    return {"name": workload.source.name, "summary": workload.summary, "params": parameters}


def _print_workload(workload: "Workload") -> None:
    from rich.padding import Padding
    from rich.table import Column, Table
    from rich.text import Text

    from tilesim.workload.catalogue import parameters_of
    from tilesim.workload.wording import as_yaml

    name, default = Column(style="cyan", no_wrap=True), Column(max_width=18, overflow="fold")
    table = Table.grid(name, default, Column(overflow="fold"), padding=(0, 2))
    for parameter in parameters_of(workload):
        shown = "(required)" if parameter.required else as_yaml(parameter.default)
        table.add_row(parameter.name, shown, parameter.explanation)
    print_report(Text.assemble((workload.source.name, "bold"), "  ", workload.summary))
    print_report(Padding(table, (0, 0, 1, 2), expand=False))


def _print_devices(devices: "list[DeviceSpec]") -> None:
    from rich.table import Table

    table = Table("device", "grid", "clock", "L1 a core", "link", "DRAM banks", box=None, pad_edge=False)
    for device in devices:
        table.add_row(
            device.name,
            "{}x{}".format(*device.grid),
            f"{device.clock_ghz:g} GHz",
            f"{device.l1_bytes // 1024:,} KiB",
            f"{device.link_bytes} B/cycle",
            str(device.dram_banks),
        )
    print_report(table)
