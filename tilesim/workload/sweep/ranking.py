"""Orders a sweep's rows, and finds those that no other beats."""

from tilesim.workload.sweep.dispatch import Row


def ranked(rows: list[Row], figure: str) -> list[Row]:
    """The rows with the least of a figure first, then the failures. Each says if it is on the front."""
    passed = [row for row in rows if "error" not in row]
    front = _pareto_front({_costs(row) for row in passed})
    passed.sort(key=lambda row: (row[figure], _costs(row)))
    failed = [row | {"pareto": False} for row in rows if "error" in row]
    return [row | {"pareto": _costs(row) in front} for row in passed] + failed


def _costs(row: Row) -> tuple[float, int]:
    """Time rather than cycles, since the points may have different clocks."""
    return row["microseconds"], row["l1_peak_bytes"]


def _pareto_front(costs: set[tuple[float, int]]) -> set[tuple[float, int]]:
    front: list[tuple[float, int]] = []
    for time, l1_bytes in sorted(costs):
        if not front or l1_bytes < front[-1][1]:
            front.append((time, l1_bytes))
    return set(front)
