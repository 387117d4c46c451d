"""How long transfers take: packets that compete for links, ports and DRAM banks.

The network moves no bytes and has its own queue of events. Read the files in this order:

| file | job |
|---|---|
| `protocol` | the orders that go in, and the notices that come out |
| `network` | the Python object, which owns the tables |
| `state`, `wiring` | the tables' records, and a device's torus in them |
| `loop` | takes each event to the part that handles it |
| `issuers`, `tallies` | a processor's orders and barriers |
| `sources`, `targets`, `memories` | what a core or a bank does with a packet, and how long that takes |
| `routers`, `links`, `routes` | how a packet crosses the torus |
| `multicasts`, `trees` | how a multicast does |
| `events`, `rows`, `compiling` | the queue of events, and the tools for tables |
"""
