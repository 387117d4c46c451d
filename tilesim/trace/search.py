"""Finds the events that some words describe."""

import numpy as np

from tilesim.trace.container import Column
from tilesim.trace.model import Trace
from tilesim.trace.schema import DETAILS, WAITS, Kind


def search(trace: Trace, query: str) -> Column:
    """The events whose kind, wait, source line, buffer, zone, operation or printed text holds the query."""
    query = " ".join(query.lower().split())

    def matching(names: list[str]) -> np.ndarray:
        return np.array([*(query in name.lower() for name in names), False])

    sites = [trace.site_numbered(number) for number in range(len(trace.tables["sites"]["line"]))]
    found = matching([f"{site} {site.code}" if site else "" for site in sites])[trace.site]
    found |= matching([kind.name.replace("_", " ") for kind in Kind])[trace.kind]

    buffers = trace.tables["buffers"]
    _, examples, which = np.unique(buffers["index"] * len(trace.texts) + buffers["name"], True, True)
    # "buffer 1" must not find buffer 16.
    names = [str(trace.buffer(number)).lower() for number in examples.tolist()]
    is_named = [f"{query} " in f"{name} " if query[-1:].isdigit() else query in name for name in names]
    matches = {
        "text": matching(trace.texts),
        "wait": matching([f"wait for {wait}" for wait in WAITS]),
        "buffer": np.append(np.array(is_named, bool)[which], False),
    }
    for meaning, is_match in matches.items():
        for place, column in enumerate((trace.a, trace.b, trace.c) if is_match.any() else ()):
            kinds = [kind for kind in Kind if (*DETAILS[kind], "", "", "")[place].rstrip("?") == meaning]
            if kinds:
                events = trace.where(*kinds)
                found[events] |= is_match[column[events]]
    return np.flatnonzero(found)
