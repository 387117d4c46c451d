"""One NoC command, and the times that the fabric gives it."""

from typing import Any

READ, WRITE, MULTICAST, ATOMIC = "read", "write", "multicast", "atomic"


class Transfer:
    """A command from the core `issuer` to the node `peer`, or for a multicast to the nodes `targets`.

    A read moves bytes from `remote_address` to the issuer's `local_address`; the others go the other way.
    """

    __slots__ = (
        "arrivals",
        "contention",
        "done",
        "dram_cycles",
        "flushed",
        "increment",
        "issuer",
        "kind",
        "landed",
        "linked",
        "local_address",
        "noc",
        "number",
        "peer",
        "ready",
        "remote_address",
        "size",
        "stamp",
        "start",
        "targets",
        "trid",
    )

    start: int  # the cycle at which the command reaches the issuer's port, which sets it

    # Set only where they apply.
    targets: list[int]  # multicast: the receivers, along rows; `peer` is the first of them
    linked: bool  # multicast: the next one reuses this one's path
    increment: int  # atomic: what is added
    trid: int  # read: its transaction id
    stamp: Any  # the checker's own note on this transfer
    number: int  # the recorder's

    # Set by the fabric.
    ready: int  # the issuer's port can take its next command on this NoC
    flushed: int  # not reads: the last byte has left the issuer's L1
    landed: int  # writes and atomics: the last byte is in the peer's memory
    arrivals: list[int]  # multicast: the same, for each target
    done: int  # the data of a read, or the last acknowledgement, is back at the issuer
    contention: int  # cycles of `done - start` spent behind other traffic on links and ports
    dram_cycles: int  # cycles of `done - start` spent at a DRAM bank, queueing included

    def __init__(
        self,
        kind: str,
        noc: int,
        issuer: int,
        peer: int,
        local_address: int,
        remote_address: int,
        size: int,
    ) -> None:
        self.kind = kind
        self.noc = noc
        self.issuer = issuer
        self.peer = peer
        self.local_address = local_address
        self.remote_address = remote_address
        self.size = size
