"""Events as the profiler writes them, and a device whose times are easy to work out."""

# With these, a 2,048-byte transfer between cores of one row is done 20 + 65 + 140 cycles after its event,
# and one more for the flit that asks for it or acknowledges it.
DEVICE = """
preset: wormhole
noc: {hop_cycles: 10, port_cycles: 20, packet_gap_cycles: 0, read_efficiency: 1, write_efficiency: [1, 1]}
dataflow: {read_cycles: 20, write_cycles: 20, multicast_cycles: 20, atomic_cycles: 20, new_peer_cycles: 0}
"""
DONE = 226
AFTER_WAIT = 46  # from a wait's end to the profiler's next timestamp


def event(time, kind, *, proc="NCRISC", core=(1, 1), peer=(2, 1), size=2048, **fields):
    moves = {"noc": "NOC_0", "dx": peer[0], "dy": peer[1], "num_bytes": size}
    return {
        "proc": proc,
        "sx": core[0],
        "sy": core[1],
        "timestamp": 10**12 + time,
        "type": kind,
        **moves,
        **fields,
    }


def barrier(start, end, kind="READ", **fields):
    return [
        event(time, f"{kind}_BARRIER_{edge}", peer=(-1, -1), size=0, **fields)
        for time, edge in ((start, "START"), (end, "END"))
    ]


def zone(time, proc="NCRISC"):
    return {
        "proc": proc,
        "zone": "KERNEL",
        "zone_phase": "begin",
        "sx": 1,
        "sy": 1,
        "timestamp": 10**12 + time,
    }
