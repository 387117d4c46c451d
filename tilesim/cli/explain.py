"""`tilesim explain`."""

from tilesim.cli.output import JsonOption, print_json, print_report
from tilesim.cli.view import TraceArgument


def explain(trace: TraceArgument, as_json: JsonOption = False) -> None:
    """Say what limits a recorded run, and what to try."""
    from tilesim.cli.explain_report import report
    from tilesim.trace import explanation
    from tilesim.trace.reading import open_trace

    fields = explanation.explain(open_trace(trace))
    print_json(fields) if as_json else print_report(report(fields))
