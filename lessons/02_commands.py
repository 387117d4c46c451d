"""Commands: load a program once, then call its handlers with arguments, as often as you like."""

import numpy as np

import tilesim as ts
from course import trace_file


async def clear(k: ts.Dataflow, counter: int) -> None:
    k.store(counter, 0)


async def add(k: ts.Dataflow, counter: int, first: int, stop: int) -> None:
    for number in range(first, stop):
        total = await k.load(counter)
        k.store(counter, total + number)


program = ts.Program("counter")
program.add_handler("clear", reader=clear)
program.add_handler("add", reader=add)

with ts.Session("blackhole", trace=trace_file()) as session:
    counter = session.empty((1,), "uint32", "row_major", memory="l1")
    run = session.load(program)
    core = [(0, 0)]

    print("commands  numbers each   total   cycles")
    for commands in (1, 4, 20):
        run.wait(run.submit("clear", group=core, args=[counter.address]))
        each, cycles = 100 // commands, 0
        for first in range(0, 100, each):
            handle = run.submit("add", group=core, args=[counter.address, first, first + each])
            cycles += run.wait(handle).cycles

        assert counter.read()[0] == np.arange(100).sum(), f"the counter holds {counter.read()[0]}"
        print(f"{commands:8} {each:13} {counter.read()[0]:7} {cycles:8,}")
