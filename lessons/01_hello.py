"""Hello: run one kernel on one core, and watch its clock."""

import numpy as np

import tilesim as ts
from course import trace_file


async def hello(k: ts.Dataflow, answer: ts.Tensor) -> None:
    k.print("hello from", k.core)
    total = sum(range(100))
    k.print("Python is free: no time has passed")
    k.spend(300)
    k.print("300 cycles later")
    k.store(answer.address, total)


with ts.Session("blackhole", trace=trace_file()) as session:
    device = session.device
    print(f"{device.name}: {device.core_count} cores at {device.clock_ghz} GHz")
    answer = session.empty((1,), "uint32", "row_major", memory="l1")

    run = session.load(ts.Program("hello", reader=hello))
    handle = run.submit("hello", group=[(0, 0)], args=[answer])
    result = run.wait(handle)

    assert answer.read()[0] == np.arange(100).sum(), "the core stored another number"
    print(f"the core stored {answer.read()[0]}")
    print(f"the command took {result.cycles} cycles, or {result.microseconds:.2f} microseconds")
