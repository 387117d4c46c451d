"""What the network is told, and what it answers."""

from enum import IntEnum

NEVER = 2**62
TRANSACTION_IDS = 16
ALL_IDS = -1
WAKING_READ_BYTES = 64  # a kernel may be polling for a read this small

ORDER_FIELDS = ("kind", "issuer", "time", "cost", "noc", "peer", "size", "address", "detail", "token")
NOTICE_FIELDS = ("what", "token", "node", "time")
ITEM_FIELDS = ("token", "start", "flushed", "done", "contention", "dram_cycles")


class Order(IntEnum):
    """Transfers come first. The rest are waits, each for the issuer's earlier transfers on one NoC."""

    READ = 0  # `detail` is its transaction id
    WRITE = 1  # likewise
    ATOMIC = 2
    MULTICAST = 3  # `peer` is a group, and `detail` says whether the next one is linked to it
    READ_BARRIER = 4  # `detail` is a transaction id, or ALL_IDS
    WRITE_BARRIER = 5  # likewise; a multicast counts as a write with id 0
    FLUSH = 6  # until writes and multicasts have left L1
    ATOMIC_BARRIER = 7
    DRAIN = 8  # until the ports have taken every earlier order


class Notice(IntEnum):
    LANDED = 0  # a transfer's last byte is in the memory of `node`
    PASSED = 1  # a wait is over; `node` is when it would have been, had the ports taken every order at once
