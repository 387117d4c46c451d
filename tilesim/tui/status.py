"""What one processor is doing at the cursor, in words."""

from typing import NamedTuple

from tilesim.trace.model import ACTIVITIES, Site
from tilesim.trace.narration import describe, wanted
from tilesim.trace.schema import NONE, Kind
from tilesim.tui.cursor import Cursor


class Status(NamedTuple):
    activity: str
    words: str
    site: Site | None
    progress: str = ""


def status_of(cursor: Cursor, lane: int) -> Status:
    trace, (here, cycle, _) = cursor.trace, cursor.position
    event = cursor.subject(lane)
    if event == NONE or (trace.kind[event] == Kind.START and event != here):
        return _idle(cursor, lane, event)
    site, activity = trace.site_of(event), ACTIVITIES[trace.activity[event]]
    if trace.kind[event] != Kind.STALL:
        return Status("work", describe(cursor.history, event), site)
    if event <= here:
        return Status(activity, describe(cursor.history, event), site)
    length = int(trace.duration[event])
    progress = f"{cycle - int(trace.end[event]) + length:,} of {length:,} cycles"
    return Status(activity, f"waits for {wanted(cursor.history, event)}", site, progress)


def _idle(cursor: Cursor, lane: int, next_start: int) -> Status:
    trace = cursor.trace
    last = int(trace.lanes.latest(lane, cursor.position.event))
    if last == NONE:
        return Status(
            "idle", "has no kernel" if next_start == NONE else "has not started", trace.site_of(next_start)
        )
    return Status(
        "idle", "has returned" if trace.kind[last] == Kind.RETURN else "was cut off here", trace.site_of(last)
    )
