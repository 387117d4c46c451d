"""The parts of the reference that are written from the code.

Each goes between `<!-- generated: FUNCTION ARGUMENTS -->` and `<!-- end -->`.
"""

import inspect
import re
from collections import defaultdict

import typer

import tilesim as ts
from tilesim import limits
from tilesim.chip import PRESETS
from tilesim.cli.app import app
from tilesim.reports.wording import as_yaml
from tilesim.tui.keys import KEYS
from tilesim.workload.catalogue import parameters_of
from tilesim.workload.loader import library, opened

_REGION = re.compile(r"(<!-- generated: (.*?) -->\n).*?(?=<!-- end -->)", re.DOTALL)
_KERNEL_CLASSES = {each.__name__: each for each in (*ts.Dataflow.__mro__, *ts.Compute.__mro__)}


def with_current_listings(text):
    def listing(region):
        function, *arguments = region[2].split()
        return region[1] + "".join(f"{line}\n" for line in globals()[function](*arguments))

    return _REGION.sub(listing, text)


def calls(*classes):
    for name, member in _members(classes):
        waits = "Awaitable" in str(getattr(member, "__annotations__", {}).get("return"))
        summary = " ".join(inspect.getdoc(member).split())
        yield f"- `{'await ' * waits}k.{name}{_arguments(member)}`: {summary}"


def calls_by_signature(*classes):
    """Calls that share their arguments with others are only named."""
    members, names = dict(_members(classes)), defaultdict(list)
    for name, member in members.items():
        names[_arguments(member)].append(name)
    for arguments, alike in names.items():
        if len(alike) > 2:
            yield f"- These take `{arguments}`: {', '.join(f'`k.{name}`' for name in alike)}."
        else:
            yield from (f"- `k.{name}{arguments}`: {members[name].__doc__.splitlines()[0]}" for name in alike)


def _members(classes):
    for owner in classes:
        for name, member in vars(_KERNEL_CLASSES[owner]).items():
            if not name.startswith("_") and (callable(member) or isinstance(member, property)):
                yield name, member


def _arguments(member):
    if isinstance(member, property):
        return ""
    _, *parameters = inspect.signature(member).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def parameters(workload):
    with opened(library()[workload]) as loaded:
        for each in parameters_of(loaded):
            default = "" if each.default is None else f" (default `{as_yaml(each.default)}`)"
            has_own_page = "bfloat16" in each.choices or "LoFi" in each.choices
            choices = "" if has_own_page else _choices(each.choices)
            yield f"- `{each.name}`{' (required)' if each.required else default}: {each.description}{choices}"


def _choices(names):
    return f" Choices: {', '.join(f'`{name}`' for name in names)}." if len(names) > 1 else ""


def workloads_except(*described):
    for name, source in library().items():
        if name not in described:
            with opened(source) as loaded:
                names = ", ".join(f"`{each.name}`" for each in parameters_of(loaded))
                yield f"- **`{name}`**: {loaded.summary} It takes {names}."


def commands():
    explained = set()
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        usage = [each.name.upper() if each.required else f"[{each.name.upper()}]" for each in arguments]
        options = {
            (max(each.opts, key=len), each.help): each for each in command.params if each not in arguments
        }
        again = ", ".join(f"`{flag}`" for flag, text in options if (flag, text) in explained)
        yield f"\n### {' '.join([name, *usage])}\n"
        yield command.help.splitlines()[0] + (f" It also takes {again}." if again else "")
        if lines := [_option(command, option) for key, option in options.items() if key not in explained]:
            yield from ["", *lines]
        explained.update(options)


def _option(command, option):
    flags = "/".join(option.opts + option.secondary_opts) + (f" {option.metavar}" if option.metavar else "")
    default = "" if option.is_flag or option.default is None else f" (default `{option.default}`)"
    text = re.sub(r"\s*\[default: (.*)\]", r" The default is \1.", option.help)
    choices = re.search(r"[a-z]\w*(\|\w+)+", option.get_help_record(typer.Context(command))[0])
    return f"- `{flags}`{default}: {text}{_choices(choices[0].split('|') if choices else ())}"


def presets():
    yield "| Preset | Cores | Clock | L1 per core | NoC link | DRAM banks |\n|---|---|---|---|---|---|"
    for name in PRESETS:
        device = ts.load_device(name)
        shape = (
            f"{device.grid[0]}x{device.grid[1]} | {device.clock_ghz:g} GHz | {device.l1_bytes // 1024:,} KiB"
        )
        yield f"| `{name}` | {shape} | {device.link_bytes} B/cycle | {device.dram_banks} |"


def device_keys():
    for name, field in ts.DeviceSpec.model_fields.items():
        yield f"- `{name}`: {field.description}"


def input_limits():
    for limit in vars(limits).values():
        if isinstance(limit, limits.Limit):
            yield f"- `{limit.name}`: {limit.most:,} {limit.counts}."


def viewer_keys():
    for keys, meaning, _ in KEYS:
        yield f"- `{keys}`: {meaning}."
