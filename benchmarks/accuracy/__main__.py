"""Rerun the comparisons with real cards, and print the table of errors."""

import argparse
from pathlib import Path

from benchmarks.accuracy import report
from benchmarks.accuracy.cases import compare
from benchmarks.accuracy.options import add_sample_options, chosen_cases

DOCS = Path(__file__).parents[2] / "docs"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    add_sample_options(parser, every=8, most_packets=40_000)
    parser.add_argument("--series", action="store_true", help="also print each experiment's errors")
    parser.add_argument("--rows", action="store_true", help="also print every row")
    parser.add_argument("--write", action="store_true", help="put the table and the plot in the manual")
    options = parser.parse_args()
    comparisons = compare(chosen_cases(parser, options))
    if options.rows:
        for row in comparisons:
            print(f"{row.case.name:<90} {row.case.measured:>10.0f} {row.predicted:>10.0f} {row.error:+6.1f}%")
    if options.series:
        print(report.series_table(comparisons))
    table = report.error_table(comparisons)
    print(table, end="")
    if options.write:
        report.put_table_in(DOCS / "timing.md", table)
        report.plot(comparisons, DOCS / "timing.png")


if __name__ == "__main__":
    main()
