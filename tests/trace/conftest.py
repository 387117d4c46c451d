import contextlib
import itertools

import pytest

import tilesim as ts
from tilesim.trace.reading import open_trace


@pytest.fixture
def record(tmp_path):
    """Runs a scenario, and gives its trace with the file's `path` and the engine's own `summary`."""
    numbers = itertools.count()

    def run(scenario, *, device="wormhole", values=True, checks=False, trace_values=False, **options):
        path, summary = tmp_path / f"{next(numbers)}.trace", None
        session = ts.Session(device, values=values, checks=checks, trace=path, trace_values=trace_values)
        with contextlib.suppress(ts.KernelError), session:
            scenario(session, **options)
            summary = session.summary()
        trace = open_trace(path)
        trace.path, trace.summary = path, summary
        return trace

    return run
