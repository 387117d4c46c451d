"""What a trace holds. Every number and name here is part of the stored format, and never changes meaning."""

from enum import IntEnum

VERSION = 1

# A lane is one sequence of events. Each core has these six, and the host's follows the last core's.
ROLES = ("reader", "unpack", "math", "pack", "writer", "l1")
READER, UNPACK, MATH, PACK, WRITER, L1 = range(len(ROLES))
LANES = len(ROLES)
KERNELS = {"reader": (READER,), "compute": (UNPACK, MATH, PACK), "writer": (WRITER,)}

WAITS = ("input", "space", "reads", "writes", "port", "semaphore", "dst", "pipeline")
BARRIERS = ("read", "write", "atomic", "flush")
NONE = -1


class Kind(IntEnum):
    """What an event is. `DETAILS` says what its columns a, b and c mean."""

    START = 0
    RETURN = 1
    STALL = 2
    SPEND = 3
    PRINT = 4
    ENTER_ZONE = 5
    LEAVE_ZONE = 6
    RESERVE = 7
    PUSH = 8
    WAIT = 9
    POP = 10
    READ = 11
    WRITE = 12
    MULTICAST = 13
    ATOMIC = 14
    BARRIER = 15
    SET_SEMAPHORE = 16
    WAIT_SEMAPHORE = 17
    LOAD = 18
    STORE = 19
    COPY = 20
    UNPACK = 21
    READ_VALUE = 22
    ACQUIRE_DST = 23
    COMPUTE = 24
    FUNCTION = 25
    COMMIT_DST = 26
    TAKE_DST = 27
    PACK = 28
    RELEASE_DST = 29
    LAND = 30
    CHANGE_WORD = 31
    LAUNCH = 32
    END = 33
    ALLOCATE = 34
    FREE = 35
    FAULT = 36


ISSUES = (Kind.READ, Kind.WRITE, Kind.MULTICAST, Kind.ATOMIC)

# A name that ends in "?" may be NONE. A mask has one bit for each tile of a half of Dst.
DETAILS: dict[Kind, tuple[str, ...]] = {
    Kind.START: ("command", "program"),
    Kind.RETURN: ("command",),
    Kind.STALL: ("wait", "unfinished"),
    Kind.SPEND: (),
    **dict.fromkeys((Kind.PRINT, Kind.ENTER_ZONE, Kind.LEAVE_ZONE), ("text",)),
    **dict.fromkeys((Kind.RESERVE, Kind.WAIT, Kind.POP), ("buffer", "pages")),
    Kind.PUSH: ("buffer", "pages", "values?"),
    **dict.fromkeys(ISSUES, ("transfer", "node", "bytes")),
    Kind.BARRIER: ("barrier", "noc"),
    Kind.SET_SEMAPHORE: ("address", "value"),
    Kind.WAIT_SEMAPHORE: ("address", "value", "at_least"),
    **dict.fromkeys((Kind.LOAD, Kind.STORE, Kind.COPY), ("address", "bytes")),
    Kind.UNPACK: ("text", "buffer", "buffer?"),
    Kind.READ_VALUE: ("buffer",),
    Kind.ACQUIRE_DST: ("tiles",),
    **dict.fromkeys((Kind.COMPUTE, Kind.FUNCTION), ("text", "mask", "mask")),
    Kind.COMMIT_DST: ("mask",),
    Kind.TAKE_DST: (),
    Kind.PACK: ("buffer", "tile"),
    Kind.RELEASE_DST: (),
    Kind.LAND: ("transfer", "address", "value?"),
    Kind.CHANGE_WORD: ("address", "value", "lane?"),
    Kind.LAUNCH: ("command", "text", "cycle"),
    Kind.END: ("command", "text"),
    **dict.fromkeys((Kind.ALLOCATE, Kind.FREE), ("owner", "text")),
    Kind.FAULT: ("lane",),
}

# Each table's columns, with what they hold. "text", "site", "buffer" and the like are row numbers.
TABLES: dict[str, dict[str, str]] = {
    "events": {"lane": "lane", "kind": "kind", "end": "cycle", "site": "site?", "a": "", "b": "", "c": ""},
    "transfers": {
        "number": "transfer",
        "noc": "noc",
        "targets": "group?",
        "local_address": "address",
        "remote_address": "address",
        "start": "cycle",
        "flushed": "cycle",
        "done": "cycle",
        "contention": "cycles",
        "dram_cycles": "cycles",
    },
    "targets": {"group": "group", "core": "core"},
    "sources": {"name": "text", "content": "text"},
    "sites": {"source": "source", "line": "line", "function": "text", "first": "line", "last": "line"},
    "programs": {"owner": "owner", "fidelity": "text", "words": "address", "words_end": "address"},
    "semaphores": {"program": "program", "address": "address", "value": "value"},
    "buffers": {
        "program": "program",
        "core": "core",
        "index": "number",
        "name": "text",
        "format": "text",
        "address": "address",
        "pages": "size",
        "page_bytes": "size",
    },
    "blocks": {"owner": "owner", "core": "core", "address": "address", "bytes": "bytes", "label": "text"},
    # What each unfinished stall was waiting for.
    "blocked": {"lane": "lane", "buffer": "buffer?", "address": "address", "amount": "value", "at_least": ""},
}
