"""The options that choose measurements, shared by the comparison and the fit."""

import argparse
from pathlib import Path

from benchmarks.accuracy.cases import DEFAULT_DATA, Case
from benchmarks.accuracy.datasets import NAMES, load_cases


def add_sample_options(parser: argparse.ArgumentParser, *, every: int, most_packets: int) -> None:
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA, help="the folder of measurements")
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES, help="these data sets alone")
    parser.add_argument("--match", default="", metavar="TEXT", help="only rows whose name has this text")
    parser.add_argument(
        "--every", type=int, default=every, metavar="N", help=f"one row in N of the large tables ({every})"
    )
    parser.add_argument(
        "--most-packets",
        type=int,
        default=most_packets,
        metavar="N",
        help=f"leave out rows of more packets than this ({most_packets})",
    )


def chosen_cases(parser: argparse.ArgumentParser, options: argparse.Namespace) -> list[Case]:
    if options.every < 1:
        parser.error("--every must be 1 or more.")
    try:
        cases = load_cases(options.data, options.only)
    except OSError as error:
        parser.error(f"cannot read {error.filename}; give the folder of measurements with --data.")
    cases = [
        c for c in cases if options.match in c.name and c.is_in_sample(options.every, options.most_packets)
    ]
    if not cases:
        parser.error(f"no measurement in {options.data} matches.")
    return cases
