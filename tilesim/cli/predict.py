"""`tilesim predict`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from tilesim.cli.output import JsonOption, print_json, print_report
from tilesim.errors import InputError


def predict(
    file: Annotated[Path, typer.Argument(help="The operations report of TT-Metalium's profiler, as CSV.")],
    device: Annotated[
        str | None, typer.Option(help="A preset or a device file. [default: the card that recorded it]")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change the device, as in dram.bytes_per_cycle=40."),
    ] = None,
    format: Annotated[str | None, typer.Option(help="Give every floating-point tensor this format.")] = None,
    weight_format: Annotated[
        str | None, typer.Option(help="Give each product's weights this format.")
    ] = None,
    math_fidelity: Annotated[str | None, typer.Option(help="Multiply at this fidelity.")] = None,
    context: Annotated[int | None, typer.Option(help="How many tokens a decoder's attention sees.")] = None,
    workers: Annotated[int | None, typer.Option(help="Processes to use. [default: one per CPU]")] = None,
    as_json: JsonOption = False,
) -> None:
    """Predict each operation of a model's profile, on its own card or another."""
    from tilesim.cli.progress import progress_bar
    from tilesim.predict import predict_profile

    with progress_bar() as show:
        report = predict_profile(
            file,
            device,
            overrides=_overrides(settings or []),
            format=format,
            weight_format=weight_format,
            math_fidelity=math_fidelity,
            context=context,
            workers=workers,
            progress=show,
        )
    (print_json if as_json else print_report)(report)


def _overrides(settings: list[str]) -> dict[str, Any]:
    from tilesim.documents import parse_value

    overrides: dict[str, Any] = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        *sections, name = key.strip().removeprefix("device.").split(".", 1)
        within = overrides.setdefault(sections[0], {}) if sections else overrides
        if not (equals and name and isinstance(within, dict)):
            raise InputError(
                "usage", f"--set takes KEY=VALUE, such as dram.bytes_per_cycle=40, not {setting!r}."
            )
        within[name] = parse_value(text, f"--set {setting}")
    return overrides
